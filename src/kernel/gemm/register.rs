//! `register`: register-blocked, vectorised and prefetching, in standard WGSL.

use super::{by_expected_time, with_splits};
use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table},
    workload::{Step, Tensors},
};

const PARAMS: [&str; 7] = ["tile_m", "tile_n", "tile_k", "thread_m", "thread_n", "buffers", "band"];

/// With their rough speeds in TFLOPS on an H100 that they fill.
const NVIDIA: &[([u32; 7], f64)] = &[
    ([128, 128, 16, 8, 16, 1, 8], 47.0),
    ([128, 64, 16, 8, 4, 2, 8], 36.0),
    ([64, 64, 16, 8, 4, 2, 8], 34.0),
    ([32, 32, 16, 4, 4, 2, 8], 16.0),
];

/// For GPUs that we have not timed: at most 64 sums an invocation, which fit any register file.
const OTHER_GPUS: &[([u32; 7], f64)] = &[
    ([128, 128, 16, 8, 8, 1, 8], 1.0),
    ([128, 128, 8, 8, 8, 1, 8], 0.9),
    ([64, 64, 16, 8, 4, 1, 8], 0.7),
    ([32, 32, 16, 4, 4, 1, 8], 0.4),
];

/// A software adapter compiles a long unrolled product more slowly than it runs it.
const SOFTWARE: &[([u32; 7], f64)] = &[([64, 64, 8, 8, 8, 1, 8], 1.0), ([32, 32, 8, 4, 4, 1, 8], 0.6)];

pub struct Register;

impl Kernel for Register {
    fn name(&self) -> &str {
        "register"
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings = match () {
            () if target.is_software() => SOFTWARE,
            () if target.is_from("NVIDIA") => NVIDIA,
            () => OTHER_GPUS,
        };
        let complete = |mut params: Params| {
            params.extend([("vector".to_owned(), 4), ("unroll".to_owned(), 16)]);
            with_splits(params, step, target)
        };
        Ok(table(PARAMS, by_expected_time(step, target, tilings)).into_iter().map(complete).collect())
    }

    fn arithmetic(&self, step: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::scalar(step.precision().acc))
    }

    fn least_efficiency(&self) -> f64 {
        0.25
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("gemm/register.wgsl", step, params, target, tensors)
    }
}
