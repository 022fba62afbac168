//! The values of constant expressions, as far as sizes and switches need them.

use std::fmt;

use super::tree::after;
use crate::shader::text::Token;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Number(u32),
    Flag(bool),
}

impl Value {
    pub fn number(self) -> Option<u32> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn flag(self) -> Option<bool> {
        if let Self::Flag(flag) = self { Some(flag) } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}u"),
            Self::Flag(flag) => write!(f, "{flag}"),
        }
    }
}

/// Gives the value of a name, if it is a constant.
pub type Names<'a, 'b> = &'b mut dyn FnMut(&'a str) -> Option<Value>;

/// There is no value for an expression that is not constant, has another type, overflows, or divides by zero.
pub fn evaluate<'a>(tokens: &'a [Token<'a>], names: Names<'a, '_>) -> Option<Value> {
    let mut parser = Parser { rest: tokens, names };
    parser.expression(0).filter(|_| parser.rest.is_empty())
}

struct Parser<'a, 'b> {
    rest: &'a [Token<'a>],
    names: Names<'a, 'b>,
}

impl Parser<'_, '_> {
    fn take(&mut self, mark: &str) -> bool {
        after(self.rest, &[mark]).map(|rest| self.rest = rest).is_some()
    }

    /// The operator that comes next, and how tightly it binds. Each of its characters is a token.
    fn operator(&self) -> Option<(&'static str, u8)> {
        Some(match (self.rest.first()?.text, self.rest.get(1)?.text) {
            ("|", "|") => ("||", 1),
            ("&", "&") => ("&&", 2),
            ("|", _) => ("|", 3),
            ("&", _) => ("&", 3),
            ("=", "=") => ("==", 4),
            ("!", "=") => ("!=", 4),
            ("<", "=") => ("<=", 4),
            (">", "=") => (">=", 4),
            ("<", "<") => ("<<", 5),
            (">", ">") => (">>", 5),
            ("<", _) => ("<", 4),
            (">", _) => (">", 4),
            ("+", _) => ("+", 6),
            ("-", _) => ("-", 6),
            ("*", _) => ("*", 7),
            ("/", _) => ("/", 7),
            ("%", _) => ("%", 7),
            _ => return None,
        })
    }

    /// Terms that are joined by operators which bind more tightly than `looser`.
    fn expression(&mut self, looser: u8) -> Option<Value> {
        let mut value = self.term()?;
        while let Some((operator, binding)) = self.operator().filter(|&(_, binding)| binding > looser) {
            self.rest = &self.rest[operator.len()..];
            value = apply(value, operator, self.expression(binding)?)?;
        }
        Some(value)
    }

    fn term(&mut self) -> Option<Value> {
        let (first, rest) = self.rest.split_first()?;
        self.rest = rest;
        match first.text {
            "!" => Some(Value::Flag(!self.term()?.flag()?)),
            "(" => self.expression(0).filter(|_| self.take(")")),
            "true" | "false" => Some(Value::Flag(first.text == "true")),
            number if number.starts_with(|c: char| c.is_ascii_digit()) => {
                let digits = number.trim_end_matches('u');
                let parsed = digits.strip_prefix("0x").map_or(digits.parse(), |hex| u32::from_str_radix(hex, 16));
                parsed.ok().map(Value::Number)
            }
            function if self.take("(") => {
                let mut arguments = vec![self.expression(0)?];
                while self.take(",") {
                    arguments.push(self.expression(0)?);
                }
                call(function, &arguments).filter(|_| self.take(")"))
            }
            name => (self.names)(name),
        }
    }
}

fn apply(left: Value, operator: &str, right: Value) -> Option<Value> {
    use Value::{Flag, Number};
    Some(match (left, operator, right) {
        (_, "==", _) => Flag(left == right),
        (_, "!=", _) => Flag(left != right),
        (Flag(a), "||" | "|", Flag(b)) => Flag(a || b),
        (Flag(a), "&&" | "&", Flag(b)) => Flag(a && b),
        (Number(a), "<", Number(b)) => Flag(a < b),
        (Number(a), "<=", Number(b)) => Flag(a <= b),
        (Number(a), ">", Number(b)) => Flag(a > b),
        (Number(a), ">=", Number(b)) => Flag(a >= b),
        (Number(a), "|", Number(b)) => Number(a | b),
        (Number(a), "&", Number(b)) => Number(a & b),
        (Number(a), "<<", Number(b)) => Number(a.checked_shl(b)?),
        (Number(a), ">>", Number(b)) => Number(a.checked_shr(b)?),
        (Number(a), "+", Number(b)) => Number(a.checked_add(b)?),
        (Number(a), "-", Number(b)) => Number(a.checked_sub(b)?),
        (Number(a), "*", Number(b)) => Number(a.checked_mul(b)?),
        (Number(a), "/", Number(b)) => Number(a.checked_div(b)?),
        (Number(a), "%", Number(b)) => Number(a.checked_rem(b)?),
        _ => return None,
    })
}

fn call(function: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Flag, Number};
    Some(match (function, arguments) {
        ("select", &[if_false, if_true, Flag(flag)]) => [if_false, if_true][usize::from(flag)],
        ("min", &[Number(a), Number(b)]) => Number(a.min(b)),
        ("max", &[Number(a), Number(b)]) => Number(a.max(b)),
        ("clamp", &[Number(a), Number(low), Number(high)]) => Number(a.max(low).min(high)),
        ("firstLeadingBit", &[Number(a)]) => Number(a.checked_ilog2()?),
        ("u32", &[Number(a)]) => Number(a),
        ("u32", &[Flag(flag)]) => Number(flag.into()),
        _ => return None,
    })
}
