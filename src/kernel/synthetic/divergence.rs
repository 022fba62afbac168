//! What it costs when the invocations of a subgroup take different branches.

use std::sync::Arc;

use serde_json::json;

use super::{
    Builder, Load, OUTPUT, Words,
    arithmetic::{CHAINS, THREADS},
};
use crate::{Result, workload::MAX_WAYS};

/// Every sum stays a whole number below 2²⁴, and all branches together stay within llvmpipe's loop trips.
const TRIPS: u32 = 512;

/// This is the number that `shaders/probe/divergence.wgsl` unrolls.
const STEPS_PER_TRIP: u32 = 4;

impl Builder<'_> {
    pub(super) fn divergence(&mut self, ways: u32) -> Result<Load> {
        let (steps, chains) = (TRIPS * STEPS_PER_TRIP, CHAINS as u32);
        let flops_per_group = f64::from(2 * THREADS * chains * steps);
        // The grid is the same for any number of ways, so that each fills the device alike.
        let groups = self.groups(flops_per_group, 0.5);
        let (results, args) = (self.words("results", u64::from(groups * THREADS)), [TRIPS, ways, 1f32.to_bits()]);
        let launch =
            self.launch("divergence", json!({"branches": MAX_WAYS}), &[(OUTPUT, results)], &args, [groups, THREADS])?;
        let word = Arc::new(move |index: u32| {
            let (group, thread) = (index / THREADS, index % THREADS);
            let addend = (group + thread % ways) % MAX_WAYS + 1;
            (0..chains).map(|chain| thread + chain + steps * addend).sum()
        });
        Ok(Load::computing(launch, f64::from(groups) * flops_per_group, results, Words::Fixed(word)))
    }
}
