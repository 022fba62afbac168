//! What it costs when the invocations of a subgroup take different branches.

use serde_json::json;

use super::{
    arithmetic::{CHAINS, THREADS, groups},
    bed::{Bed, OUTPUT, Work, program},
};
use crate::{Result, device::Target, workload::MAX_WAYS};

/// Every sum stays a whole number below 2²⁴, and all branches together within llvmpipe's loop trips.
const TRIPS: u32 = 512;

/// As `shaders/probe/divergence.wgsl` has it.
const STEPS_PER_TRIP: u32 = 4;

pub async fn load(bed: &mut Bed<'_>, ways: u32, target: &Target, flops_per_ms: f64) -> Result<()> {
    let (steps, chains) = (TRIPS * STEPS_PER_TRIP, CHAINS as u32);
    let flops_per_group = f64::from(2 * THREADS * chains * steps);
    // The same grid for any number of ways, so that each fills the device alike.
    let groups = groups(flops_per_ms / 2.0, flops_per_group);
    let results = bed.words("results", u64::from(groups * THREADS));
    let program = program("divergence", &json!({"branches": MAX_WAYS}))?;
    let launch = bed.launch((&program, "main"), &[(OUTPUT, results)], &[TRIPS, ways, 1f32.to_bits()], [groups, 1, 1]);
    bed.work = Work::Launches(bed.timed(&[launch]).await?);
    bed.expected = Box::new(move |index| {
        let (group, thread) = (index / THREADS, index % THREADS);
        let addend = (group + thread % ways) % MAX_WAYS + 1;
        (0..chains).map(|chain| thread + chain + steps * addend).sum()
    });
    (bed.results, bed.flops) = (vec![results], f64::from(groups) * flops_per_group);
    bed.will_poison(&[], target).await
}
