//! WGSL gives some operators no precedence over each other, and asks for brackets. naga takes C's order instead.

use super::{Breach, span_at};
use crate::shader::text::{self, Language, Token};

const ARITHMETIC: [&str; 5] = ["+", "-", "*", "/", "%"];
const SHIFTS: [&str; 2] = ["<<", ">>"];
const COMPARISONS: [&str; 6] = ["<", ">", "<=", ">=", "==", "!="];
const BITWISE: [&str; 3] = ["&", "|", "^"];
const LOGICAL: [&str; 2] = ["&&", "||"];

/// A `<` after one of these names, or after a name that starts like one of the prefixes, opens a list of types.
const GENERICS: [&str; 5] = ["array", "atomic", "bitcast", "ptr", "var"];
const GENERIC_PREFIXES: [&str; 4] = ["texture_", "coop_mat", "coopLoad", "binding_array"];

/// An operator after one of these has nothing on its left.
const KEYWORDS: [&str; 7] = ["return", "if", "while", "switch", "case", "const_assert", "else"];

/// What is inside one pair of brackets.
#[derive(Default)]
struct Level<'a> {
    is_type_list: bool,
    /// The binary operators of the expression so far that a further one could clash with.
    operators: Vec<&'a str>,
}

pub fn check(wgsl: &str) -> Option<Breach> {
    let code = text::without_comments(wgsl, Language::Wgsl);
    let tokens: Vec<Token> = text::tokens(&code).collect();
    let (mut levels, mut after_value, mut done) = (vec![Level::default()], false, 0);
    for (index, token) in tokens.iter().enumerate() {
        if token.at < done {
            continue;
        }
        let (level, before) = (levels.last_mut()?, index.checked_sub(1).map_or("", |before| tokens[before].text));
        let mark = match token.text {
            ">" if level.is_type_list => ">",
            _ => longest_mark(&code[token.at..]).unwrap_or(token.text),
        };
        done = token.at + mark.len();
        match mark {
            "(" | "[" => levels.push(Level::default()),
            "<" if is_generic(before) => levels.push(Level { is_type_list: true, ..Level::default() }),
            ")" | "]" => drop(levels.pop()),
            ">" if level.is_type_list => drop(levels.pop()),
            _ if token.is_word() || [".", "!", "~"].contains(&mark) => {}
            _ if !is_binary(mark) => level.operators.clear(),
            _ if after_value => {
                if let Some(other) = level.operators.iter().find(|other| clash(other, mark)) {
                    let why = format!("`{other}` and `{mark}` may not be mixed without brackets; add some");
                    return Some((span_at(token.at), why));
                }
                // An operator that binds loosely ends the operands of those that bind more tightly.
                level.operators.retain(|other| match mark {
                    _ if LOGICAL.contains(&mark) => LOGICAL.contains(other),
                    _ if COMPARISONS.contains(&mark) => LOGICAL.contains(other),
                    _ => *other != mark,
                });
                level.operators.push(mark);
            }
            _ => {}
        }
        after_value = [")", "]"].contains(&mark) || (token.is_word() && !KEYWORDS.contains(&mark));
    }
    None
}

fn longest_mark(code: &str) -> Option<&str> {
    let marks =
        ["<<=", ">>=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "++", "--", "->", "<=", ">=", "==", "!="];
    marks.into_iter().chain(SHIFTS).chain(LOGICAL).find(|mark| code.starts_with(mark))
}

fn is_binary(mark: &str) -> bool {
    [&ARITHMETIC[..], &SHIFTS, &COMPARISONS, &BITWISE, &LOGICAL].iter().any(|marks| marks.contains(&mark))
}

fn is_generic(name: &str) -> bool {
    let is_sized =
        matches!(name.as_bytes(), [b'v', b'e', b'c', b'2'..=b'4'] | [b'm', b'a', b't', b'2'..=b'4', b'x', _]);
    is_sized || GENERICS.contains(&name) || GENERIC_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn clash(first: &str, second: &str) -> bool {
    let either = |marks: &[&str]| marks.contains(&first) || marks.contains(&second);
    let both = |marks: &[&str]| marks.contains(&first) && marks.contains(&second);
    if either(&BITWISE) || both(&LOGICAL) {
        return first != second;
    }
    both(&COMPARISONS) || both(&SHIFTS) || (either(&SHIFTS) && either(&ARITHMETIC))
}
