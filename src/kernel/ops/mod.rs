//! The kernels between the products: norms, activations, RoPE and the like. Each is bound by memory, and is the
//! only kernel for its operation.

pub mod copy_both;
pub mod norm_and_sum;
pub mod rope;

use serde::Serialize;

use super::{Kernel, tiling::params};
use crate::{
    Result,
    device::Target,
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

/// An input of fewer elements cannot keep a large GPU busy.
const FEW_ELEMENTS: u64 = 1 << 19;

/// One workgroup takes longer to read a row of more elements than a second launch takes.
const LONG_ROW: u64 = 1 << 14;

#[derive(Serialize)]
struct Tiling {
    threads: u32,
}

/// Whether it searches so short a row for several values that comparing all with all is quickest.
fn is_short(step: &Step) -> bool {
    matches!(step, Step::Top(top) if top.y.cols() > 1 && top.x.cols() <= 512)
}

/// Runs the shader of `shaders/ops/` that is named as the step's operation is.
pub struct Op;

impl Kernel for Op {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        // A workgroup of a norm or a search takes one row, and should have something for each invocation.
        let useful = match step {
            Step::Norm(norm) => norm.x.cols().div_ceil(if norm.x.elements() < FEW_ELEMENTS { 4 } else { 16 }),
            Step::Top(top) if is_short(step) => top.x.cols() * if top.x.elements() == top.x.cols() { 4 } else { 1 },
            Step::Top(top) => top.x.cols().div_ceil(4),
            Step::StoreBlocks(store) => store.x.elements() / 32 / 16,
            _ => 256,
        };
        // With few rows the time is that of one, which more invocations shorten.
        let most = if step.inputs()[0].1.elements() < FEW_ELEMENTS && !target.is_software() { 1024 } else { 256 };
        let useful = useful.next_power_of_two();
        Ok(params([useful.clamp(32, most) as u32, useful.clamp(32, 256) as u32, 64].map(|threads| Tiling { threads })))
    }

    fn loop_trips(&self, _: &Step) -> u64 {
        0
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let name = match step {
            Step::Top(top) if top.y.cols() == 1 && top.x.cols() > LONG_ROW => "largest",
            _ if is_short(step) => "rank",
            _ => step.name(),
        };
        wgsl::lower(&format!("ops/{name}.wgsl"), step, params, target, tensors)
    }
}
