//! `coop`: on the matrix units, through cooperative matrices.

use super::{by_expected_time, with_splits};
use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, matrix_side, shader, table, with_side},
    workload::{Step, Tensors},
};

const PARAMS: [&str; 8] = ["tile_m", "tile_n", "tile_k", "part_m", "part_n", "buffers", "vector", "band"];

/// With their rough speeds in TFLOPS on an H100 that they fill.
const NVIDIA: &[([u32; 8], f64)] = &[
    ([128, 128, 32, 64, 64, 1, 8, 8], 280.0),
    ([128, 64, 32, 64, 32, 1, 8, 8], 170.0),
    ([64, 64, 32, 32, 32, 1, 8, 8], 130.0),
    ([32, 32, 32, 16, 16, 1, 8, 8], 60.0),
];

/// For GPUs with 16 × 16 matrices that we have not timed.
const OTHER_GPUS: &[([u32; 8], f64)] = &[
    ([128, 128, 32, 64, 32, 1, 8, 8], 1.0),
    ([64, 64, 32, 32, 32, 1, 8, 8], 0.7),
    ([32, 32, 32, 16, 16, 1, 8, 8], 0.3),
];

/// For 8 × 8 matrices.
const SMALL_MATRICES: &[([u32; 8], f64)] =
    &[([64, 64, 16, 32, 32, 1, 4, 8], 1.0), ([32, 32, 16, 16, 16, 1, 4, 8], 0.6)];

/// Emulated matrices compile slowly, so a subgroup gets few.
const SOFTWARE: &[([u32; 8], f64)] = &[([32, 32, 16, 16, 16, 1, 8, 8], 1.0)];

pub struct Coop;

impl Kernel for Coop {
    fn name(&self) -> &str {
        "coop"
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings = match matrix_side(step, target)? {
            _ if target.is_software() => SOFTWARE,
            8 => SMALL_MATRICES,
            _ if target.is_from("NVIDIA") => NVIDIA,
            _ => OTHER_GPUS,
        };
        Ok(table(PARAMS, by_expected_time(step, target, tilings))
            .into_iter()
            .map(|params| with_splits(params, step, target))
            .collect())
    }

    fn arithmetic(&self, step: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::matrix(step.precision().input))
    }

    fn least_efficiency(&self) -> f64 {
        0.5
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("gemm/coop.wgsl", step, &with_side(params, step, target)?, target, tensors)
    }
}
