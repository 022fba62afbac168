//! GEMM kernels.

mod coop;
mod gemv;
mod register;
mod simple;
mod split_f16;

use super::Kernel;
use crate::{
    device::Target,
    workload::{Step, View},
};

pub const RANKED: &[&dyn Kernel] =
    &[&split_f16::SplitF16, &gemv::Gemv, &coop::Coop, &register::Register, &simple::TILED, &simple::NAIVE];

/// Those that also serve a convolution.
pub const TILED: &[&dyn Kernel] = RANKED.split_at(2).1;

/// Orders tilings by their expected time on `step`. Each starts with its tile's rows and columns,
/// and comes with its speed on a large problem. A large tile is fastest there, but on a small one
/// it is mostly padding, or leaves compute units idle.
fn by_expected_time<const N: usize>(step: &Step, target: &Target, tilings: &[([u32; N], f64)]) -> Vec<[u32; N]> {
    let c = step.output().1;
    let time = |(tiling, speed): &([u32; N], f64)| {
        let [rows, cols] = [tiling[0], tiling[1]].map(u64::from);
        let tiles = c.shape[View::BATCH] * c.rows().div_ceil(rows) * c.cols().div_ceil(cols);
        (tiles.div_ceil(target.compute_units.into()) * rows * cols) as f64 / speed
    };
    let mut tilings = tilings.to_vec();
    tilings.sort_by(|a, b| time(a).total_cmp(&time(b)));
    tilings.into_iter().map(|(tiling, _)| tiling).collect()
}
