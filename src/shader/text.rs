//! Reading and editing source as text. This is for what no parsed module can answer: the place of a
//! constant that a sweep replaces, and anything about HIP.

use std::ops::Range;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Language {
    #[default]
    Wgsl,
    Hip,
}

/// `text` with its comments turned to spaces. Every byte keeps its place.
pub fn without_comments(text: &str, language: Language) -> String {
    let (mut code, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.as_bytes().windows(2).position(|pair| pair == b"//" || pair == b"/*") {
        let (before, comment) = rest.split_at(start);
        let end = if comment.starts_with("//") { comment.find('\n') } else { block_comment_end(comment, language) };
        let (comment, after) = comment.split_at(end.unwrap_or(comment.len()));
        code += before;
        code.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        rest = after;
    }
    code + rest
}

/// The length of the block comment that `text` starts with. Block comments nest in WGSL, and not in HIP.
fn block_comment_end(text: &str, language: Language) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"*/" => (depth, at) = (depth - 1, at + 2),
            b"/*" if language == Language::Wgsl => (depth, at) = (depth + 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

/// The names, keywords and numbers of `code`.
pub fn words(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A name, a number or one mark.
#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    /// Its first byte.
    pub at: usize,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// Whether it is a name or a number.
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
    }
}

/// The tokens of `code`, which must have no comments. A number includes its fraction and its exponent.
pub fn tokens(code: &str) -> impl Iterator<Item = Token<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = code[end..].trim_start();
        let first = rest.chars().next()?;
        let exponent: &[char] = if rest.starts_with("0x") { &['p', 'P'] } else { &['e', 'E'] };
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let goes_on = |&(at, c): &(usize, char)| match c {
            '.' => first.is_ascii_digit(),
            '+' | '-' => first.is_ascii_digit() && rest[..at].ends_with(exponent),
            _ => in_word(first) && in_word(c),
        };
        let length = rest.char_indices().skip(1).find(|next| !goes_on(next)).map_or(rest.len(), |(at, _)| at);
        end = code.len() - rest.len() + length;
        Some(Token { at: end - length, text: &rest[..length] })
    })
}

/// The number of the line that holds `byte`.
pub fn line_at(text: &str, byte: usize) -> usize {
    1 + text.bytes().take(byte).filter(|&byte| byte == b'\n').count()
}

/// A constant at file scope that is set to a plain whole number, or to true or false.
#[derive(Debug, Clone, PartialEq)]
pub struct Literal {
    pub name: String,
    pub value: u32,
    /// The bytes of the value, without any suffix.
    place: Range<usize>,
}

impl Literal {
    /// `place` is where the initialiser lies in `code`.
    fn new(name: &str, code: &str, place: Range<usize>) -> Option<Self> {
        let start = place.end - code[place.clone()].trim_start().len();
        let written = code[place].trim();
        let (written, value) = match written {
            "true" | "false" => (written, u32::from(written == "true")),
            _ => Some(written.trim_end_matches(['u', 'U', 'i']))
                .and_then(|digits| Some((digits, digits.parse().ok()?)))?,
        };
        Some(Self { name: name.to_owned(), value, place: start..start + written.len() })
    }
}

/// Those of `const TILE = 16u;`, `override TILE: u32 = 16;`, `constexpr int TILE = 16;` or `#define TILE 16`.
pub fn literals(text: &str, language: Language) -> Vec<Literal> {
    let (code, mut found) = (without_comments(text, language), Vec::new());
    // `start` is that of the declarator; C++ may have several in one declaration.
    let (mut depth, mut start, mut is_constant, mut directive_end) = (0usize, 0, false, 0);
    for (at, mark) in code.match_indices(['#', '{', '(', '}', ')', ',', ';']) {
        match mark {
            _ if at < directive_end => {}
            "#" => {
                directive_end = code[at..].find('\n').map_or(code.len(), |length| at + length);
                let line = code[at + 1..directive_end].trim_end();
                if let ["define", name, value] = line.split_whitespace().collect::<Vec<_>>()[..] {
                    let end = at + 1 + line.len();
                    found.extend(Literal::new(name, &code, end - value.len()..end));
                }
                start = directive_end;
            }
            "{" | "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            "}" => (depth, start) = (depth.saturating_sub(1), at + 1),
            _ if depth > 0 => {}
            _ => {
                if let Some((left, right)) = code[start..at].split_once('=') {
                    is_constant |= words(left).any(|word| ["const", "constexpr", "override"].contains(&word));
                    let name = words(left.split(':').next().unwrap_or(left)).next_back().filter(|_| is_constant);
                    found.extend(name.and_then(|name| Literal::new(name, &code, at - right.len()..at)));
                }
                (start, is_constant) = (at + 1, is_constant && mark == ",");
            }
        }
    }
    found
}

/// `text` with each of its [`literals`] set to what `value` gives for its name.
pub fn with_literals(text: &str, language: Language, value: impl Fn(&str) -> Option<u32>) -> String {
    let (mut edited, mut copied) = (String::new(), 0);
    for Literal { name, value: old, place } in literals(text, language) {
        let Some(new) = value(&name).filter(|&new| new != old) else { continue };
        let is_flag = text[place.clone()].starts_with(['t', 'f']);
        edited += &text[copied..place.start];
        edited += &if is_flag { (new != 0).to_string() } else { new.to_string() };
        copied = place.end;
    }
    edited + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, language: Language) -> String {
        literals(text, language).iter().map(|it| format!("{}={}", it.name, it.value)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn constants_are_found_in_every_spelling_and_nothing_else_is() {
        let wgsl = "const A = 1u; const B: i32 = 2i;\n@id(0) override C: u32=3; // const X = 4;\n/* const Y = 5; é */
            const D = A * 2u; var<private> z: u32 = 6; fn f() { const W = 7u; } const E = true; const F = 0.5;";
        assert_eq!(found(wgsl, Language::Wgsl), "A=1 B=2 C=3 E=1");
        let hip = "#include <x>\nconstexpr u32 A = 1, B = A, C = 3;\n#define D 4 // four\n#define F(x) { x\nint y = 5;
            static const unsigned int E = 6U;";
        assert_eq!(found(hip, Language::Hip), "A=1 C=3 D=4 E=6");
    }

    #[test]
    fn block_comments_nest_in_wgsl_alone() {
        let text = "/* a /* b */ const X = 1; /*/ */ */ const Y = 2;";
        assert_eq!([Language::Wgsl, Language::Hip].map(|language| found(text, language)), ["Y=2", "X=1 Y=2"]);
    }

    #[test]
    fn a_new_value_keeps_the_type_and_the_line() {
        let edited = with_literals("const A = 8u; // 8\nconst B = true; const C = 8;", Language::Wgsl, |name| {
            (name != "C").then_some(0)
        });
        assert_eq!(edited, "const A = 0u; // 8\nconst B = false; const C = 8;");
    }
}
