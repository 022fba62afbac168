//! `coop`: GEMM on the matrix units, through cooperative matrices.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{Tile, WAITS_ALONE, is_quantised, register, sides};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::{Dtype, Format},
    kernel::{
        Kernel,
        cost::{SPARE_REGISTERS, Tiling, Trip, Workgroup},
        repack::{Repacker, is_aligned},
        tiling::{lanes, matrix_registers, matrix_side, with},
    },
    shader::{Launch, Params},
    workload::{GemmStep, Operation, Step, Tensors, View},
};

/// This many rows of A, or columns of B, share a power of two when bf16 is scaled into f16.
const SCALED_LINES: u64 = 16;

/// `shaders/gemm/coop.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Sizes {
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
    defer: u32,
    unroll: u32,
    together: u32,
    /// Whether operands that are not aligned are copied first.
    repack: u32,
    /// Whether aligned bf16 is turned into f16 on its way into the tiles. Otherwise it is copied first.
    narrow: u32,
}

const LARGE: Sizes = Sizes {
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
    defer: 0,
    unroll: 1,
    together: 4,
    repack: 0,
    narrow: 0,
};
const MEDIUM: Sizes = Sizes { tile_m: 64, tile_n: 64, part_m: 32, part_n: 32, ..LARGE };
const SMALL: Sizes = Sizes { tile_m: 32, tile_n: 32, part_m: 16, part_n: 16, together: 2, ..LARGE };
/// For few rows of A. Such a product waits on memory, so it keeps many loads in flight.
const THIN: Sizes =
    Sizes { tile_m: 32, tile_n: 64, tile_k: 64, part_m: 32, part_n: 16, teams: 2, ahead: 2, early: 1, ..LARGE };
const THINNEST: Sizes = Sizes { tile_m: 16, tile_n: 32, part_m: 16, ..THIN };
const TALLER: Sizes = Sizes { tile_m: 64, part_m: 64, part_n: 32, ..THIN };

/// For 16 × 16 matrices. Each is the fastest on some shape on an H200, or needs fewer registers than those that are.
const TILINGS: &[Sizes] = &[
    Sizes { tile_n: 256, ..LARGE },
    LARGE,
    Sizes { tile_k: 64, teams: 2, ..LARGE },
    Sizes { tile_m: 96, part_m: 48, ..LARGE },
    Sizes { tile_k: 64, part_n: 32, ..LARGE },
    Sizes { part_n: 32, ..LARGE },
    Sizes { tile_n: 128, tile_k: 64, ahead: 2, ..MEDIUM },
    Sizes { tile_n: 128, ..TALLER },
    Sizes { tile_m: 96, part_m: 48, ..TALLER },
    TALLER,
    Sizes { ahead: 2, ..MEDIUM },
    MEDIUM,
    THIN,
    Sizes { part_n: 32, ..THIN },
    Sizes { part_n: 32, teams: 1, ..THIN },
    Sizes { tile_k: 128, early: 0, ..THIN },
    Sizes { tile_n: 32, tile_k: 128, ..THIN },
    THINNEST,
    Sizes { teams: 1, ..THINNEST },
    Sizes { tile_n: 64, part_n: 32, ..THINNEST },
    Sizes { part_n: 32, teams: 4, ahead: 4, ..THINNEST },
    Sizes { tile_k: 128, early: 0, ..THINNEST },
    Sizes { tile_n: 16, tile_k: 256, teams: 4, ..THINNEST },
];
/// For 8 × 8 matrices.
const FOR_SMALL_MATRICES: &[Sizes] = &[
    Sizes { tile_k: 16, vector: 4, together: 2, ..MEDIUM },
    Sizes { vector: 4, together: 2, ..MEDIUM },
    Sizes { tile_m: 64, part_m: 32, vector: 4, ..SMALL },
    Sizes { tile_k: 16, vector: 4, ..SMALL },
    Sizes { tile_m: 16, tile_n: 64, vector: 4, ..SMALL },
];
/// Emulated matrices compile slowly, so a subgroup gets few.
const FOR_SOFTWARE: &[Sizes] = &[Sizes { tile_k: 16, ..SMALL }];

/// A product that is no deeper has too few trips to pay for the first, in which `defer` multiplies zeros.
const MAX_DEPTH_UNDEFERRED: u64 = 256;

/// A workgroup that runs alone needs a deferred product in a loop that is unrolled this far.
const LEAST_UNROLL_ALONE: u32 = 4;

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

/// Copying bf16 takes this many launches, and goes over the operands this often: for their powers, to read, and to write.
const COPYING_LAUNCHES: u32 = 2;
const COPYING_PASSES: f64 = 3.0;

fn can_narrow(view: &View) -> bool {
    view.format == Format::Bf16 && is_aligned(view)
}

impl Sizes {
    /// The largest parts have no registers to spare if the kernel `is_busy`. A compiler moves the
    /// next tile's decoding or narrowing up among the deferred products, where it waits for its loads. Only tall parts
    /// that fetch early still gain beside decoding.
    fn gains_by_deferring(&self, step: &Step, is_busy: bool) -> bool {
        let has_room = !is_busy || self.part_m * self.part_n < 64 * 64;
        let can_convert = self.narrow == 0 && (!is_quantised(step) || (self.part_m >= 64 && self.early == 1));
        has_room && can_convert && step.depth() > MAX_DEPTH_UNDEFERRED
    }

    /// Eight subgroups of the largest parts have a compute unit to themselves, so no other workgroup fills their waits.
    fn runs_alone(&self) -> bool {
        self.part_m * self.part_n >= 64 * 64 && self.tile_n * self.tile_k > LARGE.tile_n * LARGE.tile_k
    }

    /// With K in `splits` spans. A deferred product gains only if its loop is unrolled, as far as that leaves the spans even.
    fn split(self, step: &Step, splits: u32) -> Self {
        let trips = (step.depth() as u32).div_ceil(self.tile_k * self.ahead);
        let span = trips.div_ceil(splits);
        let suits = |&unroll: &u32| trips.is_multiple_of(unroll) && span.next_multiple_of(unroll) - span <= span / 25;
        let choices: &[u32] = if self.ahead == 1 { &[8, 6, 4, 2] } else { &[2] };
        Self { splits, unroll: choices.iter().copied().find(suits).filter(|_| self.defer == 1).unwrap_or(1), ..self }
    }

    fn tile(&self, step: &Step, side: u32, is_narrowed: bool, target: &Target) -> Tile {
        let Self { tile_m, tile_n, tile_k, part_m, part_n, ahead, .. } = *self;
        let (parts, reach) = (tile_m / part_m * (tile_n / part_n), tile_k * ahead);
        let workers = parts * self.teams.min(tile_k / side);
        let (invocations, bytes) = (workers * lanes(target), step.precision().input.bytes() as u32);

        // Each row of a tile, as the operand is stored, has sixteen bytes of padding.
        let (trans_a, trans_b) = if let Step::Gemm(gemm) = step { (gemm.trans_a, gemm.trans_b) } else { (false, true) };
        let staged = |lines: u32, along_k| lines * tile_k * bytes + 16 * if along_k { lines } else { tile_k };
        let outbox = workers * side * side * step.precision().acc.bytes() as u32;

        // An invocation fetches 16 bytes in each round, or a run of 32 weights with its scales.
        let rounds = |lines: u32, piece: u32| (lines * tile_k).div_ceil(piece * invocations);
        let (decoded, b_registers) = match step {
            Step::Gemm(gemm) if is_quantised(step) => {
                let run_registers = gemm.b.format.bytes(256).div_ceil(32) as u32 + 1;
                (ahead * rounds(tile_n, 32) * 32 * invocations, rounds(tile_n, 32) * run_registers)
            }
            _ => (0, 4 * rounds(tile_n, 16 / bytes)),
        };
        let next = ahead * (4 * rounds(tile_m, 16 / bytes) + b_registers);
        // An early fetch overlaps with a part of the last one, and narrowed values with the words that they came from.
        let fetching = next + self.early * next / 3 + u32::from(is_narrowed) * next * 3 / 4;
        let ([for_input, for_sums], [down, across]) =
            (matrix_registers(side, bytes, target), [part_m / side, part_n / side]);
        // Deferred matrices overlap with a part of the next ones.
        let inputs = (down + across) * for_input * (2 + self.defer) / 2;
        Tile {
            size: [tile_m, tile_n, reach],
            workgroup: Workgroup {
                invocations,
                registers: down * across * for_sums + inputs + fetching + SPARE_REGISTERS,
                shared_bytes: staged(tile_m, !trans_a) + staged(tile_n, trans_b) + outbox,
            },
            results: workers * part_m * part_n,
            trip: Trip {
                matrix_flops: (2 * tile_m * tile_n * reach).into(),
                shared_bytes: (reach * bytes * (tile_m + tile_n + parts * (part_m + part_n))).into(),
                decoded: decoded.into(),
                converted: (u32::from(is_narrowed) * reach * (tile_m + tile_n)).into(),
                waits: if self.runs_alone() { WAITS_ALONE } else { 1.0 },
                ..Trip::default()
            },
        }
    }
}

pub struct Coop;

impl Kernel for Coop {
    fn gives_way(&self, step: &Step, _: &Target) -> bool {
        let needs_no_copy = matches!(step, Step::Gemm(gemm) if can_narrow(&gemm.a) && can_narrow(&gemm.b));
        let is_worth_it = is_worth_copies(step) || (needs_no_copy && step.flops() >= FLOPS_FOR_A_COPY);
        step.precision().input == Dtype::Bf16 && !is_quantised(step) && !is_worth_it
    }

    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        let side = matrix_side(step, target)?;
        let listed = match side {
            _ if target.is_software() => FOR_SOFTWARE,
            8 => FOR_SMALL_MATRICES,
            _ => TILINGS,
        };
        let is_ragged = matches!(step, Step::Gemm(gemm) if !is_aligned(&gemm.a) || !is_aligned(&gemm.b));
        let repack = is_ragged && is_worth_copies(step);
        // Gathering patches, reading an element at a time, or decoding take registers.
        let is_busy = (is_ragged && !repack) || step.name() != "gemm" || is_quantised(step);
        let is_bf16 = step.precision().input == Dtype::Bf16;
        let is_thin_bf16 = is_bf16 && sides(step).iter().any(|&side| side <= MAX_SIDE_TO_NARROW);
        let is_narrowable = matches!(step, Step::Gemm(gemm) if can_narrow(&gemm.a) && can_narrow(&gemm.b));
        // Deferring has not been timed with small matrices, nor beside a browser's checks.
        let may_defer = side == 16 && !target.portable;
        let mut tilings = Vec::new();
        for sizes in listed.iter().filter(|it| !Tile::is_too_tall(it.tile_m, step)) {
            let part = sizes.part_m * sizes.part_n;
            // Weights are decoded in runs of 32.
            let tile_k = sizes.tile_k.max(if is_quantised(step) { 32 } else { 0 });
            // Larger parts leave no registers for the conversion.
            let may_narrow = is_thin_bf16 && part <= 64 * 32;
            for narrow in [false, true].into_iter().filter(|&narrow| may_narrow || !narrow) {
                let sizes = Sizes { tile_k, repack: repack.into(), narrow: narrow.into(), ..*sizes };
                let tile = |sizes: Sizes| sizes.tile(step, side, narrow && is_narrowable, target);
                let deferred = Sizes { defer: 1, ..sizes };
                let defers = may_defer
                    && sizes.gains_by_deferring(step, is_busy)
                    && tile(deferred).workgroup.lacking_registers(target) == 0;
                let sizes = if defers { deferred } else { sizes };
                for (splits, mut footprint) in tile(sizes).footprints(step, target) {
                    let sizes = sizes.split(step, splits);
                    let stalls = sizes.runs_alone() && sizes.unroll < LEAST_UNROLL_ALONE;
                    if narrow != (may_narrow && splits <= MAX_SPLITS_TO_NARROW) || stalls {
                        continue;
                    }
                    // With bf16 the last launch is the repair.
                    footprint.other_launches += u32::from(is_bf16);
                    if is_bf16 && !is_quantised(step) && !(narrow && is_narrowable) {
                        footprint.other_launches += COPYING_LAUNCHES;
                        footprint.other_bytes +=
                            COPYING_PASSES * (step.bytes_moved() - step.output().1.distinct_bytes());
                    }
                    tilings.push(Tiling::new(sizes, footprint));
                }
            }
        }
        Ok(tilings)
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        if ["repack", "narrow", "early", "defer"].contains(&key) { 0..=1 } else { 1..=1024 }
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
