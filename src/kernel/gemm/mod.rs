//! GEMM kernels.

mod coop;
mod coop_scalar;
mod gemv;
mod register;
mod simple;
mod softfloat;
mod split_f16;

pub use self::{
    coop::Coop,
    coop_scalar::CoopScalar,
    gemv::Gemv,
    register::Register,
    simple::{Naive, Tiled},
    softfloat::Softfloat,
    split_f16::SplitF16,
};
use crate::{
    device::Target,
    workload::{Step, View},
};

/// How many tiles of `rows` × `cols` cover the output, and how many elements each holds.
fn tiles(step: &Step, rows: u32, cols: u32) -> (u64, u64) {
    let (c, [rows, cols]) = (step.output().1, [rows, cols].map(u64::from));
    (c.shape[View::BATCH] * c.rows().div_ceil(rows) * c.cols().div_ceil(cols), rows * cols)
}

/// How many workgroups should share the sum of each tile, so that a small output with a long K still
/// gives every compute unit two workgroups.
fn splits(step: &Step, target: &Target, rows: u32, cols: u32) -> u32 {
    // A shorter span would not pay for the pass that adds the spans up.
    const MIN_SPAN: u64 = 1024;
    (2 * u64::from(target.compute_units) / tiles(step, rows, cols).0).min(step.depth() / MIN_SPAN).clamp(1, 256) as u32
}
