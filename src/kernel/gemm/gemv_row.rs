//! `gemv-row`: GEMM for one row of A, which stays in registers. It can take the RMSNorm before it into its launch.

use serde::Serialize;

use super::is_quantised;
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::{Dtype, Format},
    kernel::{
        Kernel, Lowered,
        choice::first_supported,
        tiling::{params, vector, with},
    },
    shader::{Call, Launch, Params, wgsl},
    workload::{Constant, GemmStep, NormStep, Step, Tensors, View},
};

const SHADER: &str = "gemm/gemv_row.wgsl";

/// No device has larger workgroups.
const MAX_THREADS: u64 = 1024;
/// Work of more trips is so long that it matters little how it ends.
const MAX_TRIPS: u64 = 32;
/// A larger codebook would leave room for too few workgroups.
const MAX_SHARED_WORDS: usize = 2048;

/// The columns that an invocation has in flight, where there are registers for them.
const COLUMNS: u64 = 4;
/// The invocations of a workgroup, unless one lane has more.
const IN_GROUP: u64 = 256;

/// How many invocations run on a compute unit at once. With runs of at most five bits each needs up to 80 registers, and
/// with others up to 128. Those of q3_k lie in three places, and so count as large.
fn in_unit(format: Format, target: &Target) -> u64 {
    let is_small = format.bytes(256) <= 5 * 32 && format != Format::Q3K;
    if is_small && target.has_many_registers() { 768 } else { 512 }
}

/// `shaders/gemm/gemv_row.wgsl` draws these. With `planes` it multiplies as `shaders/common/plane_products.wgsl` does, and
/// with `codebook` it copies that of the format to workgroup memory.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    columns: u64,
    trips: u64,
    lanes: u64,
    planes: u64,
    codebook: u64,
}

/// Whether the weights' codes are bytes at little cost, and 16 bits of each activation are enough.
fn suits_planes(gemm: &GemmStep) -> bool {
    gemm.b.format.whole_codes().is_some_and(|codes| codes.are_bytes) && gemm.input.bytes() == 2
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
        let Some((_, subgroup)) = target.subgroup_for_sums().filter(|&(least, _)| least >= 4) else {
            return unsupported("needs subgroups");
        };
        let slices = step.depth().div_ceil(32).next_multiple_of(subgroup.into());
        let most = MAX_THREADS.min(target.limits.invocations.min(target.limits.workgroup_size[0]).into());
        if slices > most {
            return unsupported(&format!("holds a row of A in registers, and so needs a K of at most {}", 32 * most));
        }
        let planes = suits_planes(gemm).into();
        let codebook = gemm.b.format.codebook().is_some_and(|it| it.words().len() <= MAX_SHARED_WORDS).into();
        if target.is_software() {
            return Ok(params([Tiling { columns: 2, trips: 2, lanes: 2.min(most / slices), planes, codebook }]));
        }
        let (units, all) = (u64::from(target.compute_units), gemm.c.shape[View::BATCH] * gemm.cols());
        let in_unit = in_unit(gemm.b.format, target);
        let tiling = |lanes: u64| {
            let resident = units * ((in_unit + lanes * slices / 2) / (lanes * slices)).max(1);
            // Dense weights take many registers, and few columns must still go round all the units.
            let has_room = is_quantised(step) && target.has_many_registers();
            let columns = if has_room && 10 * all >= 9 * COLUMNS * lanes * units { COLUMNS } else { 2 };
            let trips = all.div_ceil(resident * lanes * columns).min(MAX_TRIPS);
            // A tile has whole fours of columns.
            Tiling { columns, trips: trips.next_multiple_of(1 + lanes * columns % 4 / 2), lanes, planes, codebook }
        };
        // A single lane needs no workgroup memory for A.
        Ok(params([tiling((IN_GROUP.min(most) / slices).max(1)), tiling(1)]))
    }

    fn loop_trips(&self, _: &Step) -> u64 {
        0
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        launches(wgsl::call(step, target)?, step, params, target, tensors)
    }

    fn range_of(&self, key: &str) -> std::ops::RangeInclusive<u32> {
        if ["planes", "codebook"].contains(&key) { 0..=1 } else { 1..=1024 }
    }
}

fn launches(
    mut call: Call,
    step: &Step,
    params: &Params,
    target: &Target,
    tensors: &mut Tensors,
) -> Result<Vec<Launch>> {
    call.constants.push(("WALKS_DOWN", Constant::Flag(true)));
    if matches!(step, Step::Gemm(gemm) if gemm.has_whole_codes() || (params["planes"] == 1 && suits_planes(gemm))) {
        call.constants.push(("WHOLE_CODES", Constant::Flag(true)));
    }
    if matches!(step, Step::Gemm(gemm) if params["codebook"] == 1 && gemm.b.format.codebook().is_some()) {
        call.constants.push(("SHARES_CODEBOOK", Constant::Flag(true)));
    }
    let derived = [("vector", vector(step)), ("packed", target.packs(step.precision().input).into())];
    let all = derived.into_iter().fold(params.clone(), |all, (name, value)| with(&all, name, value));
    wgsl::lower_call(SHADER, &call, &all, target, tensors)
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
    let mut call = wgsl::call(&product, target)?;
    call.inputs.push(("weight", norm.weight));
    call.outputs.push(("normed", norm.y));
    call.constants.push(("EPS", Constant::Real(norm.eps)));
    first_supported(GemvRow.candidates(&product, target)?.into_iter().map(|params| {
        let launches = launches(call.clone(), &product, &params, target, tensors)?;
        Ok(Lowered::joint("gemv-row", params, launches))
    }))
}
