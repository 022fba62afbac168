//! Gives a shader's `override`s their values. They become constants, since every value is known before compiling, and
//! naga can tell the size of a workgroup or an array only from those.

use std::ops::Range;

use crate::shader::{
    formula::Number,
    text::{self, Language, Token},
};

/// A `const` or an `override` at file scope.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub name: String,
    pub line: usize,
    pub is_override: bool,
    ty: Option<String>,
    pub default: Option<String>,
    /// From any `@id(…)` to the end of its keyword.
    keyword: Range<usize>,
    /// From the end of its name to its `;`.
    rest: Range<usize>,
}

pub fn declarations(wgsl: &str) -> Vec<Declaration> {
    let code = text::without_comments(wgsl, Language::Wgsl);
    let (tokens, mut found) = (text::tokens(&code).collect::<Vec<_>>(), Vec::new());
    let (mut depth, mut start) = (0usize, 0);
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            "{" => depth += 1,
            "}" => (depth, start) = (depth.saturating_sub(1), index + 1),
            ";" if depth == 0 => {
                found.extend(Declaration::parse(&tokens[start..=index], &code));
                start = index + 1;
            }
            _ => {}
        }
    }
    found
}

impl Declaration {
    fn parse(tokens: &[Token], code: &str) -> Option<Self> {
        let at = tokens.iter().position(|token| ["const", "override"].contains(&token.text))?;
        let (keyword, name, end) = (&tokens[at], tokens.get(at + 1).filter(|it| it.is_word())?, tokens.last()?.at);
        let rest = &code[name.end()..end];
        let (ty, default) = rest.split_once('=').map_or((rest, None), |(ty, value)| (ty, Some(value)));
        Some(Self {
            name: name.text.to_owned(),
            line: text::line_at(code, name.at),
            is_override: keyword.text == "override",
            ty: ty.trim().strip_prefix(':').map(|ty| ty.trim().to_owned()),
            default: default.map(|value| value.trim().to_owned()),
            keyword: if tokens[0].text == "@" { tokens[0].at } else { keyword.at }..keyword.end(),
            rest: name.end()..end,
        })
    }

    /// What follows its name when it is set to `value`. Without a type it keeps the one that its default shows.
    fn set_to(&self, value: Number) -> String {
        let default = self.default.as_deref().unwrap_or_default();
        let is_literal = default.starts_with(|c: char| c.is_ascii_digit()) && text::tokens(default).count() == 1;
        let shown = match default.chars().next_back() {
            _ if ["true", "false"].contains(&default) => Some("bool"),
            Some('u') if is_literal => Some("u32"),
            Some('h') if is_literal => Some("f16"),
            _ if is_literal && !default.starts_with("0x") && default.contains(['.', 'e', 'f']) => Some("f32"),
            _ => None,
        };
        let literal = match value {
            Number::Whole(whole) => whole.to_string(),
            Number::Real(real) => format!("{real:?}"),
        };
        match self.ty.as_deref().or(shown) {
            Some("bool") => format!(" = {}", value.real() != 0.0),
            Some(ty) => format!(": {ty} = {literal}"),
            None => format!(" = {literal}"),
        }
    }
}

/// `wgsl` with each `override` as a `const`, and each declaration set to what `value` gives for it, if anything.
pub fn resolve<E>(wgsl: &str, value: impl Fn(&Declaration) -> Result<Option<Number>, E>) -> Result<String, E> {
    let (mut edited, mut copied) = (String::new(), 0);
    for declaration in declarations(wgsl) {
        let keyword = declaration.is_override.then(|| (declaration.keyword.clone(), "const".to_owned()));
        let rest = value(&declaration)?.map(|value| (declaration.rest.clone(), declaration.set_to(value)));
        for (place, new) in keyword.into_iter().chain(rest) {
            let old = &wgsl[place.clone()];
            let (lines, width) = (old.matches('\n').count(), old.rsplit('\n').next().map_or(0, str::len));
            edited += &format!("{}{}{new:width$}", &wgsl[copied..place.start], "\n".repeat(lines));
            copied = place.end;
        }
    }
    Ok(edited + &wgsl[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_type_and_every_line_its_number() {
        let wgsl = "@id(0)\noverride A: u32; override B = 8u; const C = false; override D = 1.5; override E = 2;\nfn f() { const A = 1; }";
        let edited = resolve::<()>(wgsl, |it| Ok((it.name != "E").then_some(Number::Whole(3)))).unwrap();
        assert_eq!(edited.lines().count(), 3);
        assert_eq!(
            edited.split_whitespace().collect::<Vec<_>>().join(" "),
            "const A: u32 = 3; const B: u32 = 3; const C = true ; const D: f32 = 3; const E = 2; fn f() { const A = 1; }"
        );
    }
}
