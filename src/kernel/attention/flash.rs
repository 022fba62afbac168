//! `flash`: tiled and register-blocked, in standard WGSL.

use super::head_dim;
use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, fastest_first, shader, table},
    workload::{Step, Tensors},
};

const PARAMS: [&str; 6] = ["rows", "keys", "thread_rows", "across", "depth", "v_keys"];

pub struct Flash;

impl Kernel for Flash {
    fn name(&self) -> &str {
        "flash"
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let head_dim = head_dim(step);
        // Invocations that share a row each take up to eight of its columns.
        let across = head_dim.div_ceil(8).next_power_of_two().clamp(4, 32);
        // The last fits WebGPU's default 16 KiB at any head size.
        let modest = [[64, 64, 4, across.min(16), 16, 8], [32, 4 * across.min(16), 4, across.min(16), 8, 4]];
        let rows = match () {
            () if target.is_software() => vec![[32, 2 * across, 4, across, 8, 4]],
            // Eight rows an invocation are a tenth faster on an H100, given enough tiles to fill it.
            () if target.is_from("NVIDIA") && (65..=128).contains(&head_dim) => {
                let [batch, heads, seq, _] = step.output().1.shape;
                let tilings = [([128, 64, 8, 16, 32, 16], 38.0), (modest[0], 35.0), (modest[1], 15.0)];
                fastest_first(&tilings, target, |&[rows, ..]| (batch * heads * seq.div_ceil(rows.into()), rows.into()))
            }
            () => modest.to_vec(),
        };
        Ok(table(PARAMS, rows))
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        0.1
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        4 * step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("attention/flash.wgsl", step, params, target, tensors)
    }
}
