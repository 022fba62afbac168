//! `flash`: tiled and register-blocked attention in standard WGSL.

use serde::Serialize;

use super::{time, value_dim};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel,
        tiling::{Cost, fastest_first, params},
    },
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

/// `shaders/attention/flash.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    rows: u32,
    keys: u32,
    thread_rows: u32,
    across: u32,
    depth: u32,
    v_keys: u32,
}

const TALL: Tiling = Tiling { rows: 128, keys: 64, thread_rows: 8, across: 16, depth: 32, v_keys: 16 };

/// The tilings that suit any GPU, the larger first, and the one for a software adapter.
fn plain_tilings(step: &Step) -> [Tiling; 3] {
    let columns = value_dim(step);
    // Invocations that share a row each take up to eight of its columns.
    let across = columns.div_ceil(8).next_power_of_two().clamp(4, 32);
    let medium = Tiling { rows: 64, keys: 64, thread_rows: 4, across: across.min(16), depth: 16, v_keys: 8 };
    // This one fits WebGPU's default 16 KiB at any head size.
    let small = Tiling { rows: 32, keys: 4 * medium.across, depth: 8, v_keys: 4, ..medium };
    let wide = Tiling { rows: 32, keys: 64, across, depth: 16, v_keys: 2, ..small };
    let software = Tiling { keys: 2 * across, across, v_keys: if columns > 256 { 2 } else { 4 }, ..small };
    if columns > 256 { [wide, Tiling { depth: 8, ..wide }, software] } else { [medium, small, software] }
}

/// The parameters with which it computes again what `flash-coop` could not fit into f16. Nearly every workgroup ends at once.
pub(super) fn for_repairs(step: &Step, target: &Target) -> Params {
    params([plain_tilings(step)[if target.is_software() { 2 } else { 1 }]]).swap_remove(0)
}

pub struct Flash;

impl Kernel for Flash {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let [medium, small, software] = plain_tilings(step);
        Ok(match () {
            () if target.is_software() => params([software]),
            // Eight rows an invocation are a tenth faster on an H100, given enough tiles to fill it.
            () if target.is_from("NVIDIA") && (65..=128).contains(&value_dim(step)) => {
                let costs = [(TALL, 233.0), (medium, 126.0), (small, 147.0)]
                    .map(|(it, each)| (it, Cost::new(1, 0.0, each, 0.0)));
                params(fastest_first(costs.map(|(it, cost)| (it, time(step, target, [it.rows, 1, 1], &cost)))))
            }
            () => params([medium, small]),
        })
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        4 * step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("attention/flash.wgsl", step, params, target, tensors)
    }
}
