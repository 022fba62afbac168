//! `flash-coop`: attention on the matrix units, through cooperative matrices.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{flash, head_dim, tiles, time, value_dim};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{
        Kernel,
        repack::Repacker,
        tiling::{Cost, fastest_first, matrix_side, params, with},
    },
    shader::{Launch, Params},
    workload::{AttentionStep, Step, Tensors, View},
};

/// `shaders/attention/flash_coop.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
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

const MEDIUM: Tiling =
    Tiling { parts: 4, part_rows: 16, keys: 32, step: 32, vector: 8, helpers: 0, fold: 1, splits: 1, slices: 1 };

const fn tiling(parts: u32, part_rows: u32, keys: u32, step: u32) -> Tiling {
    Tiling { parts, part_rows, keys, step, ..MEDIUM }
}

/// Each line is for heads of up to its first figure, and above that of the lines before.
#[rustfmt::skip]
const NVIDIA: &[(u32, Tiling, Cost)] = &[
    (48,  tiling(8, 32, 64, 16), Cost::new(1, 4.0, 38.0, 0.0)),
    (48,  tiling(4, 32, 64, 16), Cost::new(1, 3.0, 25.0, 0.0)),
    (48,  tiling(4, 16, 64, 64), Cost::new(1, 2.5, 15.0, 0.0)),
    (64,  tiling(8, 32, 32, 16), Cost::new(1, 4.0, 49.0, 0.0)),
    (64,  tiling(4, 32, 16, 16), Cost::new(2, 4.0, 40.0, 12.0)),
    (64,  tiling(4, 16, 16, 16), Cost::new(3, 3.0, 34.0, 7.0)),
    (64,  tiling(4, 16, 64, 64), Cost::new(1, 3.0, 17.6, 0.0)),
    (80,  tiling(8, 32, 32, 16), Cost::new(1, 5.0, 68.0, 0.0)),
    (80,  tiling(4, 32, 64, 16), Cost::new(1, 4.0, 32.0, 0.0)),
    (80,  tiling(8, 16, 16, 16), Cost::new(2, 4.0, 55.0, 22.0)),
    (80,  tiling(4, 16, 32, 32), Cost::new(1, 3.0, 27.0, 0.0)),
    (96,  tiling(8, 32, 32, 16), Cost::new(1, 5.0, 72.0, 0.0)),
    (96,  tiling(4, 32, 16, 16), Cost::new(2, 5.0, 58.0, 22.0)),
    (96,  tiling(4, 16, 32, 32), Cost::new(1, 3.0, 28.0, 0.0)),
    (128, tiling(8, 32, 16, 16), Cost::new(1, 7.0, 79.0, 0.0)),
    (128, tiling(8, 16, 48, 16), Cost::new(1, 4.5, 43.0, 0.0)),
    (128, tiling(4, 16, 32, 32), Cost::new(1, 3.0, 29.0, 0.0)),
    (192, tiling(4, 16, 16, 16), Cost::new(2, 4.0, 58.0, 10.0)),
    (192, tiling(4, 16, 32, 32), Cost::new(1, 4.0, 40.0, 0.0)),
    (576, tiling(8, 16, 16, 16), Cost::new(1, 6.0, 76.0, 0.0)),
    (576, tiling(4, 16, 16, 16), Cost::new(1, 5.0, 66.0, 0.0)),
];

/// How many columns of its outputs a subgroup can hold in its registers, beside queries of `head_dim`.
fn most_columns(head_dim: u32, target: &Target) -> u32 {
    let has_room = head_dim <= 128 || (head_dim <= 256 && target.is_from("NVIDIA") && !target.portable);
    match (target.is_software(), has_room) {
        // Emulated matrices take a time to compile that grows faster than their number.
        (true, true) => 64,
        (true, false) => 16,
        (false, true) => 256,
        (false, false) => 128,
    }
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
        // RDNA 3 keeps each query and key twice, so heads of 192 spill however their columns are sliced.
        let spills = target.is_from("AMD") && head_dim(step) > 128;
        is_small_bf16 || has_many_slices || spills
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let Step::Attention(attention) = step else { return unsupported("computes attention only") };
        let (side, width) = (matrix_side(step, target)?, head_dim(step).max(value_dim(step)));
        let (fold, slices) = (attention.group as u32, value_dim(step).div_ceil(most_columns(head_dim(step), target)));
        // With too few tiles to give each compute unit `each`, workgroups share the keys, but each keeps at least `span`.
        let split = |tiling: Tiling, each: u64, span: u64| {
            let tiles = tiles(step, tiling.parts * tiling.part_rows, fold) * u64::from(slices);
            let splits = (each * u64::from(target.compute_units) / tiles).min(step.depth() / span).clamp(1, 256);
            Tiling { fold, slices, splits: splits as u32, ..tiling }
        };
        let medium = Tiling { part_rows: side, ..MEDIUM };
        let small = Tiling { keys: side, step: side, ..medium };
        let mut tilings = Vec::new();
        if target.is_software() {
            tilings.push(Tiling { keys: if width <= 64 { 2 * side } else { side }, ..split(small, 1, 512) });
        }
        let parts = (attention.q.rows() * attention.group).div_ceil(side.into());
        if parts <= FETCHERS.into() && width <= 128 {
            // This waits on memory, so it takes more workgroups.
            let few = Tiling { parts: parts as u32, helpers: FETCHERS - parts as u32, ..medium };
            tilings.push(match parts {
                1 if split(few, 4, 1024).splits > 1 && split(few, 4, 1024).splits >= split(few, 2, 64).splits => {
                    split(few, 4, 1024)
                }
                1 | 2 => split(few, 2, 64),
                _ => split(few, 1, 128),
            });
        }
        if target.is_from("NVIDIA") && side == 16 {
            let limit = NVIDIA.iter().map(|line| line.0).find(|&limit| width <= limit);
            // A browser's checks take registers, which are too few for more outputs than this.
            let fits = |tiling: &Tiling| !target.portable || tiling.part_rows * width.min(128) <= 16 * 128;
            let timed = NVIDIA.iter().filter(|line| Some(line.0) == limit && fits(&line.1)).map(|(_, tiling, cost)| {
                let it = split(*tiling, 1, 1024);
                (
                    it,
                    time(step, target, [it.parts * it.part_rows, fold, it.splits], cost)
                        + if it.splits > 1 { 4.0 } else { 0.0 },
                )
            });
            tilings.extend(fastest_first(timed));
        }
        let any = if width <= 128 {
            [Tiling { parts: 8, ..medium }, medium, small]
        } else {
            [medium, small, Tiling { parts: 2, ..small }]
        };
        Ok(params(tilings.into_iter().chain(any.map(|tiling| split(tiling, 1, 1024)))))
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
