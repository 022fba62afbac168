//! `softfloat`: f32 GEMM in integer instructions, to test the claim that those can rival the FMA units.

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

/// The fields are named as in `register`, so that `run arith` can give both the same tiling.
#[derive(Serialize)]
struct Tiling {
    tile_m: u32,
    tile_n: u32,
    tile_k: u32,
    thread_m: u32,
    thread_n: u32,
}

pub struct Softfloat;

impl Kernel for Softfloat {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        // A software adapter is given small products, of which a large tile would be mostly padding.
        let (tile, thread) = if target.is_software() { (16, 2) } else { (64, 4) };
        match step {
            Step::Gemm(gemm) if gemm.input == Dtype::F32 && gemm.alpha == 1.0 && gemm.c_in.is_none() => {
                Ok(params([Tiling { tile_m: tile, tile_n: tile, tile_k: 8, thread_m: thread, thread_n: thread }]))
            }
            _ => unsupported("needs f32 inputs, with α = 1 and β = 0"),
        }
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/softfloat.wgsl", step, params, target, tensors)
    }
}
