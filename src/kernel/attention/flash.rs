//! `flash`: tiled and register-blocked attention in standard WGSL.

use serde::Serialize;

use super::{head_dim, tiles};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel, Launch, Params,
        lang::wgsl,
        tiling::{fastest_first, params},
    },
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

pub struct Flash;

impl Kernel for Flash {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let head_dim = head_dim(step);
        // Invocations that share a row each take up to eight of its columns.
        let across = head_dim.div_ceil(8).next_power_of_two().clamp(4, 32);
        let medium = Tiling { rows: 64, keys: 64, thread_rows: 4, across: across.min(16), depth: 16, v_keys: 8 };
        // This one fits WebGPU's default 16 KiB at any head size.
        let small = Tiling { rows: 32, keys: 4 * medium.across, depth: 8, v_keys: 4, ..medium };
        Ok(match () {
            () if target.is_software() => params([Tiling { keys: 2 * across, across, ..small }]),
            // Eight rows an invocation are a tenth faster on an H100, given enough tiles to fill it.
            () if target.is_from("NVIDIA") && (65..=128).contains(&head_dim) => {
                params(fastest_first(&[(TALL, 38.0), (medium, 35.0), (small, 15.0)], target, |it| tiles(step, it.rows)))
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
