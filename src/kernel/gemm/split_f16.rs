//! `split-f16`: f32 GEMM as three f16 products on the matrix units.

use serde::Serialize;

use crate::{
    Error, Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{
        Kernel,
        tiling::{lanes, params, with},
    },
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

/// The fields mean what they do in `coop`.
#[derive(Serialize)]
struct Tiling {
    tile_m: u32,
    tile_n: u32,
    tile_k: u32,
    part_m: u32,
    part_n: u32,
    band: u32,
}

const LARGE: Tiling = Tiling { tile_m: 128, tile_n: 128, tile_k: 32, part_m: 64, part_n: 32, band: 8 };
const MEDIUM: Tiling = Tiling { tile_m: 64, tile_n: 64, tile_k: 16, part_m: 32, part_n: 32, band: 8 };
const SMALL: Tiling = Tiling { tile_m: 32, tile_n: 32, tile_k: 8, part_m: 16, part_n: 16, band: 2 };

pub struct SplitF16;

fn side(step: &Step, target: &Target) -> Result<u32> {
    if step.precision().input != Dtype::F32 {
        return unsupported("needs f32 inputs");
    }
    target.matrix_side(Dtype::F16, Dtype::F32).map_err(Error::Unsupported)
}

impl Kernel for SplitF16 {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        Ok(match side(step, target)? {
            8 => params([SMALL]),
            _ if target.has_many_registers() && lanes(target) == 32 => params([LARGE, MEDIUM]),
            _ => params([MEDIUM]),
        })
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/split_f16.wgsl", step, &with(params, "side", side(step, target)?), target, tensors)
    }
}
