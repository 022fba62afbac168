//! Comparing every element of an output with the reference's.

use serde_json::json;

use super::{THREADS, fill, format_number};
use crate::{
    Result,
    device::{Backend, Target},
    kernel::{
        Launch, Params, Task,
        lang::{Call, Source, hip, wgsl},
    },
    workload::{Constant, Fill, TensorId, Tensors, View},
};

/// What an output is compared with, and how closely. `verify::bounds::Tolerance` explains the fields.
#[derive(Debug, Clone, Copy)]
pub struct Expected {
    /// It is dense f32.
    pub view: View,
    pub bound: f32,
    pub scale: f32,
    pub by_row: bool,
    pub flushed: f32,
}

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
            let blocks = (lines * cols.div_ceil(32)).div_ceil(THREADS.into()) as u32;
            launches.push(Launch::Hip(hip::standalone(
                "check/compare",
                &json!({}),
                (pointers, words),
                [blocks, THREADS],
            )?));
        }
        Backend::Wgpu => {
            let call = Call {
                inputs: [("got", got)].into_iter().chain(expected.map(|it| ("expected", it.view))).collect(),
                output: None,
                constants: vec![
                    ("BATCH", Constant::Size(got.shape[View::BATCH])),
                    ("HEADS", Constant::Size(got.shape[View::HEAD])),
                    ("HAS_EXPECTED", Constant::Flag(expected.is_some())),
                ],
                args: how.to_vec(),
            };
            let source = Source::built_in("check/compare.wgsl", &call.context(&Params::new(), target))?;
            launches.extend(wgsl::launches(&source, &call, target, tensors)?);
        }
    }
    Ok((launches, summary))
}
