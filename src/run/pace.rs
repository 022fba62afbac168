//! How fast a device is expected to be. It sizes submissions and budgets; it is never a figure.

use std::collections::HashMap;

use crate::measure::Protocol;

/// A software adapter gets this much less of its FMA rate than a GPU does, as it emulates gathers
/// and barriers.
const SOFTWARE_EFFICIENCY: f64 = 0.02;

#[derive(Debug, Clone, Default)]
pub struct Pace {
    /// The f32 FMA rate in FLOPs a millisecond, less a software adapter's handicap.
    base: f64,
    /// The best rate seen, by operation and kernel. Small rows fall short of a kernel's real rate.
    seen: HashMap<(String, String), f64>,
}

impl Pace {
    pub fn new(fma_flops_per_ms: f64, software: bool) -> Self {
        Self { base: fma_flops_per_ms * if software { SOFTWARE_EFFICIENCY } else { 1.0 }, seen: HashMap::new() }
    }

    pub fn learn(&mut self, op: &str, kernel: &str, flops: f64, ms: f64) {
        if ms > 0.0 {
            let best = self.seen.entry((op.to_owned(), kernel.to_owned())).or_default();
            *best = best.max(flops / ms);
        }
    }

    /// FLOPs a millisecond, for a kernel that gets at least `efficiency` of the FMA rate.
    pub fn rate(&self, op: &str, kernel: &str, efficiency: f64) -> f64 {
        let seen = self.seen.get(&(op.to_owned(), kernel.to_owned()));
        seen.copied().unwrap_or_default().max(self.base * efficiency)
    }

    /// The most work to put in one launch: half of what a submission may take.
    pub fn flops_per_launch(&self, op: &str, kernel: &str, efficiency: f64) -> f64 {
        self.rate(op, kernel, efficiency) * Protocol::SUBMISSION_MS / 2.0
    }
}
