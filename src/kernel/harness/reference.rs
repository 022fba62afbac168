//! The simple kernels that every other is compared with.

use crate::{
    Result,
    device::{Backend, Target},
    kernel::{Kernel, as_gemm, planner::Planner},
    shader::{Launch, Params, Task, hip, wgsl},
    workload::{Step, Tensors},
};

/// The reference is slow by design. This is a low guess at its share of the f32 FMA rate.
pub const REFERENCE_EFFICIENCY: f64 = 0.005;

/// Computes `step` with the reference kernel of its operation.
pub fn reference(step: &Step, target: &Target, tensors: &mut Tensors, flops_per_launch: f64) -> Result<Vec<Launch>> {
    Planner { kernel: &Reference, params: &Params::new(), target, flops_per_launch }.lower(step, tensors).map_err(
        |error| match error {
            crate::Error::Unsupported(why) => crate::Error::Unsupported(format!("the reference {why}")),
            other => other,
        },
    )
}

struct Reference;

impl Kernel for Reference {
    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(vec![Params::new()])
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        4 * step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        match (target.backend, step.name()) {
            (Backend::Wgpu, op) => wgsl::lower(&format!("check/{op}.wgsl"), step, params, target, tensors),
            (Backend::Cpu, _) => Ok(vec![Launch::Host(Task::Reference(as_gemm(step)?.clone()))]),
            (_, op) => Ok(hip::lower(&format!("check/{op}"), step, params, target, tensors)?
                .into_iter()
                .map(Launch::Hip)
                .collect()),
        }
    }
}
