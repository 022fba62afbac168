//! Comparing every element of an output with the reference's.

use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::{THREADS, fill, format_number};
use crate::{
    Result,
    device::{Backend, Target},
    shader::{Args, Binding, Dispatch, Expected, Launch, Program, Space, Task, hip, wgsl},
    workload::{Fill, TensorId, Tensors, View},
};

/// An invocation compares up to this many elements of one row.
const ELEMENTS_EACH: u64 = 32;

/// What the comparison found. The fields are those of `Summary` in `shaders/check/compare.wgsl`.
#[derive(Debug, Clone, Copy)]
pub struct Summary {
    pub seen: u64,
    pub wrong: u64,
    pub not_finite: u64,
    pub worst: f32,
}

impl Summary {
    pub const BYTES: u64 = 16;

    pub fn decode(bytes: &[u8]) -> Self {
        let [seen, wrong, not_finite, worst]: [u32; 4] = bytemuck::pod_read_unaligned(bytes);
        Self { seen: seen.into(), wrong: wrong.into(), not_finite: not_finite.into(), worst: f32::from_bits(worst) }
    }
}

/// Compares `got` with `expected`, or with poison if there is none. Returns the launches, and the
/// tensor in which they leave a [`Summary`].
pub fn compare(
    got: View,
    expected: Option<&Expected>,
    target: &Target,
    tensors: &mut Tensors,
) -> Result<(Vec<Launch>, TensorId)> {
    let summary = tensors.scratch("summary", [1, 1, 1, Summary::BYTES / 4]).tensor;
    let mut launches = fill(tensors, summary, 1, Fill::Zero, 0, target)?;
    let how =
        expected.map_or([0; 4], |it| [it.bound.to_bits(), it.scale.to_bits(), it.by_row.into(), it.flushed.to_bits()]);
    match target.backend {
        Backend::Cpu => launches.push(Launch::Host(Task::Compare { got, expected: expected.copied(), summary })),
        Backend::Hip | Backend::Cuda => {
            let [batch, heads, rows, cols] = got.shape;
            let lines = batch * heads * rows;
            let sizes = [format_number(got.format).into(), lines, heads, rows, cols];
            let words = [&sizes[..], &got.strides, &how.map(u64::from)].concat();
            let pointers =
                vec![Some(hip::pointer(&got)), Some((summary, 0)), expected.map(|it| hip::pointer(&it.view))];
            let blocks = (lines * cols.div_ceil(ELEMENTS_EACH)).div_ceil(THREADS.into()) as u32;
            launches.push(Launch::Hip(hip::standalone(
                "check/compare",
                &json!({}),
                (pointers, words),
                [blocks, THREADS],
            )?));
        }
        Backend::Wgpu => launches.push(in_wgsl(got, expected.map(|it| it.view), summary, how)?),
    }
    Ok((launches, summary))
}

/// `how` is the bound, and the three arguments that follow it in the shader.
fn in_wgsl(got: View, expected: Option<View>, summary: TensorId, how: [u32; 4]) -> Result<Launch> {
    /// The shader's workgroup size, and the most workgroups in a row of its grid.
    const GROUP: u64 = 64;
    const GROUPS_ACROSS: u64 = 1024;
    static PROGRAM: LazyLock<Result<Arc<Program>>> =
        LazyLock::new(|| wgsl::standalone("check/compare.wgsl", &json!({})));

    let [batch, heads, rows, cols] = got.shape;
    let (lines, sharers) = (batch * heads * rows, cols.div_ceil(ELEMENTS_EACH));
    let groups = (lines * sharers).div_ceil(GROUP);
    let across = groups.min(GROUPS_ACROSS);
    // A binding cannot be left empty, so `got` stands in for a missing `expected`.
    let views = [got, expected.unwrap_or(got)];
    // A stride too large for a word is one that is never taken.
    let layouts = views.iter().flat_map(|view| view.strides.into_iter().chain([wgsl::offset(view)]));
    let sizes = [format_number(got.format).into(), lines, heads, rows, cols, sharers, across * GROUP];
    let words = layouts.chain(how.map(u64::from)).chain(sizes).chain([expected.is_some().into()]);
    let words = words.map(|word| word as u32).collect();
    let read = views.iter().map(|view| (view.tensor, wgsl::binding_range(view), false));
    let bindings = (0..).zip(read.chain([(summary, 0..Summary::BYTES, true)]));
    let binding = |(slot, (tensor, bytes, written))| Binding { group: 0, slot, tensor, bytes, written };
    Ok(Launch::Dispatch(Dispatch {
        program: PROGRAM.clone()?,
        entry: "main".to_owned(),
        bindings: bindings.map(binding).collect(),
        args: vec![Args { space: Space::Storage { written: false }, ..Args::uniform(3, words) }],
        grid: [across as u32, groups.div_ceil(across) as u32, 1],
    }))
}
