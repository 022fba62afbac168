//! `gemv`: for a few rows of A, where reading B is all that counts.

use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table, with_vector},
    workload::{Dtype, Step, Tensors},
};

/// Past this many rows the arithmetic outweighs the reading, and a tiled kernel does better.
const MAX_ROWS: u64 = 8;

pub struct Gemv;

impl Kernel for Gemv {
    fn name(&self) -> &str {
        "gemv"
    }

    fn suits(&self, step: &Step) -> bool {
        step.output().1.rows() <= MAX_ROWS
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let gemm = match step {
            Step::Gemm(gemm) if gemm.acc == Dtype::F32 => gemm,
            _ => return Err(Error::Unsupported("needs an f32 accumulator".to_owned())),
        };
        let rows = gemm.c.rows().min(MAX_ROWS) as u32;
        let vector = 16 / gemm.a.dtype.bytes();
        let tilings = if target.is_software() {
            vec![[rows.min(2), 4, 8, if gemm.trans_b { 1 } else { 4 }]]
        } else if gemm.trans_b {
            let slices = step.depth().div_ceil(4 * vector).next_power_of_two().clamp(16, 128) as u32;
            vec![[rows, 128 / slices, slices, if rows > 2 { 1 } else { 2 }]]
        } else {
            // Wide tiles read longer runs of memory, but there must be enough of them to go round.
            let tiles = |lanes: u64| gemm.c.shape[0] * gemm.c.cols().div_ceil(lanes * vector);
            let lanes = [32, 16, 8]
                .into_iter()
                .find(|&lanes| tiles(lanes) >= u64::from(target.compute_units) * 9 / 10)
                .unwrap_or(4) as u32;
            [512, 256, 128].map(|threads| [rows, lanes, threads / lanes, if rows > 2 { 4 } else { 8 }]).to_vec()
        };
        Ok(table(["rows", "lanes", "slices", "unroll"], tilings))
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        0.005
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower("gemm/gemv.wgsl", step, &with_vector(params, step), target, tensors)
    }
}
