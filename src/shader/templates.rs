//! The files of `shaders/`, embedded in the binary.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

use crate::{Error, Result};

/// What a header may include.
pub const LIBRARIES: [&str; 4] = ["storage", "gemm", "attention", "rope"];

/// Template instructions. No built-in variant comes near this.
const FUEL: u64 = 2_000_000;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("for_operand", for_operand);
    environment.set_fuel(Some(FUEL));
    environment.set_loader(|path| Ok(FILES.get_file(path).and_then(|file| file.contents_utf8()).map(str::to_owned)));
    environment
});

/// Changes whenever any WGSL does.
pub fn version() -> String {
    let files = FILES.dirs().flat_map(Dir::files).filter(|file| file.path().extension() == Some("wgsl".as_ref()));
    crate::shader::launch::short_hash(files.filter_map(|file| file.contents_utf8()))
}

pub fn render(path: &str, context: &impl Serialize) -> Result<String> {
    let rendered = ENVIRONMENT.get_template(path).and_then(|template| template.render(Serde(context)));
    rendered.map_err(|error| unsuited(path, error))
}

/// The error for parameters with which the file at `path` makes no shader.
pub fn unsuited(path: &str, why: impl std::fmt::Display) -> Error {
    Error::Input(format!("these parameters do not suit {path}: {why}"))
}

/// WGSL has no generics, so code that serves any operand is written for one called `x`. This gives it for the operand
/// `name`: for `b`, the binding `x` becomes `b`, `x_load` becomes `b_load`, and `X_ROWS` becomes `B_ROWS`.
fn for_operand(text: &str, name: &str) -> String {
    let (mut renamed, mut copied, upper) = (String::with_capacity(text.len()), 0, name.to_uppercase());
    for (at, letter) in text.match_indices(['x', 'X']) {
        let starts_name = !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
        if starts_name && text[at + 1..].starts_with(['_', '[', ':']) {
            renamed.extend([&text[copied..at], if letter == "x" { name } else { &upper }]);
            copied = at + 1;
        }
    }
    renamed + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files_in(folders: &[&str]) -> Vec<(String, &'static str)> {
        let files = folders.iter().flat_map(|folder| FILES.get_dir(folder).unwrap().files());
        files.map(|file| (file.path().display().to_string(), file.contents_utf8().unwrap())).collect()
    }

    #[test]
    fn a_kernel_has_template_syntax_on_under_a_sixth_of_its_lines() {
        // A repair is a few lines that are added to the kernel which it includes.
        let kernels = files_in(&["gemm", "attention"]).into_iter().filter(|(path, _)| !path.ends_with("repair.wgsl"));
        for (path, text) in kernels {
            let templated = text.lines().filter(|line| ["{{", "{%", "{#"].iter().any(|it| line.contains(it))).count();
            assert!(6 * templated < text.lines().count(), "{path}: {templated} of {}", text.lines().count());
        }
    }

    #[test]
    fn no_template_has_a_macro_or_unrolls_a_loop() {
        for (path, text) in files_in(&["gemm", "attention", "common", "formats"]) {
            assert!(!text.contains("{% macro") && !text.contains(" in range("), "{path}");
        }
    }

    #[test]
    fn the_shaders_that_all_formats_share_name_none() {
        for path in ["common/storage.wgsl", "common/blocks.wgsl", "common/staging.wgsl"] {
            let text = FILES.get_file(path).unwrap().contents_utf8().unwrap();
            let is_named = |name: &String| crate::shader::text::words(text).any(|word| word == name);
            assert_eq!(crate::format::Format::quantised_names().into_iter().find(is_named), None, "{path}");
        }
    }

    #[test]
    fn only_the_operands_own_names_are_renamed() {
        let renamed = for_operand("var x: X_Type; x[x_at(v.x[0], max_x, x)]", "c_in");
        assert_eq!(renamed, "var c_in: C_IN_Type; c_in[c_in_at(v.x[0], max_x, x)]");
    }
}
