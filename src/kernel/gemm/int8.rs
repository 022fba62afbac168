//! `int8`: a tiled GEMM of quantised activations and quantised weights, on `dot4I8Packed`.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{Tile, lower_on_codes};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::WholeCodes,
    kernel::{
        Kernel,
        cost::{SPARE_REGISTERS, Tiling, Trip, Workgroup},
        tiling::with,
    },
    shader::{Launch, Params},
    workload::{Step, Tensors},
};

/// How many terms one trip of its loop takes.
const REACH: u32 = 64;

/// `shaders/gemm/int8.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Sizes {
    tile_m: u32,
    tile_n: u32,
    thread_m: u32,
    thread_n: u32,
    band: u32,
    unroll: u32,
    splits: u32,
}

const MEDIUM: Sizes = Sizes { tile_m: 64, tile_n: 64, thread_m: 8, thread_n: 4, band: 8, unroll: 1, splits: 1 };

/// On an H200, larger tiles and more sums in an invocation were all slower. The last is for GPUs with few registers.
const TILINGS: &[Sizes] = &[
    MEDIUM,
    Sizes { tile_m: 32, thread_m: 4, ..MEDIUM },
    Sizes { tile_m: 16, thread_m: 2, ..MEDIUM },
    Sizes { tile_m: 16, thread_m: 1, unroll: 0, ..MEDIUM },
];
const SOFTWARE: Sizes = Sizes { tile_m: 16, tile_n: 16, thread_m: 2, unroll: 0, ..MEDIUM };

/// `dot4I8Packed` has four products, and runs at half the rate of a multiply-add on most GPUs.
const FLOPS_PER_PRODUCT: u32 = 1;
/// For each group of terms that share a scale, a sum takes four instructions in floating point.
const FLOPS_PER_GROUP: u32 = 8;

impl Sizes {
    fn tile(&self, scale_span: u32, target: &Target) -> Tile {
        let Self { tile_m, tile_n, thread_m, thread_n, .. } = *self;
        let (invocations, groups) = (tile_m / thread_m * (tile_n / thread_n), REACH / scale_span);
        // A line of a tile has a byte for each term, and two factors for each group.
        let (line_bytes, group_registers) = (REACH + 8 * groups, scale_span / 4 + 2);
        // An invocation fetches 32 terms with their scale in each round.
        let fetched = |lines: u32| 9 * (2 * lines).div_ceil(invocations);
        // Mesa's compilers for an M1 and an Adreno unpack the columns' bytes once for all the rows, into a register
        // each. We assume so wherever registers are few.
        let unpacked = if thread_m > 1 && !target.has_many_registers() { scale_span } else { 0 };
        let held = thread_m * thread_n + thread_n * (group_registers + unpacked) + fetched(tile_m) + fetched(tile_n);
        Tile {
            size: [tile_m, tile_n, REACH],
            workgroup: Workgroup {
                invocations,
                registers: held + SPARE_REGISTERS,
                shared_bytes: (tile_m + tile_n + 4) * line_bytes,
            },
            results: tile_m * tile_n,
            trip: Trip {
                plain_flops: (tile_m * tile_n * (FLOPS_PER_PRODUCT * REACH + FLOPS_PER_GROUP * groups)).into(),
                // Two neighbours share each read of workgroup memory.
                shared_bytes: (line_bytes * (tile_m + tile_n + invocations * (thread_m + thread_n) / 2)).into(),
                // Weights stay packed four to a word, and are decoded a word at a time.
                decoded: (tile_n * REACH / 4).into(),
                waits: 1.0,
                ..Trip::default()
            },
        }
    }
}

/// The codes of the weights of `step`, if both its operands have whole ones.
fn codes(step: &Step) -> Result<WholeCodes> {
    match step {
        Step::Gemm(gemm) if gemm.has_whole_codes() => gemm.b.format.whole_codes(),
        _ => None,
    }
    .map_or_else(|| unsupported("needs --activations int8, and weights whose codes are whole numbers"), Ok)
}

pub struct Int8;

impl Kernel for Int8 {
    fn suits(&self, step: &Step) -> bool {
        codes(step).is_ok()
    }

    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        let (scale_span, listed) = (codes(step)?.scale_span, if target.is_software() { &[SOFTWARE] } else { TILINGS });
        let with_splits = |sizes: &'static Sizes| {
            let all = sizes.tile(scale_span, target).footprints(step, target).into_iter();
            all.map(|(splits, footprint)| Tiling::new(Sizes { splits, ..*sizes }, footprint))
        };
        Ok(listed.iter().filter(|it| !Tile::is_too_tall(it.tile_m, step)).flat_map(with_splits).collect())
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        if key == "unroll" { 0..=1 } else { 1..=1024 }
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth() / 8
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let WholeCodes { scale_span, zero, .. } = codes(step)?;
        let facts = [("scale_span", scale_span), ("has_least", zero.is_none().into()), ("zero", zero.unwrap_or(0))];
        let all = facts.into_iter().fold(params.clone(), |all, (name, value)| with(&all, name, value));
        lower_on_codes("gemm/int8.wgsl", step, &all, target, tensors)
    }
}
