//! Attention kernels. All are fused: none holds a seq × seq matrix.

mod flash;
mod flash_coop;
mod naive;
pub mod one_token;
mod split_kv;

pub use self::{flash::Flash, flash_coop::FlashCoop, naive::Naive, split_kv::SplitKv};
use super::tiling::Cost;
use crate::{
    device::Target,
    workload::{Operation, Step},
};

/// The size of a head: the columns of Q, an attention step's first input.
fn head_dim(step: &Step) -> u32 {
    step.inputs().first().map_or(1, |(_, q)| q.cols() as u32)
}

/// The size of a head of V, the third input, and so of the output.
fn value_dim(step: &Step) -> u32 {
    step.inputs().get(2).map_or(1, |(_, v)| v.cols() as u32)
}

/// How many tiles of `rows` queries cover the output, if `fold` heads share each tile.
fn tiles(step: &Step, rows: u32, fold: u32) -> u64 {
    let [batch, heads, seq, _] = step.output().1.shape;
    batch * heads / u64::from(fold) * (seq * u64::from(fold)).div_ceil(rows.into())
}

/// The time that those tiles take, if `splits` workgroups share the keys of each.
fn time(step: &Step, target: &Target, [rows, fold, splits]: [u32; 3], cost: &Cost) -> f64 {
    let Step::Attention(attention) = step else { return 0.0 };
    // Under a mask a tile walks the keys of its last query. Tiles differ then, and the longest may decide.
    let positions = u64::from(rows.div_ceil(fold));
    let longest = attention.depth().min(attention.window.map_or(u64::MAX, |window| window + positions));
    let usual = longest.min((attention.pairs() / attention.q.rows() as f64) as u64 + positions / 2);
    let [longest, usual] = [longest, usual].map(|keys| keys.div_ceil(splits.into()));
    cost.time(tiles(step, rows, fold) * u64::from(splits), usual, target).max(cost.time(1, longest, target))
}
