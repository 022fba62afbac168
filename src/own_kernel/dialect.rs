//! Rewrites the WGSL that browsers accept, and naga does not yet, into what naga does. Every line keeps its number.

use crate::shader::text::{self, Language, Token};

/// Extensions whose operations naga has, or reports by itself where they are used, but which it refuses to hear named.
const UNSPOKEN: [&str; 4] = ["subgroups", "subgroup_id", "subgroup_uniformity", "unrestricted_pointer_parameters"];

/// The lowest active invocation is the one that has no other before it.
const SUBGROUP_ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// The tokens of each `enable` or `requires` directive, from its keyword to its `;`.
fn directives<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    let statements = tokens.split_inclusive(|token| token.text == ";");
    let leading = statements.take_while(|it| ["enable", "requires", "diagnostic"].contains(&it[0].text));
    leading.filter(|it| it[0].text != "diagnostic")
}

/// The extensions that `wgsl` enables.
pub fn extensions(wgsl: &str) -> Vec<String> {
    let code = text::without_comments(wgsl, Language::Wgsl);
    let tokens: Vec<_> = text::tokens(&code).collect();
    let names = directives(&tokens).filter(|it| it[0].text == "enable").flat_map(|it| &it[1..]);
    names.filter(|it| it.is_word()).map(|it| it.text.to_owned()).collect()
}

pub fn for_naga(wgsl: &str) -> String {
    let code = text::without_comments(wgsl, Language::Wgsl);
    let tokens: Vec<_> = text::tokens(&code).collect();
    let mut edited = wgsl.to_owned();
    let mut replace = |token: &Token, new: &str| {
        edited.replace_range(token.at..token.end(), &format!("{new:0$}", token.text.len()));
    };
    for directive in directives(&tokens) {
        let is_kept = |token: &Token| token.is_word() && !UNSPOKEN.contains(&token.text);
        let any_kept = directive[1..].iter().any(is_kept);
        for (index, token) in directive.iter().enumerate() {
            // A list may end in a comma, so each name goes with the comma after it.
            let name = if token.text == "," { &directive[index - 1] } else { token };
            if !any_kept || UNSPOKEN.contains(&name.text) {
                replace(token, "");
            }
        }
    }
    // It is the name that wgpu once had for immediates.
    for window in tokens.windows(3).filter(|it| [it[0].text, it[1].text, it[2].text] == ["var", "<", "push_constant"]) {
        replace(&window[2], "immediate");
    }
    let mut before_elect = tokens.windows(2).filter(|pair| pair[1].text == "subgroupElect").map(|pair| pair[0].text);
    if before_elect.clone().next().is_some() && before_elect.all(|before| before != "fn") {
        edited += SUBGROUP_ELECT;
    }
    edited
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subgroups_are_dropped_from_a_directive_however_it_is_spelt() {
        for (directive, left) in [
            ("enable f16, subgroups;", "enable f16, ;"),
            ("enable subgroups , /* é */ f16,;", "enable /* é */ f16,;"),
            ("diagnostic(off, x); enable\n  subgroups ;", "diagnostic(off, x);"),
        ] {
            let edited = for_naga(directive);
            assert_eq!(edited.split_whitespace().collect::<Vec<_>>().join(" "), left);
            assert_eq!(edited.len(), directive.len());
            assert!(extensions(directive).iter().any(|name| name == "subgroups"));
        }
        assert_eq!(extensions("// enable subgroups;\nenable f16;"), ["f16"]);
    }
}
