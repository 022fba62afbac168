//! The harness's own kernels: filling inputs, the reference, the comparison, and the sentinel.

use std::sync::Arc;

use serde_json::json;

use super::{
    Args, Arithmetic, Binding, Dispatch, Expected, Kernel, Launch, Params, Program, Summary,
    check_data::{fill_arguments, format_number},
    choice::lower_with,
    native, shader,
    source::{Call, Source},
};
use crate::{
    Result,
    device::{Runtime, Target},
    workload::{ALIGN_BYTES, Constant, Fill, Step, TensorId, Tensors, View, tensor_key},
};

/// The most that one launch fills: 32,768 workgroups, within every device's grid.
const FILL_BYTES: u64 = 32 << 20;

const FILL_THREADS: u64 = 256;

/// The work of one workgroup of `shaders/probe/sentinel.wgsl`.
pub const SENTINEL_FLOPS_PER_GROUP: f64 = 2.0 * 256.0 * 16.0 * 1024.0;

/// The reference is slow by design; this is a low guess at its share of the f32 FMA rate.
pub const REFERENCE_EFFICIENCY: f64 = 0.005;

/// A launch of a shader that has no header: it writes slot 0 and takes its arguments in slot 1.
fn simple(
    program: &Arc<Program>,
    tensor: TensorId,
    bytes: std::ops::Range<u64>,
    words: Vec<u32>,
    groups: u32,
) -> Launch {
    Launch::Dispatch(Dispatch {
        program: program.clone(),
        entry: "main".to_owned(),
        bindings: vec![Binding { slot: 0, tensor, bytes, written: true }],
        args: Some(Args { slot: 1, words }),
        grid: [groups, 1, 1],
    })
}

/// Fills the first `copies` copies of a tensor, and poisons their padding.
pub fn fill(
    tensors: &Tensors,
    id: TensorId,
    copies: u64,
    fill: Fill,
    seed: u64,
    target: &Target,
) -> Result<Vec<Launch>> {
    let tensor = &tensors[id];
    if target.runtime != Runtime::Wgpu {
        return Ok(vec![native::check::fill(tensors, id, copies, fill, tensor_key(seed, &tensor.name), target)?]);
    }
    let (program, (kind, range)) = (shader::standalone("check/fill.wgsl", &json!({}))?, fill_arguments(fill));
    let format = format_number(tensor.dtype);
    let chunk = FILL_BYTES.min(target.limits.binding_bytes / ALIGN_BYTES * ALIGN_BYTES);
    let (total, pitch) = (tensor.pitch() * copies, tensor.pitch() / tensor.dtype.bytes());
    let launch = |start: u64| {
        let end = total.min(start + chunk);
        let element = start / tensor.dtype.bytes();
        // Several copies are small enough to count in 32 bits; a single one may not be.
        let [first, period, first_row] = if copies > 1 {
            [element % pitch, pitch, 0]
        } else {
            [element % tensor.ld, u32::MAX.into(), element / tensor.ld]
        };
        let words = (end - start) / 4;
        let sizes = [first, period, first_row, tensor.rows(), tensor.cols(), tensor.ld, words];
        let sizes = sizes.map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        let args = [kind, format, tensor_key(seed, &tensor.name), range.to_bits()].into_iter().chain(sizes);
        simple(&program, id, start..end, args.collect(), words.div_ceil(FILL_THREADS) as u32)
    };
    Ok((0..total).step_by(chunk as usize).map(launch).collect())
}

/// A fixed load of `groups` workgroups. It writes nothing to `sink`, but the compiler cannot know.
pub fn sentinel(sink: TensorId, groups: u32, target: &Target) -> Result<Launch> {
    let args = vec![0.999f32.to_bits(), 0.5f32.to_bits()];
    if target.runtime != Runtime::Wgpu {
        return native::check::sentinel(sink, groups, &args, target);
    }
    Ok(simple(&shader::standalone("probe/sentinel.wgsl", &json!({}))?, sink, 0..ALIGN_BYTES, args, groups))
}

/// Computes `step` with the reference kernel of its operation.
pub fn reference(step: &Step, target: &Target, tensors: &mut Tensors, flops_per_launch: f64) -> Result<Vec<Launch>> {
    Ok(lower_with(&Reference, step, &Params::new(), target, tensors, flops_per_launch)?.launches)
}

struct Reference;

impl Kernel for Reference {
    fn name(&self) -> &str {
        "reference"
    }

    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(vec![Params::new()])
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        REFERENCE_EFFICIENCY
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        4 * step.depth()
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        if target.runtime != Runtime::Wgpu {
            return native::check::reference(step, target, tensors);
        }
        shader::lower(&format!("check/{}.wgsl", step.name()), step, params, target, tensors)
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
    if target.runtime != Runtime::Wgpu {
        launches.push(native::check::compare(got, expected, summary, target)?);
        return Ok((launches, summary));
    }
    let call = Call {
        inputs: [("got", got)].into_iter().chain(expected.map(|expected| ("expected", expected.view))).collect(),
        output: None,
        constants: vec![
            ("BATCH", Constant::Size(got.shape[View::BATCH])),
            ("HEADS", Constant::Size(got.shape[View::HEAD])),
            ("HAS_EXPECTED", Constant::Flag(expected.is_some())),
        ],
        args: expected
            .map_or(vec![0; 4], |e| vec![e.bound.to_bits(), e.scale.to_bits(), e.by_row.into(), e.flushed.to_bits()]),
    };
    let source = Source::built_in("check/compare.wgsl", &call.context(&Params::new(), target))?;
    launches.extend(shader::launches(&source, &call, target, tensors)?);
    Ok((launches, summary))
}
