//! `coop-scalar`: the tiling of `coop` without its matrix instruction, as a rung of the ladder.

use serde::Serialize;

use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{Kernel, tiling::params},
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

#[derive(Clone, Copy, Serialize)]
struct Tiling {
    tile: u32,
    part: u32,
}

const GPUS: &[Tiling] = &[Tiling { tile: 128, part: 64 }, Tiling { tile: 64, part: 32 }];
const SOFTWARE: &[Tiling] = &[Tiling { tile: 32, part: 16 }];

pub struct CoopScalar;

impl Kernel for CoopScalar {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        match step {
            Step::Gemm(gemm)
                if (gemm.input, gemm.acc) == (Dtype::F16, Dtype::F32) && !gemm.trans_a && !gemm.trans_b =>
            {
                Ok(params(if target.is_software() { SOFTWARE } else { GPUS }))
            }
            _ => unsupported("needs f16 inputs, an f32 accumulator and no transpose"),
        }
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/coop_scalar.wgsl", step, params, target, tensors)
    }
}
