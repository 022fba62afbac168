//! `flash-coop`: attention on the matrix units, through cooperative matrices.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{Tile, flash, head_dim, value_dim};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{
        Kernel,
        cost::{SPARE_REGISTERS, Tiling, Trip, Workgroup},
        repack::Repacker,
        tiling::{lanes, matrix_registers, matrix_side, splits_to_fill, with},
    },
    shader::{Launch, Params},
    workload::{AttentionStep, Operation, Step, Tensors, View},
};

/// `shaders/attention/flash_coop.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Sizes {
    parts: u32,
    part_rows: u32,
    keys: u32,
    step: u32,
    vector: u32,
    helpers: u32,
    fold: u32,
    splits: u32,
    slices: u32,
}

const MEDIUM: Sizes =
    Sizes { parts: 4, part_rows: 16, keys: 32, step: 32, vector: 8, helpers: 0, fold: 1, splits: 1, slices: 1 };

const fn sizes(parts: u32, part_rows: u32, keys: u32, step: u32) -> Sizes {
    Sizes { parts, part_rows, keys, step, ..MEDIUM }
}

/// For 16 × 16 matrices. Each is the fastest on some shape on an H200, or needs less than those that are.
const TILINGS: &[Sizes] = &[
    sizes(8, 32, 64, 16),
    sizes(8, 32, 32, 16),
    sizes(8, 32, 16, 16),
    sizes(4, 32, 64, 16),
    sizes(4, 32, 16, 16),
    sizes(8, 16, 32, 16),
    sizes(8, 16, 16, 16),
    sizes(4, 16, 64, 64),
    sizes(4, 16, 32, 32),
    sizes(4, 16, 32, 16),
    sizes(4, 16, 16, 16),
];
/// For 8 × 8 matrices.
const FOR_SMALL_MATRICES: &[Sizes] =
    &[sizes(8, 8, 32, 32), sizes(4, 8, 32, 32), sizes(8, 8, 16, 16), sizes(4, 8, 8, 8)];

/// The keys and the step for so few queries that one workgroup has them all.
const FOR_FEW_QUERIES: [[u32; 2]; 3] = [[64, 32], [32, 32], [16, 16]];

/// A head is cut into slices of at most one of these many columns. Each slice computes the scores again.
const SLICE_COLUMNS: [u32; 3] = [256, 128, 64];

/// Workgroups that share the keys keep at least this many each. With few queries they only wait on memory, so more of
/// them pay sooner.
const LEAST_SPAN: u64 = 256;
const LEAST_SPAN_OF_FEW: u64 = 64;

/// The softmax holds a row's maximum, its sum and its mask.
const SOFTMAX_REGISTERS: u32 = 5;

/// For each further matrix of a step. With less, RDNA 3 would get first choices that spill.
const LOADED_EARLY: u32 = 4;

impl Sizes {
    fn tile(&self, attention: &AttentionStep, side: u32, target: &Target) -> Tile {
        let Self { parts, part_rows, keys, step, fold, .. } = *self;
        let (rows, invocations) = (parts * part_rows, (parts + self.helpers) * lanes(target));
        let terms = (attention.head_dim() as u32).next_multiple_of(side);
        let columns = (attention.v.cols() as u32).div_ceil(self.slices).next_multiple_of(side);
        let (bytes, down) = (attention.input.bytes() as u32, part_rows / side);
        let [for_input, for_sums] = matrix_registers(side, bytes, target);
        let fetched = |width: u32| 4 * (keys * width * bytes).div_ceil(16 * invocations);
        let matrices = down * (terms * for_input + (columns + step) * for_sums) / side;
        // With a longer step, a compiler loads the keys, the values and the weights of its later matrices early.
        let matrices = matrices + (step / side - 1) * LOADED_EARLY * for_input;
        // By Mesa's figures, RDNA 3 also needs room for a whole key, and for two more with each further matrix of queries.
        let matrices = matrices + if lanes(target) > 32 { (2 * down - 1) * terms / side * for_input } else { 0 };
        let staged = keys * (terms + columns) * bytes;
        // A key, a value, a row of scores and one of weights each have sixteen bytes of padding. Where a part has several
        // matrices of weights, each has 64 more.
        let padding = 32 * (keys + rows) + if down > 1 { 64 * parts * down } else { 0 };
        Tile {
            rows,
            fold,
            keys,
            columns,
            workgroup: Workgroup {
                invocations,
                registers: matrices + fetched(terms) + fetched(columns) + SOFTMAX_REGISTERS + SPARE_REGISTERS,
                shared_bytes: staged + rows * step * (4 + bytes) + padding,
            },
            trip: Trip {
                matrix_flops: (2 * rows * keys * (terms + columns)).into(),
                // Every part reads all that is staged. Scores and weights are each written once, and read once.
                shared_bytes: (staged * (1 + parts) + 2 * rows * keys * (4 + bytes)).into(),
                fetched_bytes: staged.into(),
                waits: 1.0,
                ..Trip::default()
            },
        }
    }
}

/// The one tiling for emulated matrices, whose time to compile grows faster than their number.
fn for_software(attention: &AttentionStep, side: u32, target: &Target) -> Tiling {
    let (head, value) = (attention.head_dim() as u32, attention.v.cols() as u32);
    let (fold, slices) = (attention.group as u32, value.div_ceil(if head <= MAX_UNROLLED_HEAD { 64 } else { 16 }));
    let keys = if head.max(value) <= 64 { 2 * side } else { side };
    let sizes = Sizes { fold, slices, ..sizes(4, side, keys, side) };
    let tile = sizes.tile(attention, side, target);
    let splits = splits_to_fill(tile.count(attention), attention.depth(), LEAST_SPAN, target);
    let splits = splits[1.min(splits.len() - 1)];
    Tiling::new(Sizes { splits, ..sizes }, tile.footprint(attention, splits))
}

/// A workgroup has at least this many subgroups to fetch the keys, however few its queries are.
const FETCHERS: u32 = 4;

/// Where matrices are emulated, a wider head takes too long to compile unless its products are a loop.
const MAX_UNROLLED_HEAD: u32 = 128;

pub struct FlashCoop;

impl Kernel for FlashCoop {
    fn gives_way(&self, step: &Step, target: &Target) -> bool {
        // Copying bf16 takes four more launches, and reads the keys twice.
        let is_small_bf16 =
            step.precision().input == Dtype::Bf16 && (step.flops() < 3e8 || step.output().1.rows() < 16);
        // Where matrices are emulated, the widest heads take dozens of slices, and each computes the scores again.
        let has_many_slices = target.is_software() && head_dim(step) > 256;
        // RDNA 3 keeps each query twice, so the widest heads spill however their columns are sliced.
        let spills = |tiling: &Tiling| tiling.footprint.workgroup.lacking_registers(target) > 0;
        is_small_bf16 || has_many_slices || self.tilings(step, target).is_ok_and(|all| all.iter().all(spills))
    }

    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        let Step::Attention(attention) = step else { return unsupported("computes attention only") };
        let (side, least_lanes) = (matrix_side(step, target)?, target.subgroup.map_or(0, |(least, _)| least));
        if target.is_software() {
            return Ok(vec![for_software(attention, side, target)]);
        }
        let parts = (attention.q.rows() * attention.group).div_ceil(side.into());
        let (listed, least_span) = if parts <= FETCHERS.into() {
            let few = |[keys, step]: [u32; 2]| Sizes {
                helpers: FETCHERS - parts as u32,
                ..sizes(parts as u32, side, keys, step)
            };
            (FOR_FEW_QUERIES.map(few).into(), LEAST_SPAN_OF_FEW)
        } else {
            (Vec::from(if side == 8 { FOR_SMALL_MATRICES } else { TILINGS }), LEAST_SPAN)
        };
        // The narrowest slices pay only where the queries alone take most of the registers.
        let cuts = SLICE_COLUMNS.map(|columns| value_dim(step).div_ceil(columns));
        let mut cuts = Vec::from(&cuts[..if head_dim(step) <= SLICE_COLUMNS[0] { 2 } else { 3 }]);
        cuts.dedup();
        let mut tilings = Vec::new();
        for listed in listed.into_iter().filter(|it| it.part_rows <= least_lanes.max(side)) {
            for &slices in &cuts {
                let sizes = Sizes { fold: attention.group as u32, slices, ..listed };
                let tile = sizes.tile(attention, side, target);
                for splits in splits_to_fill(tile.count(attention), step.depth(), least_span, target) {
                    tilings.push(Tiling::new(Sizes { splits, ..sizes }, tile.footprint(attention, splits)));
                }
            }
        }
        Ok(tilings)
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        // The loop over a wide head takes a trip for each 8 columns of each 8 keys.
        let head = head_dim(step);
        step.depth() * u64::from(2 + if head > MAX_UNROLLED_HEAD { head.div_ceil(64) } else { 0 })
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        u32::from(key != "helpers")..=1024
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let (rows, lanes) = (params["part_rows"], target.subgroup.map_or(0, |(min, _)| min));
        if lanes < rows {
            let why = format!("needs subgroups of at least {rows}, a lane for each row; the adapter's may be {lanes}");
            return unsupported(&why);
        }
        let Step::Attention(attention) = step else { return unsupported("computes attention only") };
        // The planner may have cut a group of heads in two.
        let counts = [attention.q.shape[View::HEAD], attention.first_head, attention.group];
        let fold = Some(params["fold"]).filter(|&fold| counts.iter().all(|count| count.is_multiple_of(fold.into())));
        let params = with(&with(params, "side", matrix_side(step, target)?), "fold", fold.unwrap_or(1));
        let params = with(&params, "looped", (target.is_software() && head_dim(step) > MAX_UNROLLED_HEAD).into());
        // A quantised cache is decoded on its way into workgroup memory, a block at a time.
        let has_blocks = attention.k.format.is_quantised() && attention.input != Dtype::Bf16;
        let params = match has_blocks && value_dim(step).is_multiple_of(32 * params["slices"]) {
            true => with(&params, "vector", 32),
            false if attention.k.format == attention.q.format => params,
            false => return unsupported("cannot read keys and values of this type at this size"),
        };
        let mut launches = Repacker::new(target, tensors);
        let mut copy = |view: View, powers| {
            let padded = [view.rows(), view.cols().next_multiple_of(8)];
            if view.dtype() == Dtype::Bf16 { launches.repack(view, padded, padded, powers) } else { Ok(view) }
        };
        let (q, k, v) =
            (copy(attention.q, "q_powers")?, copy(attention.k, "k_powers")?, copy(attention.v, "v_powers")?);
        // The sizes stay those of the step: only the rows of the copies lie further apart.
        let [q, k, v] = [(q, attention.q), (k, attention.k), (v, attention.v)]
            .map(|(copy, view)| View { shape: view.shape, ..copy });
        let input = if launches.has_scaled() { Dtype::F16 } else { attention.input };
        launches.then(
            "attention/flash_coop.wgsl",
            &Step::Attention(AttentionStep { q, k, v, input, ..attention.clone() }),
            &params,
        )?;
        if launches.has_scaled() {
            launches.then("attention/repair.wgsl", step, &flash::for_repairs(step, target))?;
        }
        Ok(launches.finish())
    }
}
