//! The twin of `coop`: GEMM on the matrix units, through each vendor's own instruction.

use serde::Serialize;

use super::{check_supported, lower};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel,
        tiling::{Cost, fastest_first, params},
    },
    shader::{Launch, Params},
    workload::{Step, Tensors, View},
};

/// `shaders/hip/gemm/coop.hip` explains these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    tile_m: u32,
    tile_n: u32,
    tile_k: u32,
    part_m: u32,
    part_n: u32,
    band: u32,
}

const LARGE: Tiling = Tiling { tile_m: 128, tile_n: 128, tile_k: 32, part_m: 64, part_n: 64, band: 8 };
const MEDIUM: Tiling = Tiling { tile_m: 64, tile_n: 64, part_m: 32, part_n: 32, ..LARGE };
const SMALL: Tiling = Tiling { tile_m: 32, tile_n: 32, part_m: 16, part_n: 16, ..LARGE };

pub struct Coop;

impl Kernel for Coop {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        check_supported(step)?;
        // RDNA 3 holds each input twice, so a wave has registers for only half as many sums.
        let large = if target.is_from("NVIDIA") { LARGE } else { Tiling { part_n: 32, ..LARGE } };
        let c = step.output().1;
        let timed = [(large, 16.0), (MEDIUM, 8.0), (SMALL, 5.0)].map(|(it, each)| {
            let tiles =
                c.shape[View::BATCH] * c.rows().div_ceil(it.tile_m.into()) * c.cols().div_ceil(it.tile_n.into());
            (it, Cost::new(1, 0.0, each, 0.0).time(tiles, step.depth(), target))
        });
        Ok(params(fastest_first(timed)))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        lower("gemm/coop", step, params, target, tensors)
    }
}
