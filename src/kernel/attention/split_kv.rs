//! `split-kv`: for a few queries, where reading the keys and values is all that counts.

use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table, with_vector},
    workload::{Step, Tensors},
};

/// Queries that one workgroup takes at once.
const MAX_ROWS: u64 = 8;

/// Up to this many queries of a head, it beats the kernels that tile the queries.
const FEW_QUERIES: u64 = 4;

/// Its scratch grows with queries × keys, which is what a fused kernel must not hold.
const MAX_QUERIES: u64 = 64;

pub struct SplitKv;

impl Kernel for SplitKv {
    fn name(&self) -> &str {
        "split-kv"
    }

    fn suits(&self, step: &Step) -> bool {
        step.output().1.rows() <= FEW_QUERIES
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let attention = match step {
            Step::Attention(attention) if attention.q.rows() <= MAX_QUERIES => attention,
            _ => {
                return Err(Error::Unsupported(format!(
                    "is for decoding, and needs at most {MAX_QUERIES} queries a head"
                )));
            }
        };
        let rows = (attention.group * attention.q.rows()).min(MAX_ROWS) as u32;
        let tilings = if target.is_software() {
            vec![[rows.min(2), 64, 2]]
        } else {
            vec![[rows, 256, 8], [rows, 128, 8], [rows.min(4), 64, 4]]
        };
        Ok(table(["rows", "keys", "unroll"], tilings))
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        0.005
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth() / 8
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("attention/split_kv.wgsl", step, &with_vector(params, step), target, tensors)
    }
}
