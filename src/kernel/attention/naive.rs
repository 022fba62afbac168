//! `naive`: an invocation for each query.

use super::head_dim;
use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table},
    workload::{Step, Tensors},
};

pub struct Naive;

impl Kernel for Naive {
    fn name(&self) -> &str {
        "naive"
    }

    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(table(["threads"], [[64]]))
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        0.005
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        // For each key, two loops over the head in fours, and the trip that leaves each.
        step.depth() * u64::from(2 * head_dim(step).div_ceil(4) + 3)
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("attention/naive.wgsl", step, params, target, tensors)
    }
}
