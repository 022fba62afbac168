//! `split-kv`: attention for a few queries, where reading the keys and values is all that counts.

use serde::Serialize;

use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel, Launch, Params,
        lang::wgsl,
        tiling::{params, vector, with},
        unsupported,
    },
    workload::{Step, Tensors},
};

/// One workgroup takes at most this many queries at once.
const MAX_ROWS: u64 = 8;

/// Up to this many queries of a head, it beats the kernels that tile the queries.
const FEW_QUERIES: u64 = 4;

/// Its scratch grows with queries × keys, which is what a fused kernel must not hold.
const MAX_QUERIES: u64 = 64;

/// `shaders/attention/split_kv.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    rows: u32,
    keys: u32,
    unroll: u32,
}

pub struct SplitKv;

impl Kernel for SplitKv {
    fn suits(&self, step: &Step) -> bool {
        step.output().1.rows() <= FEW_QUERIES
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let attention = match step {
            Step::Attention(attention) if attention.q.rows() <= MAX_QUERIES => attention,
            _ => return unsupported(&format!("is for decoding, and needs at most {MAX_QUERIES} queries a head")),
        };
        let rows = (attention.group * attention.q.rows()).min(MAX_ROWS) as u32;
        if target.is_software() {
            return Ok(params([Tiling { rows: rows.min(2), keys: 64, unroll: 2 }]));
        }
        let large = Tiling { rows, keys: 256, unroll: 8 };
        Ok(params([large, Tiling { keys: 128, ..large }, Tiling { rows: rows.min(4), keys: 64, unroll: 4 }]))
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth() / 8
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("attention/split_kv.wgsl", step, &with(params, "vector", vector(step)), target, tensors)
    }
}
