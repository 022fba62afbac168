//! The files of `shaders/`, embedded in the binary.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

use crate::{Error, Result};

/// What a header may include.
pub const LIBRARIES: [&str; 4] = ["storage", "gemm", "attention", "rope"];

/// Template instructions. The largest built-in variant takes a tenth of this.
const FUEL: u64 = 2_000_000;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // A macro's text ends with a line break, which would leave a blank line after the line that calls it.
    environment.add_filter("chomp", |text: &str| text.trim_end().to_owned());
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
    rendered.map_err(|error| Error::Input(format!("these parameters do not suit {path}: {error}")))
}
