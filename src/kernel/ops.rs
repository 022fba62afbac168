//! The kernels between the products: norms, activations and RoPE. Each is bound by memory, and
//! has no rival.

use super::{Arithmetic, Kernel, Launch, Params, shader, table};
use crate::{
    Result,
    device::Target,
    workload::{Step, Tensors},
};

pub const NORM: &[&dyn Kernel] = &[&Op("norm")];
pub const POINTWISE: &[&dyn Kernel] = &[&Op("pointwise")];
pub const ROPE: &[&dyn Kernel] = &[&Op("rope")];

struct Op(&'static str);

impl Kernel for Op {
    fn name(&self) -> &str {
        self.0
    }

    fn candidates(&self, step: &Step, _: &Target) -> Result<Vec<Params>> {
        // A norm's workgroup takes one row, and should have something for each invocation.
        let useful =
            if let Step::Norm(norm) = step { norm.x.cols().div_ceil(16).next_power_of_two() } else { u64::MAX };
        Ok(table(["threads"], [[useful.clamp(32, 256) as u32], [64]]))
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        0.001
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower(&format!("ops/{}.wgsl", self.0), step, params, target, tensors)
    }
}
