//! `coop`: GEMM on the matrix units, through cooperative matrices.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{best_splits, is_quantised, register, sides};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::{Dtype, Format},
    kernel::{
        Kernel,
        repack::{Repacker, is_aligned},
        tiling::{Cost, fastest_first, matrix_side, moving_time, params, with},
    },
    shader::{Launch, Params},
    workload::{GemmStep, Operation, Step, Tensors, View},
};

/// This many rows of A, or columns of B, share a power of two when bf16 is scaled into f16.
const SCALED_LINES: u64 = 16;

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
    teams: u32,
    ahead: u32,
    early: u32,
    together: u32,
    /// Whether operands that are not aligned are copied first.
    repack: u32,
    /// Whether aligned bf16 is turned into f16 on its way into the tiles. Otherwise it is copied first.
    narrow: u32,
}

const LARGE: Tiling = Tiling {
    tile_m: 128,
    tile_n: 128,
    tile_k: 32,
    part_m: 64,
    part_n: 64,
    buffers: 1,
    vector: 8,
    band: 8,
    splits: 1,
    teams: 1,
    ahead: 1,
    early: 0,
    together: 4,
    repack: 0,
    narrow: 0,
};
const MEDIUM: Tiling = Tiling { tile_m: 64, tile_n: 64, part_m: 32, part_n: 32, ..LARGE };
const SMALL: Tiling = Tiling { tile_m: 32, tile_n: 32, part_m: 16, part_n: 16, together: 2, ..LARGE };
/// For few rows of A. Such a product waits on memory, so it keeps many loads in flight.
const THIN: Tiling =
    Tiling { tile_m: 32, tile_n: 64, tile_k: 64, part_m: 32, part_n: 16, teams: 2, ahead: 2, early: 1, ..LARGE };
const THINNEST: Tiling = Tiling { tile_m: 16, tile_n: 32, part_m: 16, ..THIN };
const TALLER: Tiling = Tiling { tile_m: 64, part_m: 64, part_n: 32, ..THIN };

#[rustfmt::skip]
const NVIDIA: &[(Tiling, Cost)] = &[
    (Tiling { ahead: 2, ..LARGE },                                Cost::new(2, 3.9, 23.0, 5.5)),
    (Tiling { tile_m: 96, part_m: 48, ..LARGE },                  Cost::new(2, 2.6, 23.7, 3.0)),
    (Tiling { tile_k: 64, part_n: 32, ..LARGE },                  Cost::new(1, 2.8, 15.9, 0.0)),
    (Tiling { tile_n: 128, tile_k: 64, ahead: 2, ..MEDIUM },      Cost::new(1, 1.4, 11.7, 0.0)),
    (Tiling { tile_m: 128, tile_k: 64, ahead: 2, ..MEDIUM },      Cost::new(1, 1.5, 11.7, 0.0)),
    (TALLER,                                                      Cost::new(2, 2.1, 7.8, 3.6)),
    (Tiling { tile_k: 128, teams: 2, ahead: 2, ..MEDIUM },        Cost::new(1, 1.4, 6.5, 0.0)),
    (Tiling { ahead: 2, ..MEDIUM },                               Cost::new(3, 2.4, 14.2, 2.8)),
    (THIN,                                                        Cost::new(2, 1.2, 6.5, 1.8)),
    (Tiling { part_n: 32, teams: 1, ..THIN },                     Cost::new(3, 1.2, 8.3, 1.3)),
    (Tiling { tile_k: 128, early: 0, ..THIN },                    Cost::new(1, 0.8, 5.7, 0.0)),
    (Tiling { part_n: 32, teams: 4, ahead: 4, ..THINNEST },       Cost::new(4, 1.4, 3.6, 1.0)),
    (Tiling { tile_k: 128, early: 0, ..THINNEST },                Cost::new(3, 1.0, 3.9, 1.5)),
    (Tiling { tile_n: 16, tile_k: 256, teams: 4, ..THINNEST },    Cost::new(2, 1.2, 2.2, 0.5)),
];
/// With quantised weights and few rows of A, decoding sets the pace. These two tables are for up to 16 rows and up to
/// 64, and their costs were fitted to q4 on an H100.
#[rustfmt::skip]
const NVIDIA_DECODING_16: &[(Tiling, Cost)] = &[
    (Tiling { tile_n: 64, part_n: 32, ..THINNEST },               Cost::new(3, 2.0, 6.5, 2.0)),
    (Tiling { teams: 1, ..THINNEST },                             Cost::new(5, 3.0, 5.3, 1.0)),
    (Tiling { tile_n: 16, tile_k: 256, teams: 4, ..THINNEST },    Cost::new(2, 1.0, 2.3, 0.3)),
];
#[rustfmt::skip]
const NVIDIA_DECODING_64: &[(Tiling, Cost)] = &[
    (Tiling { part_n: 32, ..THIN },                               Cost::new(2, 2.5, 7.6, 1.4)),
    (Tiling { part_n: 32, teams: 1, ..THIN },                     Cost::new(3, 3.5, 7.4, 2.6)),
    (Tiling { tile_n: 32, tile_k: 128, ..THIN },                  Cost::new(2, 2.5, 3.7, 1.4)),
    (TALLER,                                                      Cost::new(2, 2.5, 10.6, 1.2)),
    (Tiling { tile_n: 128, teams: 1, ..TALLER },                  Cost::new(1, 3.5, 11.8, 0.0)),
    (Tiling { tile_n: 128, tile_k: 32, teams: 1, ..TALLER },      Cost::new(2, 3.0, 15.9, 8.4)),
    (Tiling { tile_k: 128, teams: 2, ahead: 2, ..MEDIUM },        Cost::new(1, 1.0, 9.5, 0.0)),
];
/// These are for GPUs with 16 × 16 matrices that we have not timed. They need fewer registers.
const OTHER_GPUS: &[(Tiling, Cost)] = &[
    (Tiling { part_n: 32, ..LARGE }, Cost::new(2, 4.0, 23.0, 8.0)),
    (MEDIUM, Cost::new(3, 2.4, 14.0, 3.0)),
    (THIN, Cost::new(2, 1.2, 7.0, 3.0)),
    (THINNEST, Cost::new(4, 1.2, 4.5, 1.5)),
];
/// These are for 8 × 8 matrices.
const SMALL_MATRICES: &[(Tiling, Cost)] = &[
    (Tiling { tile_k: 16, vector: 4, together: 2, ..MEDIUM }, Cost::new(2, 2.0, 14.0, 8.0)),
    (Tiling { tile_k: 16, vector: 4, ..SMALL }, Cost::new(4, 1.0, 8.0, 3.0)),
];
/// Emulated matrices compile slowly, so a subgroup gets few.
const SOFTWARE: &[(Tiling, Cost)] = &[(Tiling { tile_k: 16, ..SMALL }, Cost::new(1, 1.0, 4.0, 0.0))];

/// An operand is worth a copy if each of its elements goes into at least this many outputs.
const REUSE_FOR_A_COPY: u64 = 64;
/// A product of fewer FLOPs is over before the launches that copy it have paid.
const FLOPS_FOR_A_COPY: f64 = 3e8;

fn is_worth_copies(step: &Step) -> bool {
    sides(step).iter().all(|&side| side >= REUSE_FOR_A_COPY) && step.flops() >= FLOPS_FOR_A_COPY
}

/// Up to this M or N, a copy of bf16 costs more than converting each element as often as it is read.
const MAX_SIDE_TO_NARROW: u64 = 512;
/// The repair looks through the powers of every span, so there must be few.
const MAX_SPLITS_TO_NARROW: u32 = 8;

/// On an H200, narrowing adds this share to a product's time, and a copy takes as long as this many passes over memory.
const NARROWING_SHARE: f64 = 0.47;
const COPYING_PASSES: f64 = 3.5;

fn can_narrow(view: &View) -> bool {
    view.format == Format::Bf16 && is_aligned(view)
}

pub struct Coop;

impl Kernel for Coop {
    fn gives_way(&self, step: &Step, _: &Target) -> bool {
        let needs_no_copy = matches!(step, Step::Gemm(gemm) if can_narrow(&gemm.a) && can_narrow(&gemm.b));
        let is_worth_it = is_worth_copies(step) || (needs_no_copy && step.flops() >= FLOPS_FOR_A_COPY);
        step.precision().input == Dtype::Bf16 && !is_quantised(step) && !is_worth_it
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let tilings = match matrix_side(step, target)? {
            _ if target.is_software() => SOFTWARE,
            8 => SMALL_MATRICES,
            _ if target.is_from("NVIDIA") => match sides(step)[0] {
                ..=16 if is_quantised(step) => NVIDIA_DECODING_16,
                ..=64 if is_quantised(step) => NVIDIA_DECODING_64,
                _ => NVIDIA,
            },
            _ => OTHER_GPUS,
        };
        let is_ragged = matches!(step, Step::Gemm(gemm) if !is_aligned(&gemm.a) || !is_aligned(&gemm.b));
        let repack = is_ragged && is_worth_copies(step);
        let is_thin_bf16 =
            step.precision().input == Dtype::Bf16 && sides(step).iter().any(|&side| side <= MAX_SIDE_TO_NARROW);
        let (narrowing, copying) = match step {
            Step::Gemm(gemm) if is_thin_bf16 && can_narrow(&gemm.a) && can_narrow(&gemm.b) => {
                (NARROWING_SHARE, COPYING_PASSES * moving_time(step.bytes_moved(), target))
            }
            _ => (0.0, 0.0),
        };
        let timed = tilings.iter().map(|(tiling, cost)| {
            // Gathering patches, reading an element at a time, decoding, or a browser's checks take the registers that
            // a second tile would.
            let is_busy = (is_ragged && !repack) || step.name() != "gemm" || is_quantised(step) || target.portable;
            let ahead = if is_busy && tiling.part_m * tiling.part_n >= 64 * 64 { 1 } else { tiling.ahead };
            // Weights are decoded in runs of 32.
            let tile_k = tiling.tile_k.max(if is_quantised(step) { 32 } else { 0 });
            let (splits, time) = best_splits(step, target, [tiling.tile_m, tiling.tile_n, tile_k * ahead], cost);
            // Decoding is the larger part of a thin product, and is slower by the share of invocations that get no run.
            let subgroups = tiling.tile_m / tiling.part_m * (tiling.tile_n / tiling.part_n) * tiling.teams;
            let idling = f64::from(32 * subgroups) / f64::from(tiling.tile_n * tile_k / 32);
            let time = if is_quantised(step) { time * idling.max(1.0).sqrt() } else { time };
            // Larger parts leave no registers for the conversion.
            let has_room = tiling.part_m * tiling.part_n <= 64 * 32;
            let narrow = is_thin_bf16 && has_room && splits <= MAX_SPLITS_TO_NARROW;
            let time = if narrow { time * (1.0 + narrowing) } else { time + copying };
            (Tiling { tile_k, ahead, splits, repack: repack.into(), narrow: narrow.into(), ..*tiling }, time)
        });
        Ok(params(fastest_first(timed)))
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        if ["repack", "narrow", "early"].contains(&key) { 0..=1 } else { 1..=1024 }
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let mut params = with(params, "side", matrix_side(step, target)?);
        let mut launches = Repacker::new(target, tensors);
        let repacked = match step {
            Step::Gemm(gemm) => Step::Gemm(repacked(gemm, &params, &mut launches)?),
            _ if step.precision().input == Dtype::Bf16 => return unsupported("cannot gather patches of bf16"),
            _ => step.clone(),
        };
        // What is still bf16 has not been copied, so the kernel narrows it.
        let is_narrowed = |name| repacked.inputs().iter().any(|it| it.0 == name && it.1.format == Format::Bf16);
        let [narrow_a, narrow_b] = ["a", "b"].map(is_narrowed);
        params.extend([("narrow_a".to_owned(), narrow_a.into()), ("narrow_b".to_owned(), narrow_b.into())]);
        launches.then("gemm/coop.wgsl", &repacked, &params)?;
        let ([m, n], batch) = (sides(step), step.output().1.shape[View::BATCH]);
        for (narrowed, powers, lines, tile) in
            [(narrow_a, "a_powers", m, "tile_m"), (narrow_b, "b_powers", n, "tile_n")]
        {
            if narrowed {
                let blocks = lines.next_multiple_of(params[tile].into()) / SCALED_LINES;
                launches.scaled_in_passing(powers, [batch, 1, params["splits"].into(), blocks]);
            }
        }
        if launches.has_scaled() {
            launches.then("gemm/repair.wgsl", step, &register::for_repairs(target))?;
        }
        Ok(launches.finish())
    }
}

/// `gemm` on copies of those operands that need one, padded to whole tiles.
fn repacked(gemm: &GemmStep, params: &Params, launches: &mut Repacker) -> Result<GemmStep> {
    let depth = gemm.depth().next_multiple_of((params["tile_k"] * params["ahead"]).into());
    let mut copy = |view: View, [line_dim, _]: [usize; 2], tile: &str, powers| {
        let is_read_in_place = match view.format {
            Format::Bf16 => params["narrow"] == 1 && params["vector"] == 8 && can_narrow(&view),
            _ => params["repack"] == 0 || is_aligned(&view),
        };
        if is_read_in_place {
            return Ok(view);
        }
        if gemm.pick.is_some() && powers == "b_powers" {
            return unsupported("cannot copy the weights of experts");
        }
        let as_stored = |lines, terms| if line_dim == View::ROW { [lines, terms] } else { [terms, lines] };
        let lines = view.shape[line_dim].next_multiple_of(params[tile].into());
        launches.repack(view, as_stored(lines, depth), as_stored(SCALED_LINES, depth), powers)
    };
    let [of_a, of_b] = gemm.dims();
    let (a, b) = (copy(gemm.a, of_a, "tile_m", "a_powers")?, copy(gemm.b, of_b, "tile_n", "b_powers")?);
    Ok(GemmStep { a, b, input: a.dtype(), ..gemm.clone() })
}
