//! Attention kernels. All are fused: none holds a seq × seq matrix.

mod flash;
mod flash_coop;
mod naive;
mod split_kv;

use super::Kernel;
use crate::workload::Step;

pub const RANKED: &[&dyn Kernel] = &[&split_kv::SplitKv, &flash_coop::FlashCoop, &flash::Flash, &naive::Naive];

/// The size of a head: the columns of Q, an attention step's first input.
fn head_dim(step: &Step) -> u32 {
    step.inputs().first().map_or(1, |(_, q)| q.cols() as u32)
}
