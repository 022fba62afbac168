//! How fast a device is expected to be. It sizes submissions and budgets; it is never a figure.

use std::collections::HashMap;

use crate::measure::Protocol;

/// A software adapter emulates gathers and barriers, so no kernel gets more of its FMA rate for sure.
const SOFTWARE_EFFICIENCY: f64 = 0.02;

/// Even a slow adapter does this much in a submission, so small work is never split on a guess.
const MIN_LAUNCH_FLOPS: f64 = (1u64 << 28) as f64;

#[derive(Debug, Clone, Default)]
pub struct Speeds {
    pub fma_flops_per_ms: f64,
    max_efficiency: f64,
    /// The best rate seen, by operation and kernel. Small rows fall short of a kernel's real rate.
    seen: HashMap<(String, String), f64>,
}

impl Speeds {
    pub fn new(fma_flops_per_ms: f64, software: bool) -> Self {
        Self {
            fma_flops_per_ms,
            max_efficiency: if software { SOFTWARE_EFFICIENCY } else { 1.0 },
            seen: HashMap::new(),
        }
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
        seen.copied().unwrap_or_default().max(self.fma_flops_per_ms * efficiency.min(self.max_efficiency))
    }

    /// The most work to put in one launch: half of what a submission may take.
    pub fn flops_per_launch(&self, op: &str, kernel: &str, efficiency: f64) -> f64 {
        MIN_LAUNCH_FLOPS.max(self.rate(op, kernel, efficiency) * Protocol::SUBMISSION_MS / 2.0)
    }
}
