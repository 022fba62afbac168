//! Tensors in the host's memory, in the formats that a GPU holds them in.

use std::borrow::Cow;

use half::{bf16, f16};
use rayon::prelude::*;

use crate::{
    Result,
    backend::out_of_memory,
    format::Dtype,
    workload::{Tensors, View},
};

#[derive(Default)]
pub struct Memory {
    pub tensors: Tensors,
    /// A tensor's id is its index here.
    pub buffers: Vec<Vec<f32>>,
    /// Picks the copy of each input.
    pub turn: u64,
}

/// One matrix in f32, and the elements from one of its rows to the next.
pub type Matrix<'a> = (Cow<'a, [f32]>, usize);

impl Memory {
    pub fn allocate(&mut self, tensors: &Tensors) -> Result<()> {
        for (_, tensor) in tensors.iter().skip(self.buffers.len()) {
            let (mut buffer, words) = (Vec::new(), (tensor.allocated_bytes() / 4) as usize);
            let full = |_| out_of_memory("the host");
            buffer.try_reserve_exact(words).map_err(full)?;
            buffer.resize(words, 0.0);
            self.buffers.push(buffer);
        }
        self.tensors = tensors.clone();
        Ok(())
    }

    /// The element at which matrix `batch` of `view` starts, in its tensor's buffer.
    pub fn start(&self, view: &View, batch: u64) -> usize {
        let tensor = &self.tensors[view.tensor];
        (view.format.elements(self.turn % tensor.copies * tensor.pitch()) + view.index([batch, 0, 0, 0])) as usize
    }

    /// An f32 matrix is used where it lies. A narrower one is widened into a copy.
    pub fn matrix(&self, view: &View, batch: u64) -> Matrix<'_> {
        let (buffer, start) = (&self.buffers[view.tensor.0], self.start(view, batch));
        let [rows, cols, ld] = [view.rows(), view.cols(), view.strides[View::ROW]].map(|n| n as usize);
        if view.dtype() == Dtype::F32 {
            return (Cow::Borrowed(&buffer[start..start + (rows - 1) * ld + cols]), ld);
        }
        let (bytes, mut wide) = (bytemuck::cast_slice(buffer), vec![0.0; rows * cols]);
        wide.par_chunks_mut(cols).enumerate().for_each(|(row, line)| {
            line.iter_mut()
                .enumerate()
                .for_each(|(col, x)| *x = view.format.decode(bytes, (start + row * ld + col) as u64));
        });
        (Cow::Owned(wide), cols)
    }
}

/// Sets element `index` of `bytes`.
pub fn encode(dtype: Dtype, bytes: &mut [u8], index: usize, value: f32) {
    match dtype {
        Dtype::F32 | Dtype::Tf32 => bytes[4 * index..][..4].copy_from_slice(&value.to_le_bytes()),
        Dtype::F16 => bytes[2 * index..][..2].copy_from_slice(&f16::from_f32(value).to_le_bytes()),
        Dtype::Bf16 => bytes[2 * index..][..2].copy_from_slice(&bf16::from_f32(value).to_le_bytes()),
    }
}
