//! `register`: a register-blocked, vectorised and prefetching GEMM in standard WGSL.

use serde::Serialize;

use super::{splits, tiles};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel, Launch, Params,
        lang::wgsl,
        tiling::{fastest_first, params},
    },
    workload::{Step, Tensors},
};

/// `shaders/gemm/register.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    tile_m: u32,
    tile_n: u32,
    tile_k: u32,
    thread_m: u32,
    thread_n: u32,
    buffers: u32,
    band: u32,
    vector: u32,
    unroll: u32,
    splits: u32,
}

const LARGE: Tiling = Tiling {
    tile_m: 128,
    tile_n: 128,
    tile_k: 16,
    thread_m: 8,
    thread_n: 8,
    buffers: 1,
    band: 8,
    vector: 4,
    unroll: 16,
    splits: 1,
};
const MEDIUM: Tiling = Tiling { tile_m: 64, tile_n: 64, thread_n: 4, ..LARGE };
const SMALL: Tiling = Tiling { tile_m: 32, tile_n: 32, thread_m: 4, thread_n: 4, ..LARGE };

/// Each comes with its rough speed in TFLOPS on an H100 that it fills.
const NVIDIA: &[(Tiling, f64)] = &[
    (Tiling { thread_n: 16, ..LARGE }, 47.0),
    (Tiling { tile_m: 128, buffers: 2, ..MEDIUM }, 36.0),
    (Tiling { buffers: 2, ..MEDIUM }, 34.0),
    (Tiling { buffers: 2, ..SMALL }, 16.0),
];

/// We have not timed other GPUs. An invocation gets at most 64 sums there, which fit any register file.
const OTHER_GPUS: &[(Tiling, f64)] = &[(LARGE, 1.0), (Tiling { tile_k: 8, ..LARGE }, 0.9), (MEDIUM, 0.7), (SMALL, 0.4)];

/// A software adapter compiles a long unrolled product more slowly than it runs it.
const SOFTWARE: &[(Tiling, f64)] =
    &[(Tiling { tile_k: 8, thread_n: 8, ..MEDIUM }, 1.0), (Tiling { tile_k: 8, ..SMALL }, 0.6)];

pub struct Register;

impl Kernel for Register {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings = match () {
            () if target.is_software() => SOFTWARE,
            () if target.is_from("NVIDIA") => NVIDIA,
            () => OTHER_GPUS,
        };
        let ordered = fastest_first(tilings, target, |it| tiles(step, it.tile_m, it.tile_n)).into_iter();
        Ok(params(ordered.map(|it| Tiling { splits: splits(step, target, it.tile_m, it.tile_n), ..it })))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/register.wgsl", step, params, target, tensors)
    }
}
