//! `split-f16`: f32 GEMM as three f16 products on the matrix units.

use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table},
    workload::{Dtype, Step, Tensors},
};

const PARAMS: [&str; 6] = ["tile_m", "tile_n", "tile_k", "part_m", "part_n", "band"];

pub struct SplitF16;

fn side(step: &Step, target: &Target) -> Result<u32> {
    if step.precision().input != Dtype::F32 {
        return Err(Error::Unsupported("needs f32 inputs".to_owned()));
    }
    target.matrix_side(Dtype::F16, Dtype::F32).map_err(Error::Unsupported)
}

impl Kernel for SplitF16 {
    fn name(&self) -> &str {
        "split-f16"
    }

    /// It emulates f32, so it never stands in for it unasked.
    fn suits(&self, _: &Step) -> bool {
        false
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings: &[_] = match side(step, target)? {
            8 => &[[32, 32, 8, 16, 16, 2]],
            _ if target.is_from("NVIDIA") => &[[128, 128, 32, 64, 32, 8], [64, 64, 16, 32, 32, 8]],
            _ => &[[64, 64, 16, 32, 32, 8]],
        };
        Ok(table(PARAMS, tilings.iter().copied()))
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::SplitF16Matrix)
    }

    fn least_efficiency(&self) -> f64 {
        0.2
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let params = params.clone().into_iter().chain([("side".to_owned(), side(step, target)?)]).collect();
        shader::lower("gemm/split_f16.wgsl", step, &params, target, tensors)
    }
}
