//! `softfloat`: f32 GEMM in integer instructions, to test the claim that those can rival the FMA units.

use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table},
    workload::{Dtype, Step, Tensors},
};

/// Named as in `register`, which `run arith` gives the same tiling.
const PARAMS: [&str; 5] = ["tile_m", "tile_n", "tile_k", "thread_m", "thread_n"];

pub struct Softfloat;

impl Kernel for Softfloat {
    fn name(&self) -> &str {
        "softfloat"
    }

    /// It emulates f32, so it never stands in for it unasked.
    fn suits(&self, _: &Step) -> bool {
        false
    }

    fn candidates(&self, step: &Step, _: &Target) -> Result<Vec<Params>> {
        match step {
            Step::Gemm(gemm) if gemm.input == Dtype::F32 && gemm.alpha == 1.0 && gemm.c_in.is_none() => {
                Ok(table(PARAMS, [[64, 64, 8, 4, 4]]))
            }
            _ => Err(Error::Unsupported("needs f32 inputs, with α = 1 and β = 0".to_owned())),
        }
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::SoftFloat)
    }

    fn least_efficiency(&self) -> f64 {
        0.01
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("gemm/softfloat.wgsl", step, params, target, tensors)
    }
}
