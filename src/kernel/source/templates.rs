//! The files of `shaders/`, embedded in the binary.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

use crate::{Error, Result};

/// What a header may include.
pub const LIBRARIES: [&str; 4] = ["storage", "gemm", "attention", "rope"];

/// Template instructions. The largest built-in variant takes a tenth of this.
const FUEL: u64 = 2_000_000;

macro_rules! embed {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../shaders/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "attention/flash.wgsl",
    "attention/flash_coop.wgsl",
    "attention/naive.wgsl",
    "attention/split_kv.wgsl",
    "check/attention.wgsl",
    "check/compare.wgsl",
    "check/conv2d.wgsl",
    "check/fill.wgsl",
    "check/gemm.wgsl",
    "check/norm.wgsl",
    "check/pointwise.wgsl",
    "check/rope.wgsl",
    "common/attention.wgsl",
    "common/gemm.wgsl",
    "common/generated.wgsl",
    "common/parts.wgsl",
    "common/patches.wgsl",
    "common/rope.wgsl",
    "common/splits.wgsl",
    "common/staging.wgsl",
    "common/storage.wgsl",
    "gemm/coop.wgsl",
    "gemm/coop_scalar.wgsl",
    "gemm/gemv.wgsl",
    "gemm/naive.wgsl",
    "gemm/register.wgsl",
    "gemm/softfloat.wgsl",
    "gemm/split_f16.wgsl",
    "gemm/tiled.wgsl",
    "hip/attention/flash.hip",
    "hip/attention/naive.hip",
    "hip/check/attention.hip",
    "hip/check/compare.hip",
    "hip/check/fill.hip",
    "hip/check/gemm.hip",
    "hip/common/attention.hip",
    "hip/common/gemm.hip",
    "hip/common/generated.hip",
    "hip/common/storage.hip",
    "hip/common/types.hip",
    "hip/gemm/naive.hip",
    "hip/gemm/register.hip",
    "hip/gemm/restore.hip",
    "hip/gemm/softfloat.hip",
    "hip/gemm/tiled.hip",
    "hip/probe/hold.hip",
    "hip/probe/sentinel.hip",
    "hip/probe/subnormal.hip",
    "ops/norm.wgsl",
    "ops/pointwise.wgsl",
    "ops/rope.wgsl",
    "probe/divergence.wgsl",
    "probe/fma.wgsl",
    "probe/matrix.wgsl",
    "probe/memory.wgsl",
    "probe/sentinel.wgsl",
    "probe/subgroup.wgsl",
    "probe/subnormal.wgsl",
];

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_loader(|path| Ok(FILES.iter().find(|file| file.0 == path).map(|file| file.1.to_owned())));
    environment
});

/// Changes whenever any WGSL does.
pub fn version() -> String {
    crate::kernel::launch::short_hash(FILES.iter().filter(|file| file.0.ends_with(".wgsl")).map(|file| file.1))
}

pub fn render(path: &str, context: &impl Serialize) -> Result<String> {
    let rendered = ENVIRONMENT.get_template(path).and_then(|template| template.render(Serde(context)));
    rendered.map_err(|error| Error::Input(format!("these parameters do not suit {path}: {error}")))
}
