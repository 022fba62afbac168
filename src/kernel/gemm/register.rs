//! `register`: a register-blocked, vectorised and prefetching GEMM in standard WGSL.

use serde::Serialize;

use super::best_splits;
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel,
        tiling::{Cost, fastest_first, params},
    },
    shader::{Launch, Params, wgsl},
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

/// For few rows of A.
const THIN: Tiling = Tiling { tile_m: 32, tile_k: 32, thread_n: 4, ..LARGE };

#[rustfmt::skip]
const NVIDIA: &[(Tiling, Cost)] = &[
    (Tiling { thread_n: 16, ..LARGE },               Cost::new(2, 2.1, 158.0, 30.0)),
    (Tiling { tile_m: 128, buffers: 2, ..MEDIUM },   Cost::new(2, 1.0, 63.0, 58.0)),
    (Tiling { buffers: 2, ..MEDIUM },                Cost::new(4, 1.0, 50.0, 27.0)),
    (THIN,                                           Cost::new(2, 1.0, 46.0, 12.0)),
    (Tiling { tile_m: 16, thread_m: 4, ..THIN },     Cost::new(3, 0.6, 33.0, 8.5)),
    (Tiling { tile_n: 64, tile_k: 64, ..SMALL },     Cost::new(1, 1.0, 21.7, 0.0)),
    (Tiling { buffers: 2, ..SMALL },                 Cost::new(4, 1.0, 42.0, 9.0)),
];
/// We have not timed other GPUs. An invocation gets at most 64 sums there, which fit any register file.
const OTHER_GPUS: &[(Tiling, Cost)] = &[
    (LARGE, Cost::new(2, 2.0, 140.0, 60.0)),
    (Tiling { tile_k: 8, ..LARGE }, Cost::new(2, 2.0, 155.0, 65.0)),
    (MEDIUM, Cost::new(4, 1.0, 50.0, 30.0)),
    (Tiling { tile_k: 16, ..THIN }, Cost::new(4, 1.0, 52.0, 31.0)),
    (SMALL, Cost::new(4, 1.0, 36.0, 9.0)),
];
/// A software adapter compiles a long unrolled product more slowly than it runs it.
const SOFTWARE: &[(Tiling, Cost)] = &[
    (Tiling { tile_k: 8, thread_n: 8, ..MEDIUM }, Cost::new(1, 1.0, 12.0, 0.0)),
    (Tiling { tile_k: 8, ..SMALL }, Cost::new(1, 0.4, 5.0, 0.0)),
];

/// The parameters with which it computes again what `coop` could not fit into f16. Nearly every workgroup ends at once.
pub(super) fn for_repairs(target: &Target) -> Params {
    let tiling =
        if target.is_software() { Tiling { tile_k: 8, ..SMALL } } else { Tiling { tile_k: 8, unroll: 2, ..LARGE } };
    params([tiling]).swap_remove(0)
}

pub struct Register;

impl Kernel for Register {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings = match () {
            () if target.is_software() => SOFTWARE,
            () if target.is_from("NVIDIA") => NVIDIA,
            () => OTHER_GPUS,
        };
        let timed = tilings.iter().map(|(tiling, cost)| {
            let (splits, time) = best_splits(step, target, [tiling.tile_m, tiling.tile_n, tiling.tile_k], cost);
            (Tiling { splits, ..*tiling }, time)
        });
        Ok(params(fastest_first(timed)))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/register.wgsl", step, params, target, tensors)
    }
}
