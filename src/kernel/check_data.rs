//! What the harness's own kernels take and give, in every language.

use crate::workload::{Dtype, Fill, View};

/// The kind and the range of `fill`, as the kernels take them.
pub fn fill_arguments(fill: Fill) -> (u32, f32) {
    match fill {
        Fill::Uniform { range } => (0, range),
        Fill::Ternary => (1, 0.0),
        Fill::Poison => (2, 0.0),
        Fill::Zero => (3, 0.0),
    }
}

/// The number by which those kernels know `dtype`.
pub fn format_number(dtype: Dtype) -> u32 {
    match dtype {
        Dtype::F32 | Dtype::Tf32 => 0,
        Dtype::F16 => 1,
        Dtype::Bf16 => 2,
    }
}

/// What `got` is compared with, and how closely.
#[derive(Debug, Clone, Copy)]
pub struct Expected {
    pub view: View,
    pub bound: f32,
    pub scale: f32,
    pub by_row: bool,
    /// In WGSL, the most that a result of zero may stand for.
    pub flushed: f32,
}

/// What the comparison found. The fields are those of `Summary` in `shaders/check/compare.wgsl`.
#[derive(Debug, Clone, Copy)]
pub struct Summary {
    pub seen: u64,
    pub wrong: u64,
    pub not_finite: u64,
    pub worst: f32,
}

impl Summary {
    pub const BYTES: u64 = 16;

    pub fn decode(bytes: &[u8]) -> Self {
        let count = |index: usize| u64::from(Dtype::F32.decode(bytes, index).to_bits());
        Self { seen: count(0), wrong: count(1), not_finite: count(2), worst: Dtype::F32.decode(bytes, 3) }
    }
}
