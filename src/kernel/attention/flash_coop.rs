//! `flash-coop`: on the matrix units, through cooperative matrices.

use super::head_dim;
use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, matrix_side, shader, table, with_side},
    workload::{Step, Tensors},
};

const PARAMS: [&str; 5] = ["parts", "part_rows", "keys", "step", "vector"];

pub struct FlashCoop;

impl Kernel for FlashCoop {
    fn name(&self) -> &str {
        "flash-coop"
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let side = matrix_side(step, target)?;
        let rows: &[[u32; 5]] = match head_dim(step) {
            _ if target.is_software() => &[[4, side, 2 * side, side, 8]],
            ..=128 => &[[8, side, 32, 32, 8], [4, side, 32, 32, 8], [4, side, side, side, 8]],
            _ => &[[4, side, 32, 32, 8], [4, side, side, side, 8], [2, side, side, side, 8]],
        };
        Ok(table(PARAMS, rows.iter().copied()))
    }

    fn arithmetic(&self, step: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::matrix(step.precision().input))
    }

    fn least_efficiency(&self) -> f64 {
        0.25
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let (rows, lanes) = (params["part_rows"], target.subgroup.map_or(0, |(min, _)| min));
        if lanes < rows {
            let why = format!("needs subgroups of at least {rows}, a lane for each row; the adapter's may be {lanes}");
            return Err(Error::Unsupported(why));
        }
        shader::lower("attention/flash_coop.wgsl", step, &with_side(params, step, target)?, target, tensors)
    }
}
