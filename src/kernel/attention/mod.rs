//! Attention kernels. All are fused: none holds a seq × seq matrix.

mod flash;
mod flash_coop;
mod naive;
mod split_kv;

pub use self::{flash::Flash, flash_coop::FlashCoop, naive::Naive, split_kv::SplitKv};
use crate::workload::Step;

/// The size of a head: the columns of Q, an attention step's first input.
fn head_dim(step: &Step) -> u32 {
    step.inputs().first().map_or(1, |(_, q)| q.cols() as u32)
}

/// How many tiles of `rows` queries cover the output, and how many queries each holds.
fn tiles(step: &Step, rows: u32) -> (u64, u64) {
    let [batch, heads, seq, _] = step.output().1.shape;
    (batch * heads * seq.div_ceil(rows.into()), rows.into())
}
