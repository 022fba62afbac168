//! What the kernel families share in choosing their parameters.

use serde::Serialize;

use crate::{
    Error, Result,
    device::{Backend, Target},
    format::Dtype,
    shader::Params,
    workload::Step,
};

/// Turns each struct of whole numbers into parameters that are named as its fields are.
pub fn params<T: Serialize>(tilings: impl IntoIterator<Item = T>) -> Vec<Params> {
    let named = |tiling| serde_json::to_value(tiling).and_then(serde_json::from_value).unwrap_or_default();
    tilings.into_iter().map(named).collect()
}

/// `params` and one more, which a template needs but a user cannot choose.
pub fn with(params: &Params, name: &str, value: u32) -> Params {
    params.clone().into_iter().chain([(name.to_owned(), value)]).collect()
}

/// The side of the matrices with which the device multiplies the types of `step`.
pub fn matrix_side(step: &Step, target: &Target) -> Result<u32> {
    let precision = step.precision();
    // WGSL has no bf16, which is repacked as f16 first.
    let input = if precision.input == Dtype::Bf16 && target.packs(Dtype::Bf16) { Dtype::F16 } else { precision.input };
    target.matrix_side(input, precision.acc).map_err(Error::Unsupported)
}

/// How many input elements make one load of 16 bytes.
pub fn vector(step: &Step) -> u32 {
    16 / step.precision().input.bytes() as u32
}

/// The registers that a matrix of inputs takes in each lane, and those of a matrix of sums.
///
/// On RDNA 3 every lane holds a whole row of an input. We assume so wherever subgroups may be wider than 32, and under
/// HIP. A driver that has a choice of sizes takes the largest for its matrices.
pub fn matrix_registers(side: u32, input_bytes: u32, target: &Target) -> [u32; 2] {
    let lanes = lanes(target);
    let holders = if lanes > 32 || target.backend == Backend::Hip { side } else { lanes };
    [(side * side * input_bytes).div_ceil(4 * holders), (side * side).div_ceil(lanes)]
}

/// The invocations that a matrix kernel has for each subgroup.
pub fn lanes(target: &Target) -> u32 {
    target.subgroup.map_or(32, |(_, most)| most)
}

/// Into how many spans the sums of `tiles` tiles might be split, so that each compute unit gets up to four workgroups.
/// No span is shorter than `least_span`. Splitting lets a small output with long sums fill the device, at the price of a
/// launch that adds the spans up.
pub fn splits_to_fill(tiles: u64, depth: u64, least_span: u64, target: &Target) -> Vec<u32> {
    const MAX_SPLITS: u64 = 256;
    /// A software adapter's units are its threads, which few tiles keep busy.
    const SOFTWARE_SPAN: u64 = 1024;
    let span = if target.is_software() { least_span.max(SOFTWARE_SPAN) } else { least_span };
    // The HIP twins cannot split.
    let most = if target.backend == Backend::Wgpu { (depth / span).clamp(1, MAX_SPLITS) } else { 1 };
    let mut all: Vec<_> =
        (0..=4).map(|each| (each * u64::from(target.compute_units) / tiles).clamp(1, most) as u32).collect();
    all.dedup();
    all
}
