//! `register`: a register-blocked, vectorised and prefetching GEMM in standard WGSL.

use serde::Serialize;

use super::{Tile, is_quantised};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel,
        cost::{SPARE_REGISTERS, Tiling, Trip, Workgroup},
        tiling::params,
    },
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

/// `shaders/gemm/register.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Sizes {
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

const LARGE: Sizes = Sizes {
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
const MEDIUM: Sizes = Sizes { tile_m: 64, tile_n: 64, thread_n: 4, ..LARGE };
const SMALL: Sizes = Sizes { tile_m: 32, tile_n: 32, thread_m: 4, thread_n: 4, ..LARGE };

/// For few rows of A.
const THIN: Sizes = Sizes { tile_m: 32, tile_k: 32, thread_n: 4, ..LARGE };

/// Each is the fastest on some shape on an H200, or needs fewer registers or less workgroup memory than those that are.
const TILINGS: &[Sizes] = &[
    Sizes { thread_n: 16, ..LARGE },
    LARGE,
    Sizes { tile_k: 8, ..LARGE },
    Sizes { tile_m: 64, ..LARGE },
    Sizes { tile_m: 128, ..MEDIUM },
    MEDIUM,
    THIN,
    Sizes { tile_k: 16, ..THIN },
    Sizes { tile_m: 16, thread_m: 4, ..THIN },
    Sizes { tile_n: 64, tile_k: 64, ..SMALL },
    SMALL,
];
/// A software adapter compiles a long unrolled product more slowly than it runs it.
const FOR_SOFTWARE: &[Sizes] = &[Sizes { tile_k: 8, thread_n: 8, ..MEDIUM }, Sizes { tile_k: 8, ..SMALL }];

/// The two tiles have at most this many elements more, which keep their rows in different banks.
const SKEW: u32 = 128;

impl Sizes {
    fn tile(&self, step: &Step) -> Tile {
        let Self { tile_m, tile_n, tile_k, thread_m, thread_n, .. } = *self;
        let (invocations, bytes) = (tile_m / thread_m * (tile_n / thread_n), step.precision().acc.bytes() as u32);
        // An invocation fetches a block of 4 × 4 in each round.
        let fetched = |lines: u32| 16 * (lines * tile_k).div_ceil(16 * invocations);
        // Two neighbours share each read of workgroup memory.
        let read = invocations * (thread_m + thread_n) / 2;
        Tile {
            size: [tile_m, tile_n, tile_k],
            workgroup: Workgroup {
                invocations,
                registers: thread_m * thread_n
                    + thread_m
                    + thread_n
                    + fetched(tile_m)
                    + fetched(tile_n)
                    + SPARE_REGISTERS,
                shared_bytes: self.buffers * bytes * (tile_k * (tile_m + tile_n) + SKEW),
            },
            results: tile_m * tile_n,
            trip: Trip {
                plain_flops: (2 * tile_m * tile_n * tile_k).into(),
                shared_bytes: (bytes * tile_k * (tile_m + tile_n + read)).into(),
                decoded: if is_quantised(step) { (fetched(tile_n) * invocations).into() } else { 0.0 },
                waits: 1.0,
                ..Trip::default()
            },
        }
    }
}

/// The parameters with which it computes again what `coop` could not fit into f16. Nearly every workgroup ends at once.
pub(super) fn for_repairs(target: &Target) -> Params {
    let tiling =
        if target.is_software() { Sizes { tile_k: 8, ..SMALL } } else { Sizes { tile_k: 8, unroll: 2, ..LARGE } };
    params([tiling]).swap_remove(0)
}

pub struct Register;

impl Kernel for Register {
    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        let listed = if target.is_software() { FOR_SOFTWARE } else { TILINGS };
        let with_splits = |sizes: &'static Sizes| {
            let all = sizes.tile(step).footprints(step, target).into_iter();
            all.map(|(splits, footprint)| Tiling::new(Sizes { splits, ..*sizes }, footprint))
        };
        Ok(listed.iter().filter(|it| !Tile::is_too_tall(it.tile_m, step)).flat_map(with_splits).collect())
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/register.wgsl", step, params, target, tensors)
    }
}
