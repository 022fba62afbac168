//! `one-token`: RoPE, the write to the cache and attention in one launch, for generating from a short cache.

use crate::{
    Result,
    device::Target,
    error::unsupported,
    kernel::{Lowered, ops::rope},
    shader::{Params, wgsl},
    workload::{AttentionStep, Constant, Step, Tensors, View},
};

/// Each query head has one workgroup, which reads all of its keys. Past this many, splitting them is worth more launches.
const MAX_KEYS: u64 = 512;

/// An invocation holds a sixteenth of a key, and as much of the values.
const MAX_HEAD_DIM: u64 = 256;

fn attention<'a>(steps: &[&'a Step], target: &Target) -> Option<&'a AttentionStep> {
    let ((q, k, [_, values]), Step::Attention(it)) = (rope::parts(&steps[..3])?, steps[3]) else { return None };
    let reads_them = [it.q, it.k, it.v] == [q.y, k.y, values] && it.position.is_some() && it.position == q.position;
    let is_plain = it.window.is_none()
        && it.soft_cap.is_none()
        && it.sinks.is_none()
        && it.v.cols() == it.head_dim()
        && it.first_head == 0;
    let is_aligned = it.k.format == it.q.format
        && it.head_dim().is_multiple_of(16)
        && q.half().is_multiple_of(4)
        && !target.packs(it.k.dtype());
    let is_small = (2..=MAX_KEYS).contains(&it.k.rows()) && it.head_dim() <= MAX_HEAD_DIM;
    // Many sequences fill the device anyway, and their heads would read the same keys again.
    let is_few =
        it.group == 1 || it.q.shape[View::BATCH] * it.q.shape[View::HEAD] <= 2 * u64::from(target.compute_units);
    (reads_them && is_plain && is_aligned && is_small && is_few).then_some(it)
}

pub fn suits(steps: &[&Step], target: &Target) -> bool {
    attention(steps, target).is_some()
}

pub fn lower(steps: &[&Step], target: &Target, tensors: &mut Tensors) -> Result<Lowered> {
    let Some(attention) = attention(steps, target) else { return unsupported("cannot join these steps") };
    let mut call = rope::call(&steps[..3], target)?;
    call.outputs.push(("o", attention.o));
    call.constants
        .extend([("GROUP", Constant::Size(attention.group)), ("SCALE", Constant::Real(attention.scale as f32))]);
    let threads = if target.is_software() { 0 } else { target.limits.invocations.min(512) };
    let params = Params::from([("slices".to_owned(), (4 * threads / attention.head_dim() as u32).clamp(4, 32))]);
    let launches = wgsl::lower_call("attention/one_token.wgsl", &call, &params, target, tensors)?;
    Ok(Lowered::joint("one-token", params, launches))
}
