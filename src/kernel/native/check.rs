//! The harness's own kernels where there is no WGSL. [`crate::kernel::check`] says what each does.

use serde_json::json;

use super::{as_gemm, hip, unsupported};
use crate::{
    Result,
    device::{Runtime, Target},
    kernel::{
        Expected, Launch, Params, Task,
        check_data::{fill_arguments, format_number},
    },
    workload::{Fill, Step, TensorId, Tensors, View},
};

const THREADS: u32 = 256;

/// Enough blocks to fill any device. Each strides over the tensor.
const FILL_BLOCKS: u64 = 4096;

fn standalone(name: &str, pointers: Vec<Option<(TensorId, u64)>>, words: Vec<u64>, blocks: u64) -> Result<Launch> {
    hip::standalone(name, &json!({}), (pointers, words), [blocks as u32, THREADS]).map(Launch::Hip)
}

pub fn fill(tensors: &Tensors, id: TensorId, copies: u64, fill: Fill, key: u32, target: &Target) -> Result<Launch> {
    if target.runtime == Runtime::Cpu {
        return Ok(Launch::Host(Task::Fill { tensor: id, copies, fill, key }));
    }
    let (tensor, (kind, range)) = (&tensors[id], fill_arguments(fill));
    let pitch = tensor.pitch() / tensor.dtype.bytes();
    let what = [kind.into(), format_number(tensor.dtype).into(), key.into(), range.to_bits().into()];
    let words = [&what[..], &[tensor.rows(), tensor.cols(), tensor.ld, pitch, copies]].concat();
    standalone("check/fill", vec![Some((id, 0))], words, (pitch * copies).div_ceil(THREADS.into()).min(FILL_BLOCKS))
}

pub fn sentinel(sink: TensorId, groups: u32, words: &[u32], target: &Target) -> Result<Launch> {
    if target.runtime == Runtime::Cpu {
        return Ok(Launch::Host(Task::Sentinel { groups }));
    }
    standalone("probe/sentinel", vec![Some((sink, 0))], words.iter().map(|&word| word.into()).collect(), groups.into())
}

/// Keeps a stream busy for as many cycles as its first word says.
#[cfg(any(feature = "hip", feature = "cuda"))]
pub fn hold() -> Result<crate::kernel::HipLaunch> {
    hip::standalone("probe/hold", &json!({}), Default::default(), [1, 1])
}

pub fn reference(step: &Step, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
    match step.name() {
        _ if target.runtime == Runtime::Cpu => Ok(vec![Launch::Host(Task::Reference(as_gemm(step)?.clone()))]),
        op @ ("gemm" | "attention") => {
            let launches = hip::lower(&format!("check/{op}"), step, &Params::new(), target, tensors)?;
            Ok(launches.into_iter().map(Launch::Hip).collect())
        }
        other => unsupported(&format!("cannot check {other} on this back end")),
    }
}

/// The view of `expected` is dense f32.
pub fn compare(got: View, expected: Option<&Expected>, summary: TensorId, target: &Target) -> Result<Launch> {
    if target.runtime == Runtime::Cpu {
        return Ok(Launch::Host(Task::Compare { got, expected: expected.copied(), summary }));
    }
    let [batch, heads, rows, cols] = got.shape;
    let lines = batch * heads * rows;
    let how = expected.map_or([0; 3], |e| [e.bound.to_bits().into(), e.scale.to_bits().into(), e.by_row.into()]);
    let words = [&[format_number(got.dtype).into(), lines, heads, rows, cols][..], &got.strides, &how].concat();
    let pointers = vec![Some(hip::pointer(&got)), Some((summary, 0)), expected.map(|e| hip::pointer(&e.view))];
    standalone("check/compare", pointers, words, (lines * cols.div_ceil(32)).div_ceil(THREADS.into()))
}
