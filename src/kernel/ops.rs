//! The kernels between the products: norms, activations and RoPE. Each is bound by memory, and is the
//! only kernel for its operation.

use serde::Serialize;

use crate::{
    Result,
    device::Target,
    kernel::{Kernel, Launch, Params, lang::wgsl, tiling::params},
    workload::{Step, Tensors},
};

#[derive(Serialize)]
struct Tiling {
    threads: u32,
}

/// Runs the shader of `shaders/ops/` that is named as the step's operation is.
pub struct Op;

impl Kernel for Op {
    fn candidates(&self, step: &Step, _: &Target) -> Result<Vec<Params>> {
        // A norm's workgroup takes one row, and should have something for each invocation.
        let useful =
            if let Step::Norm(norm) = step { norm.x.cols().div_ceil(16).next_power_of_two() } else { u64::MAX };
        Ok(params([useful.clamp(32, 256) as u32, 64].map(|threads| Tiling { threads })))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower(&format!("ops/{}.wgsl", step.name()), step, params, target, tensors)
    }
}
