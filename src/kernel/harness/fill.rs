//! Filling a tensor with its inputs, or with poison.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
};

use serde_json::json;

use super::{THREADS, format_number};
use crate::{
    Result,
    device::{Backend, Target},
    shader::{Args, Binding, Dispatch, Launch, Program, Task, hip, wgsl},
    workload::{ALIGN_BYTES, BlockFill, Fill, Tensor, TensorId, Tensors, tensor_key},
};

/// One WGSL launch fills at most this much, which is 32,768 workgroups and so within every device's grid.
const FILL_BYTES: u64 = 32 << 20;

/// This many HIP blocks fill any device. Each strides over the tensor.
const FILL_BLOCKS: u64 = 4096;

/// Fills the first `copies` copies of a tensor, and poisons their padding.
pub fn fill(
    tensors: &Tensors,
    id: TensorId,
    copies: u64,
    fill: Fill,
    seed: u64,
    target: &Target,
) -> Result<Vec<Launch>> {
    let (tensor, key) = (&tensors[id], tensor_key(seed, &tensors[id].name));
    let (kind, rest) = (fill.words(), [format_number(tensor.format), key]);
    match target.backend {
        Backend::Wgpu if tensor.format.is_quantised() => {
            let blocks = BlockFill::new(tensor.format, fill, key);
            super::fill_blocks::fill_blocks(tensor, id, copies, &blocks, chunk_bytes(target))
        }
        Backend::Wgpu => {
            let parts = tensor.parts();
            let what =
                [&kind[..], &parts.keys(seed), &[parts.by_cols.into()], &parts.starts, &[format_number(tensor.format)]];
            in_wgsl(tensor, id, copies, &what.concat(), target)
        }
        Backend::Cpu => Ok(vec![Launch::Host(Task::Fill { tensor: id, copies, fill, key })]),
        Backend::Hip | Backend::Cuda => {
            let pitch = tensor.format.elements(tensor.pitch());
            let pairs = kind.as_chunks().0.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low));
            let sizes = [tensor.rows(), tensor.cols(), tensor.ld, pitch, copies];
            let words = pairs.chain(rest.map(u64::from)).chain(sizes).collect();
            let blocks = (pitch * copies).div_ceil(THREADS.into()).min(FILL_BLOCKS) as u32;
            Ok(vec![Launch::Hip(hip::standalone(
                "check/fill",
                &json!({}),
                (vec![Some((id, 0))], words),
                [blocks, THREADS],
            )?)])
        }
    }
}

fn chunk_bytes(target: &Target) -> u64 {
    FILL_BYTES.min(target.limits.binding_bytes / ALIGN_BYTES * ALIGN_BYTES)
}

/// `what` is the first arguments of the shader, which say what values it writes.
fn in_wgsl(tensor: &Tensor, id: TensorId, copies: u64, what: &[u32], target: &Target) -> Result<Vec<Launch>> {
    static PROGRAM: LazyLock<Result<Arc<Program>>> = LazyLock::new(|| wgsl::standalone("check/fill.wgsl", &json!({})));
    let program = PROGRAM.clone()?;
    let chunk = chunk_bytes(target);
    let pitch = tensor.pitch();
    // A launch fills as many whole copies as fit a chunk, or else one chunk of one copy.
    let together = (chunk / pitch).max(1);
    let launch = |copy: u64, Range { start: offset, end }: Range<u64>| {
        let (bytes, count) = (end - offset, together.min(copies - copy));
        let (start, element) = (copy * pitch + offset, tensor.format.elements(offset));
        let sizes =
            [element % tensor.ld, element / tensor.ld, tensor.rows(), tensor.cols(), tensor.ld, bytes / 4, count];
        let sizes = sizes.map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        Launch::Dispatch(Dispatch {
            program: program.clone(),
            entry: "main".to_owned(),
            bindings: vec![Binding {
                group: 0,
                slot: 0,
                tensor: id,
                bytes: start..start + count * bytes,
                written: true,
            }],
            args: vec![Args::uniform(1, what.iter().copied().chain(sizes).collect())],
            grid: [(bytes / 4).div_ceil(THREADS.into()) as u32, 1, 1],
        })
    };
    let chunks_of = |copy| tensor.pieces(0..pitch, chunk).map(move |piece| launch(copy, piece));
    Ok((0..copies).step_by(together as usize).flat_map(chunks_of).collect())
}
