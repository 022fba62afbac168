//! `flash-coop`: attention on the matrix units, through cooperative matrices.

use serde::Serialize;

use super::{head_dim, tiles};
use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel, Launch, Params,
        lang::wgsl,
        tiling::{fastest_first, matrix_side, params, with},
        unsupported,
    },
    workload::{Step, Tensors},
};

/// `shaders/attention/flash_coop.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    parts: u32,
    part_rows: u32,
    keys: u32,
    step: u32,
    vector: u32,
}

const MEDIUM: Tiling = Tiling { parts: 4, part_rows: 16, keys: 32, step: 32, vector: 8 };

/// Each comes with its rough speed in TFLOPS on an H100 that it fills.
const NVIDIA: &[(Tiling, f64)] = &[
    (Tiling { parts: 8, part_rows: 32, keys: 16, step: 16, ..MEDIUM }, 200.0),
    (Tiling { parts: 8, keys: 48, step: 16, ..MEDIUM }, 190.0),
    (MEDIUM, 130.0),
];

pub struct FlashCoop;

impl Kernel for FlashCoop {
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let side = matrix_side(step, target)?;
        let mut tilings = Vec::new();
        if target.is_from("NVIDIA") && side == 16 && head_dim(step) <= 128 {
            // Under a causal mask, a tall tile wastes more along the diagonal than it gains.
            let causal = matches!(step, Step::Attention(attention) if attention.diagonal.is_some());
            tilings = fastest_first(&NVIDIA[usize::from(causal)..], target, |it| tiles(step, it.parts * it.part_rows));
        }
        let medium = Tiling { part_rows: side, ..MEDIUM };
        let small = Tiling { keys: side, step: side, ..medium };
        match head_dim(step) {
            _ if target.is_software() => tilings.push(Tiling { keys: 2 * side, ..small }),
            ..=128 => tilings.extend([Tiling { parts: 8, ..medium }, medium, small]),
            _ => tilings.extend([medium, small, Tiling { parts: 2, ..small }]),
        }
        Ok(params(tilings))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let (rows, lanes) = (params["part_rows"], target.subgroup.map_or(0, |(min, _)| min));
        if lanes < rows {
            let why = format!("needs subgroups of at least {rows}, a lane for each row; the adapter's may be {lanes}");
            return unsupported(&why);
        }
        let params = with(params, "side", matrix_side(step, target)?);
        wgsl::lower("attention/flash_coop.wgsl", step, &params, target, tensors)
    }
}
