//! WGSL as nested statements. Expressions stay as tokens, and naga judges them later.

use crate::shader::text::{Token, tokens};

/// A declaration or a statement.
pub struct Statement<'a> {
    /// The blank lines and the comments between the statement before it and this one.
    pub before: &'a str,
    /// Its tokens up to its `;` or its `{`.
    pub head: &'a [Token<'a>],
    pub body: Option<Vec<Statement<'a>>>,
    /// The tokens of the comment on the line of its `{`.
    pub remark: Vec<Token<'a>>,
    /// The byte after its last.
    pub end: usize,
}

impl<'a> Statement<'a> {
    /// The text of token number `index` of its head, or "" if there is none.
    pub fn word(&self, index: usize) -> &'a str {
        self.head.get(index).map_or("", |token| token.text)
    }

    pub fn is_declaration(&self) -> bool {
        ["let", "var", "const"].contains(&self.word(0))
    }
}

/// The statements at file scope. `tokens` are those of `text`.
pub fn parse<'a>(text: &'a str, tokens: &'a [Token<'a>]) -> Vec<Statement<'a>> {
    Parser { text, rest: tokens, read: 0 }.block()
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a [Token<'a>],
    /// How many bytes of the text belong to what has been parsed.
    read: usize,
}

impl<'a> Parser<'a> {
    /// The statements up to the next unmatched `}`, which is left in place.
    fn block(&mut self) -> Vec<Statement<'a>> {
        let mut statements = Vec::new();
        while let Some(first) = self.rest.first().filter(|first| first.text != "}") {
            let before = &self.text[self.read..first.at];
            let length = position(self.rest, &[";", "{", "}"]).unwrap_or(self.rest.len());
            let (head, mut body, mut remark);
            (head, self.rest) = self.rest.split_at(length);
            (body, remark, self.read) = (None, Vec::new(), head.last().map_or(first.at, Token::end));
            if self.take("{") {
                let line = self.text[self.read..].lines().next().unwrap_or("");
                if let Some(comment) = line.trim_start().strip_prefix("//") {
                    (remark, self.read) = (tokens(comment).collect(), self.read + line.len());
                }
                body = Some(self.block());
                self.take("}");
            } else {
                self.take(";");
            }
            statements.push(Statement { before, head, body, remark, end: self.read });
        }
        statements
    }

    fn take(&mut self, mark: &str) -> bool {
        let Some((next, rest)) = self.rest.split_first().filter(|(next, _)| next.text == mark) else { return false };
        (self.rest, self.read) = (rest, next.end());
        true
    }
}

/// Where the first of `marks` stands that is inside no round or square brackets.
pub fn position(tokens: &[Token], marks: &[&str]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().position(|token| {
        let is_it = depth == 0 && marks.contains(&token.text);
        depth += i32::from(matches!(token.text, "(" | "[")) - i32::from(matches!(token.text, ")" | "]"));
        is_it
    })
}

/// The tokens before and after the first `mark` that is inside no brackets.
pub fn split<'a>(tokens: &'a [Token<'a>], mark: &str) -> Option<(&'a [Token<'a>], &'a [Token<'a>])> {
    position(tokens, &[mark]).map(|at| (&tokens[..at], &tokens[at + 1..]))
}

/// What follows `words`, if `tokens` start with them.
pub fn after<'a>(tokens: &'a [Token<'a>], words: &[&str]) -> Option<&'a [Token<'a>]> {
    let (start, rest) = tokens.split_at_checked(words.len())?;
    start.iter().map(|token| token.text).eq(words.iter().copied()).then_some(rest)
}
