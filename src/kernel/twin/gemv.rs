//! The twin of `gemv`: GEMM for a few rows of A, whose time is that of reading B.

use serde::Serialize;

use super::{check_supported, lower};
use crate::{
    Result,
    device::Target,
    kernel::{Kernel, as_gemm, tiling::params},
    shader::{Launch, Params},
    workload::{Step, Tensors},
};

/// Past this many rows the arithmetic outweighs the reading, and a tiled kernel does better.
const MAX_ROWS: u64 = 8;

/// `shaders/hip/gemm/gemv.hip` explains these.
#[derive(Serialize)]
struct Tiling {
    rows: u32,
    lanes: u32,
    slices: u32,
}

pub struct Gemv;

impl Kernel for Gemv {
    fn suits(&self, step: &Step) -> bool {
        step.output().1.rows() <= MAX_ROWS
    }

    fn candidates(&self, step: &Step, _: &Target) -> Result<Vec<Params>> {
        check_supported(step)?;
        let gemm = as_gemm(step)?;
        let (rows, lanes) = (gemm.c.rows().min(MAX_ROWS) as u32, if gemm.trans_b { 1 } else { 8 });
        Ok(params([Tiling { rows, lanes, slices: if gemm.trans_b { 128 } else { 32 } }]))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        lower("gemm/gemv", step, params, target, tensors)
    }
}
