//! GEMM kernels.

mod coop;
mod coop_scalar;
mod gemv;
mod register;
mod simple;
mod softfloat;
mod split_f16;

use super::{Kernel, Params, fastest_first};
use crate::{
    device::Target,
    workload::{Step, View},
};

pub const RANKED: &[&dyn Kernel] = &[
    &split_f16::SplitF16,
    &softfloat::Softfloat,
    &coop_scalar::CoopScalar,
    &gemv::Gemv,
    &coop::Coop,
    &register::Register,
    &simple::TILED,
    &simple::NAIVE,
];

/// Those that also serve a convolution.
pub const TILED: &[&dyn Kernel] = RANKED.split_at(4).1;

/// For tilings that start with their tile's rows and columns.
fn by_expected_time<const N: usize>(step: &Step, target: &Target, tilings: &[([u32; N], f64)]) -> Vec<[u32; N]> {
    let c = step.output().1;
    fastest_first(tilings, target, |tiling| {
        let [rows, cols] = [tiling[0], tiling[1]].map(u64::from);
        (c.shape[View::BATCH] * c.rows().div_ceil(rows) * c.cols().div_ceil(cols), rows * cols)
    })
}

/// Adds `splits`: how many workgroups share the sum of each tile, so that a small output with a long
/// K still gives every compute unit two.
fn with_splits(mut params: Params, step: &Step, target: &Target) -> Params {
    // A shorter span would not pay for the pass that adds the spans up.
    const MIN_SPAN: u64 = 1024;
    let c = step.output().1;
    let tiles =
        c.shape[View::BATCH] * c.rows().div_ceil(params["tile_m"].into()) * c.cols().div_ceil(params["tile_n"].into());
    let splits = (2 * u64::from(target.compute_units) / tiles).min(step.depth() / MIN_SPAN).clamp(1, 256);
    params.insert("splits".to_owned(), splits as u32);
    params
}
