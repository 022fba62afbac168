//! The twin of `coop`: GEMM on the matrix units, through each vendor's own instruction.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{check_supported, lower};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel,
        cost::{SPARE_REGISTERS, Tiling, Trip, Workgroup},
        gemm::{Tile, WAITS_ALONE},
        tiling::{lanes, matrix_registers},
    },
    shader::{Launch, Params},
    workload::{Step, Tensors},
};

/// `shaders/hip/gemm/coop.hip` explains these.
#[derive(Clone, Copy, Serialize)]
struct Sizes {
    tile_m: u32,
    tile_n: u32,
    tile_k: u32,
    part_m: u32,
    part_n: u32,
    band: u32,
    defer: u32,
}

const LARGE: Sizes = Sizes { tile_m: 128, tile_n: 128, tile_k: 32, part_m: 64, part_n: 64, band: 8, defer: 1 };
const MEDIUM: Sizes = Sizes { tile_m: 64, tile_n: 64, part_m: 32, part_n: 32, ..LARGE };
const SMALL: Sizes = Sizes { tile_m: 32, tile_n: 32, part_m: 16, part_n: 16, ..LARGE };

const TILINGS: [Sizes; 5] = [Sizes { tile_n: 256, ..LARGE }, LARGE, Sizes { part_n: 32, ..LARGE }, MEDIUM, SMALL];

/// Its matrices have this side, and its inputs this many bytes.
const SIDE: u32 = 16;
const BYTES: u32 = 2;

/// It addresses memory with pointers of 64 bits, which take this many more registers than WGSL's indices.
const POINTER_REGISTERS: u32 = 10;

impl Sizes {
    fn tile(&self, target: &Target) -> Tile {
        let Self { tile_m, tile_n, tile_k, part_m, part_n, .. } = *self;
        let (parts, [down, across]) = (tile_m / part_m * (tile_n / part_n), [part_m / SIDE, part_n / SIDE]);
        let (invocations, staged) = (parts * lanes(target), (tile_m + tile_n) * tile_k * BYTES);
        let [for_input, for_sums] = matrix_registers(SIDE, BYTES, target);
        let inputs = (down + across) * for_input * (2 + self.defer) / 2;
        let held = down * across * for_sums + inputs + staged.div_ceil(4 * invocations);
        let registers = held + SPARE_REGISTERS + POINTER_REGISTERS;
        // Each row of a tile has sixteen bytes of padding, and each wave room for a matrix of sums.
        let shared_bytes = staged + 16 * (tile_m + tile_n) + parts * SIDE * SIDE * 4;
        Tile {
            size: [tile_m, tile_n, tile_k],
            workgroup: Workgroup { invocations, registers, shared_bytes },
            results: tile_m * tile_n,
            trip: Trip {
                matrix_flops: (2 * tile_m * tile_n * tile_k).into(),
                shared_bytes: (staged + parts * (part_m + part_n) * tile_k * BYTES).into(),
                waits: if tile_n > LARGE.tile_n { WAITS_ALONE } else { 1.0 },
                ..Trip::default()
            },
        }
    }
}

pub struct Coop;

impl Kernel for Coop {
    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        check_supported(step)?;
        let whole = |sizes: Sizes| Tiling::new(sizes, sizes.tile(target).footprints(step, target).swap_remove(0).1);
        Ok(TILINGS.map(whole).into())
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        if key == "defer" { 0..=1 } else { 1..=1024 }
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        lower("gemm/coop", step, params, target, tensors)
    }
}
