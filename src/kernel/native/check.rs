//! The harness's own kernels where there is no WGSL. [`crate::kernel::check`] says what each does.

use super::{as_gemm, source, unsupported};
use crate::{
    Result,
    device::{Runtime, Target},
    kernel::{HipLaunch, Launch, Params, Task, check::Expected},
    workload::{Fill, Step, TensorId, Tensors, View},
};

const THREADS: u32 = 256;

/// Enough blocks to fill any device. Each strides over the tensor.
const FILL_BLOCKS: u64 = 4096;

/// The threads of both reference kernels.
const REFERENCE_THREADS: u32 = 64;

fn standalone(name: &str, pointers: Vec<(TensorId, u64)>, words: Vec<u64>, blocks: u64) -> Result<Launch> {
    let (program, grid) = (source::program(name, THREADS, "")?, [blocks as u32, 1, 1]);
    Ok(Launch::Hip(HipLaunch { program, pointers, words, grid, threads: THREADS }))
}

pub fn fill(tensors: &Tensors, id: TensorId, copies: u64, fill: Fill, key: u32, target: &Target) -> Result<Launch> {
    if target.runtime == Runtime::Cpu {
        return Ok(Launch::Host(Task::Fill { tensor: id, copies, fill, key }));
    }
    let (tensor, (kind, range)) = (&tensors[id], crate::kernel::check::fill_arguments(fill));
    let pitch = tensor.pitch() / tensor.dtype.bytes();
    let what = [kind.into(), source::format_number(tensor.dtype), key.into(), range.to_bits().into()];
    let words = [&what[..], &[tensor.rows(), tensor.cols(), tensor.ld, pitch, copies]].concat();
    standalone("check/fill", vec![(id, 0)], words, (pitch * copies).div_ceil(THREADS.into()).min(FILL_BLOCKS))
}

pub fn sentinel(sink: TensorId, groups: u32, words: &[u32], target: &Target) -> Result<Launch> {
    if target.runtime == Runtime::Cpu {
        return Ok(Launch::Host(Task::Sentinel { groups }));
    }
    standalone("probe/sentinel", vec![(sink, 0)], words.iter().map(|&word| word.into()).collect(), groups.into())
}

/// Keeps a stream busy for as many cycles as its first word says.
#[cfg(any(feature = "hip", feature = "cuda"))]
pub fn hold() -> Result<std::sync::Arc<crate::kernel::Program>> {
    source::program("probe/hold", 1, "")
}

pub fn reference(step: &Step, target: &Target) -> Result<Launch> {
    let grid = match step.name() {
        _ if target.runtime == Runtime::Cpu => return Ok(Launch::Host(Task::Reference(as_gemm(step)?.clone()))),
        "gemm" => source::tiles(step, 32, 32),
        "attention" => source::queries(step, 1),
        other => return unsupported(&format!("cannot check {other} on this back end")),
    };
    source::for_step(&format!("check/{}", step.name()), step, &Params::new(), REFERENCE_THREADS, grid).map(Launch::Hip)
}

/// The view of `expected` is dense f32.
pub fn compare(got: View, expected: Option<&Expected>, summary: TensorId, target: &Target) -> Result<Launch> {
    if target.runtime == Runtime::Cpu {
        return Ok(Launch::Host(Task::Compare { got, expected: expected.copied(), summary }));
    }
    let [batch, heads, rows, cols] = got.shape;
    let lines = batch * heads * rows;
    let how = expected.map_or([0; 3], |e| [e.bound.to_bits().into(), e.scale.to_bits().into(), e.by_row.into()]);
    let words = [&[source::format_number(got.dtype), lines, heads, rows, cols][..], &got.strides, &how].concat();
    let pointers = [source::pointer(&got), (summary, 0)].into_iter().chain(expected.map(|e| source::pointer(&e.view)));
    standalone("check/compare", pointers.collect(), words, (lines * cols.div_ceil(32)).div_ceil(THREADS.into()))
}
