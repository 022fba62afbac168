//! `gemv`: GEMM for a few rows of A, where reading B is all that counts.

use serde::Serialize;

use super::is_quantised;
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{
        Kernel,
        tiling::{matrix_side, params, vector, with},
    },
    shader::{Launch, Params},
    workload::{Step, Tensors},
};

/// Past this many rows the arithmetic outweighs the reading, and a tiled kernel does better.
const MAX_ROWS: u64 = 8;
/// The same where B is transposed and dense, and so needs no work but the products.
const MAX_ROWS_OF_DOTS: u64 = 16;
/// The same where the other kernel has matrix units.
const MAX_ROWS_BESIDE_MATRICES: u64 = 4;

/// The same for quantised weights where registers are few. Mesa's compilers for an M1 and an Adreno spill on two rows at
/// a time, so each row decodes the weights again.
const MAX_ROWS_ONE_BY_ONE: u64 = 4;

/// The three shaders `shaders/gemm/gemv_*.wgsl` draw these.
#[derive(Serialize)]
struct Tiling {
    rows: u32,
    lanes: u32,
    slices: u32,
    unroll: u32,
    quads: u32,
}

pub struct Gemv;

impl Kernel for Gemv {
    fn suits(&self, step: &Step) -> bool {
        let is_dots = matches!(step, Step::Gemm(gemm) if gemm.trans_b && !is_quantised(step));
        let is_grouped = matches!(step, Step::Gemm(gemm) if super::grouped::suits(gemm));
        !is_grouped && step.output().1.rows() <= if is_dots { MAX_ROWS_OF_DOTS } else { MAX_ROWS }
    }

    fn gives_way(&self, step: &Step, target: &Target) -> bool {
        // Dense bf16 would have to be copied first.
        let is_direct = step.precision().input == Dtype::F16 || is_quantised(step);
        let rows = if target.is_software() { MAX_ROWS } else { MAX_ROWS_BESIDE_MATRICES };
        let is_one_by_one = is_quantised(step) && !target.has_many_registers() && !target.is_software();
        (step.output().1.rows() > rows && is_direct && matrix_side(step, target).is_ok())
            || (is_one_by_one && step.output().1.rows() > MAX_ROWS_ONE_BY_ONE)
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let gemm = match step {
            Step::Gemm(gemm) if gemm.acc == Dtype::F32 => gemm,
            _ => return unsupported("needs an f32 accumulator"),
        };
        let (rows, vector) = (gemm.c.rows().min(MAX_ROWS) as u32, u64::from(vector(step)));
        if target.is_software() {
            let unroll = if gemm.trans_b { 1 } else { 4 };
            return Ok(params([Tiling { rows: rows.min(2), lanes: 4, slices: 8, unroll, quads: 1 }]));
        }
        if is_quantised(step) {
            // Each invocation takes whole runs of 32 weights, in as few trips as leave few of them idle in the last.
            let runs = step.depth().div_ceil(32);
            let slices = runs.div_ceil(runs.div_ceil(if rows > 4 { 64 } else { 192 })).next_multiple_of(32) as u32;
            // Weights of a whole byte wait on memory more than on decoding, so more of them should be in flight.
            let quads =
                if rows == 1 && gemm.b.format.bytes(256) >= 256 && gemm.cols() >= 8192 && target.has_many_registers() {
                    2
                } else {
                    1
                };
            // With fewer rows at a time it decodes the weights again, but needs fewer registers.
            let most = if target.has_many_registers() { rows } else { 1 };
            let fewer = std::iter::successors(Some(most), |&rows| (rows > 1).then_some(rows.div_ceil(2)));
            return Ok(params(fewer.map(|rows| Tiling {
                rows,
                lanes: (64 / slices).max(1),
                slices,
                unroll: 1,
                quads,
            })));
        }
        if gemm.trans_b {
            let slices =
                step.depth().div_ceil(4 * vector).next_power_of_two().clamp(16, if rows > 4 { 64 } else { 128 }) as u32;
            let usual = Tiling {
                rows,
                lanes: 128 / slices,
                slices,
                unroll: if (3..=4).contains(&rows) { 1 } else { 2 },
                quads: 1,
            };
            // With more rows, an invocation takes more columns, so that it uses each element of A more often.
            let tall = Tiling {
                rows: gemm.c.rows().min(MAX_ROWS_OF_DOTS) as u32,
                lanes: 64 / slices.min(64),
                unroll: 1,
                quads: 2,
                ..usual
            };
            let is_tall = gemm.c.rows() > MAX_ROWS && target.has_many_registers();
            // If the tall one spills, matrix units are quicker than reading B twice.
            let is_last = is_tall && matrix_side(step, target).is_ok();
            return Ok(params(is_tall.then_some(tall).into_iter().chain((!is_last).then_some(usual))));
        }
        // Wide tiles read longer runs of memory, but there must be enough of them to go round.
        let tiles = |lanes: u64| gemm.c.shape[0] * gemm.cols().div_ceil(lanes * vector);
        let fills = |&lanes: &u64| tiles(lanes) >= u64::from(target.compute_units) * 9 / 10;
        let narrowest = if tiles(4) < u64::from(target.compute_units) / 2 { 2 } else { 4 };
        let lanes = [32, 16, 8].into_iter().find(fills).unwrap_or(narrowest) as u32;
        let unroll = if rows > 4 { 4 } else { 8 };
        Ok(params([512, 256, 128].map(|it| Tiling { rows, lanes, slices: (it / lanes).min(128), unroll, quads: 1 })))
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let path = match step {
            _ if is_quantised(step) => "gemm/gemv_quantised.wgsl",
            Step::Gemm(gemm) if gemm.trans_b => "gemm/gemv_along_k.wgsl",
            _ => "gemm/gemv_along_n.wgsl",
        };
        super::lower_on_codes(path, step, &with(params, "vector", vector(step)), target, tensors)
    }
}
