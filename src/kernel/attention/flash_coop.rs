//! `flash-coop`: on the matrix units, through cooperative matrices.

use super::head_dim;
use crate::{
    Error, Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, fastest_first, matrix_side, shader, table, with_side},
    workload::{Step, Tensors},
};

const PARAMS: [&str; 5] = ["parts", "part_rows", "keys", "step", "vector"];

/// With their rough speeds in TFLOPS on an H100 that they fill.
const NVIDIA: &[([u32; 5], f64)] =
    &[([8, 32, 16, 16, 8], 200.0), ([8, 16, 48, 16, 8], 190.0), ([4, 16, 32, 32, 8], 130.0)];

pub struct FlashCoop;

impl Kernel for FlashCoop {
    fn name(&self) -> &str {
        "flash-coop"
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let side = matrix_side(step, target)?;
        let mut rows = Vec::new();
        if target.is_from("NVIDIA") && side == 16 && head_dim(step) <= 128 {
            let [batch, heads, seq, _] = step.output().1.shape;
            // Under a causal mask, a tall tile wastes more along the diagonal than it gains.
            let causal = matches!(step, Step::Attention(attention) if attention.diagonal.is_some());
            rows = fastest_first(&NVIDIA[usize::from(causal)..], target, |&[parts, part_rows, ..]| {
                let rows = u64::from(parts * part_rows);
                (batch * heads * seq.div_ceil(rows), rows)
            });
        }
        let others: &[[u32; 5]] = match head_dim(step) {
            _ if target.is_software() => &[[4, side, 2 * side, side, 8]],
            ..=128 => &[[8, side, 32, 32, 8], [4, side, 32, 32, 8], [4, side, side, side, 8]],
            _ => &[[4, side, 32, 32, 8], [4, side, side, side, 8], [2, side, side, side, 8]],
        };
        rows.extend(others);
        Ok(table(PARAMS, rows))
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
