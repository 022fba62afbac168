//! `naive`: attention with an invocation for each query.

use serde::Serialize;

use super::{head_dim, value_dim};
use crate::{
    Result,
    device::Target,
    kernel::{Kernel, tiling::params},
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

#[derive(Serialize)]
struct Tiling {
    threads: u32,
}

pub struct Naive;

impl Kernel for Naive {
    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(params([Tiling { threads: 64 }]))
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        // Each key takes two loops over the head in fours, and llvmpipe also counts the trip that leaves a loop.
        step.depth() * u64::from(2 * head_dim(step).max(value_dim(step)).div_ceil(4) + 3)
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("attention/naive.wgsl", step, params, target, tensors)
    }
}
