//! `split-kv`: attention for a few queries, where reading the keys and values is all that counts.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{head_dim, value_dim};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{
        Kernel,
        tiling::{matrix_side, params, vector, with},
    },
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

/// One workgroup takes at most this many queries at once.
const MAX_ROWS: u64 = 8;

/// Up to this many queries of a head, it beats the kernels that tile the queries.
const FEW_QUERIES: u64 = 4;
/// With this many keys it beats `flash`, which cannot split them, on more queries too.
const MANY_KEYS: u64 = 512;
const SOME_QUERIES: u64 = 24;

/// Its scratch grows with queries × keys, which is what a fused kernel must not hold.
const MAX_QUERIES: u64 = 64;

/// An invocation can hold this many loads of keys or of values, each in four registers.
const MAX_EARLY_PIECES: u32 = 16;

/// `shaders/attention/split_kv.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    rows: u32,
    keys: u32,
    unroll: u32,
    early: u32,
}

pub struct SplitKv;

impl Kernel for SplitKv {
    fn suits(&self, step: &Step) -> bool {
        let queries = step.output().1.rows();
        queries <= FEW_QUERIES || (queries <= SOME_QUERIES && step.depth() >= MANY_KEYS)
    }

    fn gives_way(&self, step: &Step, target: &Target) -> bool {
        let Step::Attention(attention) = step else { return false };
        // The queries of a group of heads make rows enough for the matrix units, if the keys need several workgroups anyway.
        let fills_matrices = attention.group * attention.q.rows() >= 4 && step.depth() >= MANY_KEYS;
        let is_direct = attention.input == Dtype::F16
            && (head_dim(step).max(value_dim(step)) <= 128 || attention.q.rows() > FEW_QUERIES);
        let has_lanes = |side| target.subgroup.is_some_and(|(lanes, _)| lanes >= side);
        fills_matrices && is_direct && !target.is_software() && matrix_side(step, target).is_ok_and(has_lanes)
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let attention = match step {
            Step::Attention(attention) if attention.q.rows() <= MAX_QUERIES => attention,
            _ => return unsupported(&format!("is for decoding, and needs at most {MAX_QUERIES} queries a head")),
        };
        let rows = (attention.group * attention.q.rows()).min(MAX_ROWS) as u32;
        // There is an invocation for each key, and there must be one for each four columns of the output.
        let least_keys = value_dim(step).div_ceil(4).next_multiple_of(64);
        if target.is_software() {
            return Ok(params([Tiling { rows: rows.min(2), keys: least_keys, unroll: 2, early: 0 }]));
        }
        // A single query gains from smaller workgroups, until they leave too many parts to merge.
        let keys = if step.depth() <= if rows == 1 { 1024 } else { 128 } { least_keys.max(128) } else { 256 };
        // Heads that share a workgroup read their keys once, but where units would stand idle, more workgroups end sooner.
        let ([batch, kv_heads, ..], lines) = (attention.k.shape, attention.group * attention.q.rows());
        let workgroups =
            |rows: u32| batch * kv_heads * lines.div_ceil(rows.into()) * step.depth().div_ceil(keys.into());
        let fewer = std::iter::successors(Some(rows), |&rows| (rows > 1).then_some(rows.div_ceil(2)));
        let rows =
            fewer.take_while(|&it| it == rows || workgroups(it) <= target.compute_units.into()).last().unwrap_or(1);
        let has_registers = target.has_many_registers() && rows <= 4;
        let pieces =
            head_dim(step).max(value_dim(step)).div_ceil(if target.packs(attention.input) { 4 } else { vector(step) });
        let early = has_registers && !target.portable && pieces <= MAX_EARLY_PIECES;
        let large = Tiling { rows, keys, unroll: if has_registers { 16 } else { 8 }, early: early.into() };
        let small = Tiling { rows: rows.min(4), keys: least_keys, unroll: 4, early: 0 };
        Ok(params([large, Tiling { keys: least_keys.max(128), ..large }, small, Tiling { rows: 1, ..small }]))
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        if key == "early" { 0..=1 } else { 1..=1024 }
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth() / 8
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("attention/split_kv.wgsl", step, &with(params, "vector", vector(step)), target, tensors)
    }
}
