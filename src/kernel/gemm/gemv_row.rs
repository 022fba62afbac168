//! `gemv-row`: GEMM for one row of A, which stays in registers. It can take the RMSNorm before it into its launch.

use serde::Serialize;

use super::is_quantised;
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    kernel::{
        Kernel, Lowered,
        tiling::{params, vector, with},
    },
    shader::{Launch, Params, wgsl},
    workload::{Constant, GemmStep, NormStep, Step, Tensors, View},
};

const SHADER: &str = "gemm/gemv_row.wgsl";

/// An invocation has registers for this many runs of A.
const MAX_RUNS: u64 = 2;

/// `shaders/gemm/gemv_row.wgsl` draws these.
#[derive(Serialize)]
struct Tiling {
    runs: u32,
    columns: u32,
    trips: u32,
    lanes: u32,
}

pub struct GemvRow;

impl Kernel for GemvRow {
    fn suits(&self, step: &Step) -> bool {
        matches!(step, Step::Gemm(gemm) if gemm.c.rows() == 1 && !super::grouped::suits(gemm)) && is_quantised(step)
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        let gemm = match step {
            Step::Gemm(gemm) if gemm.acc == Dtype::F32 && gemm.trans_b && !gemm.trans_a => gemm,
            _ => return unsupported("needs an f32 accumulator, and B alone transposed"),
        };
        let Some((_, subgroup)) = target.subgroup.filter(|&(least, _)| least >= 4) else {
            return unsupported("needs subgroups");
        };
        let slices_for = |runs: u64| step.depth().div_ceil(32 * runs).next_multiple_of(subgroup.into());
        let most = u64::from(target.limits.invocations.min(target.limits.workgroup_size[0]).min(512));
        let Some(runs) = (1..=MAX_RUNS).find(|&runs| slices_for(runs) <= most) else {
            return unsupported(&format!(
                "holds a row of A in registers, and so needs a K of at most {}",
                32 * MAX_RUNS * most
            ));
        };
        if target.is_software() {
            return Ok(params([Tiling {
                runs: runs as u32,
                columns: 2,
                trips: 2,
                lanes: 2.min(most / slices_for(runs)) as u32,
            }]));
        }
        let (slices, columns) = (slices_for(runs), if is_quantised(step) { 4 / runs } else { 2 / runs });
        let lanes = (128 / slices).max(1);
        let invocations = gemm.c.shape[View::BATCH] * gemm.cols() * slices / columns;
        let trips = (invocations / (u64::from(target.compute_units) * 512))
            .clamp(1, 8)
            .next_multiple_of((4 / (lanes * columns)).max(1));
        Ok(params([Tiling { runs: runs as u32, columns: columns as u32, trips: trips as u32, lanes: lanes as u32 }]))
    }

    fn loop_trips(&self, _: &Step) -> u64 {
        0
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        check_columns(params, target)?;
        wgsl::lower(SHADER, step, &with(params, "vector", vector(step)), target, tensors)
    }
}

/// The invocations of a subgroup share out the columns' sums by the bits of their numbers.
fn check_columns(params: &Params, target: &Target) -> Result<()> {
    let (columns, least) = (params["columns"], target.subgroup.map_or(0, |(least, _)| least));
    if columns.is_power_of_two() && columns <= least {
        return Ok(());
    }
    Err(crate::Error::Input(format!("parameter `columns` must be a power of two up to {least}, not {columns}")))
}

fn after_norm<'a>(steps: &[&'a Step]) -> Option<(&'a NormStep, &'a GemmStep)> {
    let [Step::Norm(norm), Step::Gemm(gemm)] = *steps else { return None };
    let is_one_row = gemm.a == norm.y && gemm.a.elements() == gemm.a.cols() && gemm.pick.is_none();
    (is_one_row && norm.bias.is_none() && norm.x.format == norm.y.format).then_some((norm, gemm))
}

pub fn suits_after_norm(steps: &[&Step], target: &Target) -> bool {
    after_norm(steps).is_some() && GemvRow.candidates(steps[1], target).is_ok()
}

pub fn lower_after_norm(steps: &[&Step], target: &Target, tensors: &mut Tensors) -> Result<Lowered> {
    let Some((norm, gemm)) = after_norm(steps) else { return unsupported("cannot join these steps") };
    let product = Step::Gemm(GemmStep { a: norm.x, ..gemm.clone() });
    let (mut call, params) = (wgsl::call(&product, target)?, GemvRow.candidates(&product, target)?.swap_remove(0));
    call.inputs.push(("weight", norm.weight));
    call.outputs.push(("normed", norm.y));
    call.constants.push(("EPS", Constant::Real(norm.eps)));
    let all = with(&with(&params, "vector", vector(&product)), "packed", target.packs(norm.y.dtype()).into());
    Ok(Lowered::joint("gemv-row", params, wgsl::lower_call(SHADER, &call, &all, target, tensors)?))
}
