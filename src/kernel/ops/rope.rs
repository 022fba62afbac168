//! RoPE of the queries and of the keys, and the copy of the values, in one launch of `shaders/ops/rope.wgsl`.

use crate::{
    Result,
    device::Target,
    error::unsupported,
    kernel::Lowered,
    shader::{Call, Params, wgsl},
    workload::{Constant, RopeStep, Step, Tensors, View},
};

const THREADS: u32 = 128;

/// The steps of the queries and of the keys, and where the values come from and go.
pub fn parts<'a>(steps: &[&'a Step]) -> Option<(&'a RopeStep, &'a RopeStep, [View; 2])> {
    let [Step::Rope(q), Step::Rope(k), copy] = *steps else { return None };
    let v = super::copy_both::as_copy(copy).filter(|it| it.position == k.position).map(|it| [it.x, it.y])?;
    let turns_alike = *k == RopeStep { x: k.x, y: k.y, weight: q.weight.and(k.weight), ..q.clone() };
    let same_rows = [View::BATCH, View::ROW, View::COL].iter().all(|&dim| q.x.shape[dim] == k.x.shape[dim]);
    let fits = same_rows && v.map(|it| it.shape) == [k.x.shape, k.y.shape];
    (turns_alike && fits && q.weight.is_some() == k.weight.is_some()).then_some((q, k, v))
}

pub fn suits_together(steps: &[&Step], _: &Target) -> bool {
    parts(steps).is_some()
}

/// What a shader is given for the three steps.
pub fn call(steps: &[&Step], target: &Target) -> Result<Call> {
    let Some((_, k, [v, values])) = parts(steps) else { return unsupported("cannot join these steps") };
    let mut call = wgsl::call(steps[0], target)?;
    call.inputs.extend([("k", k.x), ("v", v)].into_iter().chain(k.weight.map(|weight| ("k_weight", weight))));
    call.outputs.extend([("keys", k.y), ("values", values)]);
    call.constants.push(("KV_HEADS", Constant::Size(k.x.shape[View::HEAD])));
    Ok(call)
}

pub fn lower_together(steps: &[&Step], target: &Target, tensors: &mut Tensors) -> Result<Lowered> {
    let params = Params::from([("threads".to_owned(), THREADS)]);
    let launches = wgsl::lower_call("ops/rope.wgsl", &call(steps, target)?, &params, target, tensors)?;
    Ok(Lowered::joint("rope", params, launches))
}
