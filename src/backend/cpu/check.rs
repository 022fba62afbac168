//! Filling and comparing on the processor, as `shaders/check/` does on a GPU.

use rayon::prelude::*;

use super::memory::{Memory, encode};
use crate::{
    shader::Expected,
    workload::{Fill, TensorId, View},
};

pub fn fill(memory: &mut Memory, id: TensorId, copies: u64, fill: Fill, key: u32) {
    let (tensor, bytes) = (&memory.tensors[id], bytemuck::cast_slice_mut::<_, u8>(&mut memory.buffers[id.0]));
    for copy in bytes.chunks_mut(tensor.pitch() as usize).take(copies as usize) {
        copy.fill(0xff);
        let rows = copy.par_chunks_mut(tensor.format.bytes(tensor.ld) as usize).take(tensor.rows() as usize);
        rows.enumerate().for_each(|(row, line)| {
            for col in 0..tensor.cols() {
                encode(
                    tensor.format.dtype(),
                    line,
                    col as usize,
                    fill.value(key, row as u64, col, tensor.format.dtype()),
                );
            }
        });
    }
}

/// Leaves the words of a [`crate::kernel::Summary`] in `summary`. Only GEMM runs here, and
/// its errors are never scaled by row.
pub fn compare(memory: &mut Memory, got: &View, expected: Option<&Expected>, summary: TensorId) {
    let read =
        |view: &View, at| view.format.decode(bytemuck::cast_slice(&memory.buffers[view.tensor.0]), view.index(at));
    let (mut seen, mut wrong, mut not_finite, mut worst) = (0u32, 0, 0, 0f32);
    for at in got.positions() {
        let value = read(got, at);
        let right = match expected.map(|expected| (expected, read(&expected.view, at))) {
            None => !value.is_finite(),
            Some((expected, wanted)) if value.is_finite() && wanted.is_finite() => {
                let error = (value - wanted).abs() / wanted.abs().max(expected.scale);
                worst = worst.max(error.min(1e30));
                error <= expected.bound
            }
            Some(_) => {
                not_finite += 1;
                false
            }
        };
        wrong += u32::from(!right);
        seen += 1;
    }
    let words = [seen, wrong, not_finite, worst.to_bits()];
    bytemuck::cast_slice_mut(&mut memory.buffers[summary.0])[..words.len()].copy_from_slice(&words);
}
