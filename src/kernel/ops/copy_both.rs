//! The copies of a layer's keys and values to its cache in one launch, for a layer that has no RoPE.

use crate::{
    Result,
    device::Target,
    error::unsupported,
    kernel::Lowered,
    shader::{Params, wgsl},
    workload::{Function, RopeStep, Step, Tensors},
};

const THREADS: u32 = 128;

/// `step` as a RoPE that turns nothing, if it only copies.
pub fn as_copy(step: &Step) -> Option<RopeStep> {
    match step {
        Step::Rope(it) if *it == RopeStep { position: it.position, ..RopeStep::copy(it.x, it.y) } => Some(it.clone()),
        Step::Pointwise(it) if it.function == Function::Copy => Some(RopeStep::copy(it.x, it.y)),
        _ => None,
    }
}

fn parts(steps: &[&Step]) -> Option<[RopeStep; 2]> {
    let (k, v) = (as_copy(steps[0])?, as_copy(steps[1])?);
    let are_alike = (k.x.shape, k.y.shape, k.position) == (v.x.shape, v.y.shape, v.position);
    let are_apart = ![v.x.tensor, v.y.tensor].contains(&k.y.tensor) && v.y.tensor != k.x.tensor;
    (are_alike && are_apart).then_some([k, v])
}

pub fn suits(steps: &[&Step], _: &Target) -> bool {
    parts(steps).is_some()
}

pub fn lower(steps: &[&Step], target: &Target, tensors: &mut Tensors) -> Result<Lowered> {
    let Some([k, v]) = parts(steps) else { return unsupported("cannot join these steps") };
    let mut call = wgsl::call(&Step::Rope(k), target)?;
    call.inputs.push(("v", v.x));
    call.outputs.push(("values", v.y));
    let params = Params::from([("threads".to_owned(), THREADS)]);
    let launches = wgsl::lower_call("ops/copy_both.wgsl", &call, &params, target, tensors)?;
    Ok(Lowered::joint("pointwise", params, launches))
}
