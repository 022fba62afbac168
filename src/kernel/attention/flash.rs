//! `flash`: tiled and register-blocked attention in standard WGSL.

use serde::Serialize;

use super::{Tile, value_dim};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    kernel::{
        Kernel,
        cost::{SPARE_REGISTERS, Tiling, Trip, Workgroup},
        tiling::params,
    },
    shader::{Launch, Params, wgsl},
    workload::{AttentionStep, Step, Tensors},
};

/// `shaders/attention/flash.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Sizes {
    rows: u32,
    keys: u32,
    thread_rows: u32,
    across: u32,
    depth: u32,
    v_keys: u32,
}

/// These take deep steps, and so wait seldom. They need more registers and workgroup memory than the plain ones.
const DEEP: [Sizes; 4] = {
    let tall = Sizes { rows: 128, keys: 64, thread_rows: 8, across: 16, depth: 32, v_keys: 16 };
    let medium = Sizes { rows: 64, thread_rows: 4, ..tall };
    [tall, medium, Sizes { rows: 32, ..medium }, Sizes { keys: 32, across: 8, ..medium }]
};

impl Sizes {
    fn tile(&self, step: &AttentionStep) -> Tile {
        let Self { rows, keys, thread_rows, across, depth, v_keys } = *self;
        let (head, value) = (step.head_dim() as u32, step.v.cols() as u32);
        let (invocations, terms, columns) =
            (rows / thread_rows * across, head.next_multiple_of(depth), value.next_multiple_of(4 * across));
        // These count the lines of the shader's two arrays, `by_down` and `by_across`.
        let down_lines = keys.max(depth).next_multiple_of(v_keys) * thread_rows / 4;
        let across_lines = (keys * depth / across).max(rows).max(v_keys * columns / across) / 4;
        let quads = down_lines * ((rows / thread_rows) | 1) + across_lines * (across | 1);
        // A compiler keeps two rounds of queries and of fetched values in flight.
        let fetched = |lines: u32| 4 * (lines * depth).div_ceil(4 * invocations);
        let flowing = 2 * (4 * thread_rows + fetched(rows) + fetched(keys));
        let written = terms * (rows + keys) + keys * (columns + rows);
        // Two neighbours share each read of workgroup memory.
        let read = invocations * (terms * (thread_rows + keys / across) + keys * (thread_rows + columns / across)) / 2;
        Tile {
            rows,
            fold: 1,
            keys,
            columns,
            workgroup: Workgroup {
                invocations,
                registers: thread_rows * (columns + keys) / across + flowing + SPARE_REGISTERS,
                shared_bytes: 16 * quads,
            },
            trip: Trip {
                plain_flops: (2 * rows * keys * (terms + columns)).into(),
                shared_bytes: (4 * (written + read)).into(),
                fetched_bytes: (step.input.bytes() as u32 * (head * (rows + keys) + value * keys)).into(),
                waits: (terms / depth + keys / v_keys).into(),
                ..Trip::default()
            },
        }
    }
}

/// The tilings that suit any GPU, the larger first, and the one for a software adapter.
fn plain_tilings(step: &Step) -> [Sizes; 3] {
    let columns = value_dim(step);
    // Invocations that share a row each take up to eight of its columns.
    let across = columns.div_ceil(8).next_power_of_two().clamp(4, 32);
    let medium = Sizes { rows: 64, keys: 64, thread_rows: 4, across: across.min(16), depth: 16, v_keys: 8 };
    // This one fits WebGPU's default 16 KiB at any head size.
    let small = Sizes { rows: 32, keys: 4 * medium.across, depth: 8, v_keys: 4, ..medium };
    let wide = Sizes { rows: 32, keys: 64, across, depth: 16, v_keys: 2, ..small };
    let software = Sizes { keys: 2 * across, across, v_keys: if columns > 256 { 2 } else { 4 }, ..small };
    if columns > 256 { [wide, Sizes { depth: 8, ..wide }, software] } else { [medium, small, software] }
}

/// The parameters with which it computes again what `flash-coop` could not fit into f16. Nearly every workgroup ends at once.
pub(super) fn for_repairs(step: &Step, target: &Target) -> Params {
    params([plain_tilings(step)[if target.is_software() { 2 } else { 1 }]]).swap_remove(0)
}

pub struct Flash;

impl Kernel for Flash {
    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        let Step::Attention(attention) = step else { return unsupported("computes attention only") };
        let [medium, small, software] = plain_tilings(step);
        // More invocations share a row of a wide head in this one, so that each has fewer of its columns.
        let spread = Sizes { rows: 32, across: software.across, v_keys: 4, ..medium };
        let mut listed = if target.is_software() { vec![software] } else { [&[medium, small], &DEEP[..]].concat() };
        listed.extend((spread.across > medium.across && !target.is_software()).then_some(spread));
        Ok(listed.into_iter().map(|sizes| Tiling::new(sizes, sizes.tile(attention).footprint(attention, 1))).collect())
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        4 * step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("attention/flash.wgsl", step, params, target, tensors)
    }
}
