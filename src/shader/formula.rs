//! The arithmetic that a kernel's header and its TOML file may do on the sizes of a workload.

use super::text::{Token, tokens};

/// Deeper brackets would be no formula of sizes, and could overflow the stack.
const MAX_DEPTH: usize = 32;

/// Numbers and names, joined by `+ - * / %`, brackets, `min(…)` and `max(…)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Formula(pub String);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Whole(i64),
    Real(f64),
}

/// Gives the value of a name, if it has one.
pub type Names<'a> = &'a dyn Fn(&str) -> Option<Number>;

impl Formula {
    /// The division of whole numbers rounds up, so that a grid covers a ragged edge.
    pub fn value(&self, names: Names) -> Result<Number, String> {
        let tokens: Vec<Token> = tokens(&self.0).collect();
        if rounds_up_twice(&tokens) {
            return Err(format!(
                "`{}` would round up twice, since division already does; leave the addition out",
                self.0.trim()
            ));
        }
        let mut parser = Parser { rest: &tokens, names };
        let value = parser.sum(0).and_then(|value| match parser.rest.first() {
            Some(extra) => Err(format!("`{}` is out of place", extra.text)),
            None => Ok(value),
        });
        value.map_err(|why| format!("in `{}`, {why}", self.0.trim()))
    }

    /// A value that must be a whole number above zero, such as a side of a grid.
    pub fn size(&self, names: Names) -> Result<u64, String> {
        match self.value(names)? {
            Number::Whole(size @ 1..) => Ok(size as u64),
            other => Err(format!("`{}` must be a whole number above zero, but is {}", self.0.trim(), other.real())),
        }
    }
}

/// Whether it has the usual idiom for dividing upward, as in `(N + 15) / 16` or `(N + TILE - 1) / TILE`.
fn rounds_up_twice(tokens: &[Token]) -> bool {
    let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
    let number = |text| Number::parse(text).map(Number::real);
    (0..texts.len()).any(|at| match texts[at..] {
        ["+", added, ")", "/", divisor, ..] => number(added).is_some_and(|added| Some(added + 1.0) == number(divisor)),
        ["+", added, "-", one, ")", "/", divisor, ..] => added == divisor && number(one) == Some(1.0),
        _ => false,
    })
}

impl Number {
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        match text {
            "true" | "false" => Some(Self::Whole((text == "true").into())),
            _ if !text.starts_with(|c: char| c.is_ascii_digit()) => None,
            _ => match text.trim_end_matches(['u', 'i']).parse() {
                Ok(whole) => Some(Self::Whole(whole)),
                Err(_) => text.trim_end_matches('f').parse().ok().map(Self::Real),
            },
        }
    }

    /// Whole numbers saturate, and so come out as too large for any device.
    fn apply(self, operator: &str, other: Self) -> Result<Self, String> {
        if ["/", "%"].contains(&operator) && other.real() == 0.0 {
            return Err("there is a division by zero".to_owned());
        }
        let (x, y) = (self.real(), other.real());
        Ok(match (self, operator, other) {
            (_, "min" | "max", _) if (x < y) == (operator == "min") => self,
            (_, "min" | "max", _) => other,
            (Self::Whole(a), "+", Self::Whole(b)) => Self::Whole(a.saturating_add(b)),
            (Self::Whole(a), "-", Self::Whole(b)) => Self::Whole(a.saturating_sub(b)),
            (Self::Whole(a), "*", Self::Whole(b)) => Self::Whole(a.saturating_mul(b)),
            (Self::Whole(a), "%", Self::Whole(b)) => Self::Whole(a.wrapping_rem(b)),
            (Self::Whole(a), _, Self::Whole(b)) => {
                Self::Whole(a.saturating_div(b) + i64::from(a.wrapping_rem(b) != 0 && (a < 0) == (b < 0)))
            }
            (_, "+", _) => Self::Real(x + y),
            (_, "-", _) => Self::Real(x - y),
            (_, "*", _) => Self::Real(x * y),
            (_, "%", _) => Self::Real(x % y),
            _ => Self::Real(x / y),
        })
    }
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
    names: Names<'a>,
}

impl<'a> Parser<'a> {
    /// Takes the next token if it is one of `wanted`.
    fn take(&mut self, wanted: &[&str]) -> Option<&'a str> {
        let (next, rest) = self.rest.split_first().filter(|(next, _)| wanted.contains(&next.text))?;
        self.rest = rest;
        Some(next.text)
    }

    fn expect(&mut self, mark: &str) -> Result<(), String> {
        self.take(&[mark]).map(drop).ok_or_else(|| format!("a `{mark}` is missing"))
    }

    fn sum(&mut self, depth: usize) -> Result<Number, String> {
        let mut value = self.product(depth)?;
        while let Some(operator) = self.take(&["+", "-"]) {
            value = value.apply(operator, self.product(depth)?)?;
        }
        Ok(value)
    }

    fn product(&mut self, depth: usize) -> Result<Number, String> {
        let mut value = self.term(depth)?;
        while let Some(operator) = self.take(&["*", "/", "%"]) {
            value = value.apply(operator, self.term(depth)?)?;
        }
        Ok(value)
    }

    fn term(&mut self, depth: usize) -> Result<Number, String> {
        let (token, rest) = self.rest.split_first().ok_or("a number or a name is missing")?;
        self.rest = rest;
        match token.text {
            _ if depth > MAX_DEPTH => Err(format!("the brackets pass the limit of {MAX_DEPTH} levels")),
            "-" => Number::Whole(0).apply("-", self.term(depth + 1)?),
            "(" => self.sum(depth + 1).and_then(|value| self.expect(")").map(|()| value)),
            function @ ("min" | "max") => {
                let first = self.expect("(").and_then(|()| self.sum(depth + 1))?;
                let second = self.expect(",").and_then(|()| self.sum(depth + 1))?;
                self.expect(")").and_then(|()| first.apply(function, second))
            }
            name => (self.names)(name).or_else(|| Number::parse(name)).ok_or_else(|| {
                format!("`{name}` is neither a number nor a known constant; join those with + - * / % and brackets. Division already rounds up")
            }),
        }
    }
}

/// The parts of `text` between the commas that are outside any brackets.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i64;
    let parts = text.split(move |c| {
        depth += i64::from(c == '(') - i64::from(c == ')');
        c == ',' && depth <= 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{Number::*, *};

    fn value(text: &str) -> Result<Number, String> {
        Formula(text.to_owned()).value(&|name| (name == "N").then_some(Whole(10)))
    }

    #[test]
    fn whole_numbers_divide_upward_and_reals_exactly() {
        for (text, right) in [
            ("N / 4 * 3 / 2u", Whole(5)),
            ("2 + (N - N % 4) / 4 * -1", Whole(0)),
            ("max(1, min(N, 3))", Whole(3)),
            ("1.0 / 4 + 2.5e-1", Real(0.5)),
            ("true", Whole(1)),
        ] {
            assert_eq!(value(text), Ok(right), "{text}");
        }
        assert_eq!(split_list("min(N, 3), 2,").collect::<Vec<_>>(), ["min(N, 3)", "2"]);
    }

    #[test]
    fn a_mistake_is_named() {
        let deep = "(".repeat(9999);
        for (text, why) in [
            ("N / 0", "by zero"),
            ("M", "`M` is neither"),
            ("(N", "`)`"),
            ("(N + T - 1u) / T", "twice"),
            ("N N", "out of place"),
            (&deep, "limit"),
        ] {
            assert!(value(text).unwrap_err().contains(why), "{text}");
        }
    }
}
