//! Limits on what naga follows by recursion, so that no shader overflows the stack. It limits braces itself.

use crate::shader::text;

/// A chain of operators nests as deeply as it is long.
const MAX_OPERATORS: usize = 1000;

/// Below naga's own limit, whose message names no line.
const MAX_PARENTHESES: usize = 128;

/// Each may refer to the next.
const MAX_DECLARATIONS: usize = 1000;

/// So does each `else if`.
const MAX_ELSE_IFS: usize = 1000;

/// An error comes with its line number.
pub fn check(wgsl: &str) -> Result<(), (usize, String)> {
    let code = text::without_comments(wgsl, text::Language::Wgsl);
    let (mut operators, mut declarations, mut else_ifs, mut braces, mut previous) = (0, 0, 0, 0usize, "");
    let mut parentheses = 0usize;
    for (line, text) in (1..).zip(code.lines()) {
        for word in text::words(text) {
            else_ifs += usize::from((previous, word) == ("else", "if"));
            previous = word;
        }
        for mark in text.chars() {
            match mark {
                '{' => (braces, operators) = (braces + 1, 0),
                '}' | ';' => {
                    (braces, operators) = (braces.saturating_sub(usize::from(mark == '}')), 0);
                    declarations += usize::from(braces == 0);
                }
                '(' => parentheses += 1,
                ')' => parentheses = parentheses.saturating_sub(1),
                _ => operators += usize::from("+-*/%&|^<>!~[".contains(mark)),
            }
            let counts = [
                (operators, MAX_OPERATORS, "operators in a statement"),
                (parentheses, MAX_PARENTHESES, "nested parentheses"),
                (declarations, MAX_DECLARATIONS, "declarations at file scope"),
                (else_ifs, MAX_ELSE_IFS, "`else if` branches"),
            ];
            if let Some((_, limit, what)) = counts.into_iter().find(|(count, limit, _)| count > limit) {
                return Err((line, format!("the shader passes the limit of {limit} {what}; use a loop or an array")));
            }
        }
    }
    Ok(())
}
