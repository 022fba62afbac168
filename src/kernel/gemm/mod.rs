//! GEMM kernels.

mod coop;
mod gemv;
mod register;
mod simple;
mod split_f16;

use super::{Kernel, fastest_first};
use crate::{
    device::Target,
    workload::{Step, View},
};

pub const RANKED: &[&dyn Kernel] =
    &[&split_f16::SplitF16, &gemv::Gemv, &coop::Coop, &register::Register, &simple::TILED, &simple::NAIVE];

/// Those that also serve a convolution.
pub const TILED: &[&dyn Kernel] = RANKED.split_at(2).1;

/// For tilings that start with their tile's rows and columns.
fn by_expected_time<const N: usize>(step: &Step, target: &Target, tilings: &[([u32; N], f64)]) -> Vec<[u32; N]> {
    let c = step.output().1;
    fastest_first(tilings, target, |tiling| {
        let [rows, cols] = [tiling[0], tiling[1]].map(u64::from);
        (c.shape[View::BATCH] * c.rows().div_ceil(rows) * c.cols().div_ceil(cols), rows * cols)
    })
}
