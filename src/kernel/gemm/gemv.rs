//! `gemv`: GEMM for a few rows of A, where reading B is all that counts.

use serde::Serialize;

use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel, Launch, Params,
        lang::wgsl,
        tiling::{params, vector, with},
        unsupported,
    },
    workload::{Dtype, Step, Tensors},
};

/// Past this many rows the arithmetic outweighs the reading, and a tiled kernel does better.
const MAX_ROWS: u64 = 8;

/// `shaders/gemm/gemv.wgsl` draws these.
#[derive(Serialize)]
struct Tiling {
    rows: u32,
    lanes: u32,
    slices: u32,
    unroll: u32,
}

pub struct Gemv;

impl Kernel for Gemv {
    fn suits(&self, step: &Step) -> bool {
        step.output().1.rows() <= MAX_ROWS
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let gemm = match step {
            Step::Gemm(gemm) if gemm.acc == Dtype::F32 => gemm,
            _ => return unsupported("needs an f32 accumulator"),
        };
        let (rows, vector) = (gemm.c.rows().min(MAX_ROWS) as u32, u64::from(vector(step)));
        if target.is_software() {
            let unroll = if gemm.trans_b { 1 } else { 4 };
            return Ok(params([Tiling { rows: rows.min(2), lanes: 4, slices: 8, unroll }]));
        }
        if gemm.trans_b {
            let slices = step.depth().div_ceil(4 * vector).next_power_of_two().clamp(16, 128) as u32;
            return Ok(params([Tiling { rows, lanes: 128 / slices, slices, unroll: if rows > 2 { 1 } else { 2 } }]));
        }
        // Wide tiles read longer runs of memory, but there must be enough of them to go round.
        let tiles = |lanes: u64| gemm.c.shape[0] * gemm.c.cols().div_ceil(lanes * vector);
        let fills = |&lanes: &u64| tiles(lanes) >= u64::from(target.compute_units) * 9 / 10;
        let (lanes, unroll) = ([32, 16, 8].into_iter().find(fills).unwrap_or(4) as u32, if rows > 2 { 4 } else { 8 });
        Ok(params([512, 256, 128].map(|threads| Tiling { rows, lanes, slices: threads / lanes, unroll })))
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/gemv.wgsl", step, &with(params, "vector", vector(step)), target, tensors)
    }
}
