//! What a tiling takes of a device. A kernel counts these from its shader, and knows no time.

use serde::Serialize;

use crate::{
    device::{Backend, Target},
    shader::Params,
};

/// The registers of a compute unit, on NVIDIA's cards and on AMD's smaller ones.
pub(super) const UNIT_REGISTERS: u32 = 1 << 16;

/// An invocation needs about this many registers for addresses and counters, beside those that hold its data.
/// `scripts/fit_costs.py` prints how the kernels' estimates compare with what a compiler took.
pub const SPARE_REGISTERS: u32 = 30;

/// A browser's run-time checks are allowed this many times the registers, since each clamped index takes one of its own.
const CHECKED: f64 = 1.2;

/// One way to run a step.
#[derive(Debug, Clone)]
pub struct Tiling {
    pub params: Params,
    pub footprint: Footprint,
}

impl Tiling {
    /// `sizes` is a struct of whole numbers, whose fields are named as the parameters are.
    pub fn new(sizes: impl Serialize, footprint: Footprint) -> Self {
        Self { params: crate::kernel::tiling::params([sizes]).swap_remove(0), footprint }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Footprint {
    pub workgroups: u64,
    pub workgroup: Workgroup,
    /// How often a workgroup goes round its main loop: usually, and at most. They differ under a mask.
    pub trips: u64,
    pub most_trips: u64,
    /// What one workgroup does on each trip.
    pub trip: Trip,
    /// How many sums a workgroup hands over at its end.
    pub results: f64,
    /// The least traffic to memory that the step can make.
    pub least_bytes: f64,
    /// The launches before and after the main one, which copy operands or add up partial sums, and all their traffic.
    pub other_launches: u32,
    pub other_bytes: f64,
}

/// What decides how many workgroups fit a compute unit at once.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Workgroup {
    pub invocations: u32,
    /// An estimate for one invocation, as a compiler that is not short of them would allot them.
    pub registers: u32,
    pub shared_bytes: u32,
}

impl Workgroup {
    pub fn fits(&self, target: &Target) -> bool {
        self.shared_bytes <= target.limits.workgroup_bytes && self.invocations <= target.limits.invocations
    }

    /// The registers that it needs beyond those that the device can be counted on to have.
    pub fn lacking_registers(&self, target: &Target) -> u32 {
        let needed =
            f64::from(self.registers) * if target.portable && target.backend == Backend::Wgpu { CHECKED } else { 1.0 };
        let had = target.registers().min(UNIT_REGISTERS / self.invocations);
        if target.is_software() { 0 } else { (needed as u32).saturating_sub(had) }
    }
}

/// Padding counts like real work.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Trip {
    pub matrix_flops: f64,
    /// Any other arithmetic, as the f32 FLOPs that would take as long.
    pub plain_flops: f64,
    /// Quantised weights that it decodes.
    pub decoded: f64,
    /// Elements that it converts from bf16, or gathers from images.
    pub converted: f64,
    /// Scores that go through a softmax.
    pub scores: f64,
    /// What it writes to workgroup memory and reads from there.
    pub shared_bytes: f64,
    /// What it loads from the cache or from memory, and how often it has to wait for that.
    pub fetched_bytes: f64,
    pub waits: f64,
}
