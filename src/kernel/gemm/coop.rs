//! `coop`: GEMM on the matrix units, through cooperative matrices.

use serde::Serialize;

use super::{splits, tiles};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel, Launch, Params,
        lang::wgsl,
        tiling::{fastest_first, matrix_side, params, with},
    },
    workload::{Step, Tensors},
};

/// `shaders/gemm/coop.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    tile_m: u32,
    tile_n: u32,
    tile_k: u32,
    part_m: u32,
    part_n: u32,
    buffers: u32,
    vector: u32,
    band: u32,
    splits: u32,
}

const LARGE: Tiling =
    Tiling { tile_m: 128, tile_n: 128, tile_k: 32, part_m: 64, part_n: 64, buffers: 1, vector: 8, band: 8, splits: 1 };
const MEDIUM: Tiling = Tiling { tile_m: 64, tile_n: 64, part_m: 32, part_n: 32, ..LARGE };
const SMALL: Tiling = Tiling { tile_m: 32, tile_n: 32, part_m: 16, part_n: 16, ..LARGE };

/// Each comes with its rough speed in TFLOPS on an H100 that it fills.
const NVIDIA: &[(Tiling, f64)] =
    &[(LARGE, 280.0), (Tiling { tile_n: 64, part_n: 32, ..LARGE }, 170.0), (MEDIUM, 130.0), (SMALL, 60.0)];

/// These are for GPUs with 16 × 16 matrices that we have not timed.
const OTHER_GPUS: &[(Tiling, f64)] = &[(Tiling { part_n: 32, ..LARGE }, 1.0), (MEDIUM, 0.7), (SMALL, 0.3)];

/// These are for 8 × 8 matrices.
const SMALL_MATRICES: &[(Tiling, f64)] =
    &[(Tiling { tile_k: 16, vector: 4, ..MEDIUM }, 1.0), (Tiling { tile_k: 16, vector: 4, ..SMALL }, 0.6)];

/// Emulated matrices compile slowly, so a subgroup gets few.
const SOFTWARE: &[(Tiling, f64)] = &[(Tiling { tile_k: 16, ..SMALL }, 1.0)];

pub struct Coop;

impl Kernel for Coop {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings = match matrix_side(step, target)? {
            _ if target.is_software() => SOFTWARE,
            8 => SMALL_MATRICES,
            _ if target.is_from("NVIDIA") => NVIDIA,
            _ => OTHER_GPUS,
        };
        let ordered = fastest_first(tilings, target, |it| tiles(step, it.tile_m, it.tile_n)).into_iter();
        Ok(params(ordered.map(|it| Tiling { splits: splits(step, target, it.tile_m, it.tile_n), ..it })))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/coop.wgsl", step, &with(params, "side", matrix_side(step, target)?), target, tensors)
    }
}
