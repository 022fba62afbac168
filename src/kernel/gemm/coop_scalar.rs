//! `coop-scalar`: the tiling of `coop` without its matrix instruction, as a rung of the ladder.

use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table},
    workload::{Dtype, Step, Tensors},
};

pub struct CoopScalar;

impl Kernel for CoopScalar {
    fn name(&self) -> &str {
        "coop-scalar"
    }

    fn suits(&self, _: &Step) -> bool {
        false
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        match step {
            Step::Gemm(gemm)
                if (gemm.input, gemm.acc) == (Dtype::F16, Dtype::F32) && !gemm.trans_a && !gemm.trans_b =>
            {
                let tilings: &[_] = if target.is_software() { &[[32, 16]] } else { &[[128, 64], [64, 32]] };
                Ok(table(["tile", "part"], tilings.iter().copied()))
            }
            _ => Err(Error::Unsupported("needs f16 inputs, an f32 accumulator and no transpose".to_owned())),
        }
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        0.1
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("gemm/coop_scalar.wgsl", step, params, target, tensors)
    }
}
