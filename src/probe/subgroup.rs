//! The subgroup size that a shader really gets.

use serde_json::Map;

use crate::{
    Result, Stop,
    backend::{Checks, Connection, Job},
    device::{Backend, Observation, Target},
    kernel::synthetic::Builder,
    workload::Tensors,
};

/// A driver may choose the size by the workgroup's. RADV keeps waves of 64 for a shader with subgroup
/// operations whenever they divide its workgroup, so only 96 shows what other shaders get.
const WORKGROUPS: [u32; 4] = [64, 96, 128, 256];

/// Observes nothing where WGSL has no subgroups, or where shaders do not run.
pub async fn observe(connection: &Connection, target: &Target, stop: &Stop) -> Result<Vec<Observation>> {
    let mut seen = Vec::new();
    let Some((_, largest)) = target.subgroup.filter(|_| target.backend == Backend::Wgpu) else { return Ok(seen) };
    let mut job = Job::new(connection, Tensors::default(), Checks::None, stop.clone());
    for workgroup in WORKGROUPS.into_iter().filter(|&size| size <= target.limits.invocations) {
        let (launch, results) =
            Builder { target, tensors: &mut job.tensors, flops_per_ms: 0.0, key: 0 }.subgroup_sizes(workgroup)?;
        job.run_once(&[launch]).await?;
        let all: Vec<u32> = bytemuck::pod_collect_to_vec(&job.read(results, 0..16 * u64::from(workgroup)).await?);
        let ran = all.chunks(4).zip(1..).all(|(own, number)| own[3] == number);
        let most = |way: usize| all.chunks(4).map(|own| own[way]).max().unwrap_or(0);
        // A workgroup smaller than its subgroup leaves lanes empty, which says nothing of the size.
        if ran && most(0).min(largest) <= workgroup {
            seen.push(Observation { workgroup, builtin: most(0), ballot: most(1), sum: most(2), unknown: Map::new() });
        }
    }
    Ok(seen)
}
