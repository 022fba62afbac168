//! GEMM on the processor: the `gemm` crate's, and the plain loops that it is compared with.
#![allow(unsafe_code)]

use gemm::Parallelism;
use rayon::prelude::*;

use super::memory::{Memory, encode};
use crate::{
    format::Dtype,
    workload::{GemmStep, Operation, View},
};

/// The reference sums K in runs this long, to keep its own rounding error small.
const RUN: usize = 64;

/// Elements, with the steps from one row to the next and from one column to the next.
type Strided<'a> = (&'a [f32], [usize; 2]);

/// Writes a product of M × N × K to rows that lie a given number of elements apart.
type Multiply = fn([usize; 3], Strided, Strided, &mut [f32], usize);

pub fn library(memory: &mut Memory, step: &GemmStep) {
    run(memory, step, multiply);
}

pub fn reference(memory: &mut Memory, step: &GemmStep) {
    run(memory, step, |[m, n, k], (a, a_steps), (b, b_steps), c, ld| {
        let b: Vec<_> = (0..k * n).into_par_iter().map(|i| b[i / n * b_steps[0] + i % n * b_steps[1]]).collect();
        c.par_chunks_mut(ld).take(m).enumerate().for_each(|(row, total)| {
            total[..n].fill(0.0);
            for (run, lines) in b.chunks(RUN * n).enumerate() {
                let mut part = vec![0.0; n];
                for (i, line) in lines.chunks(n).enumerate() {
                    let x = a[row * a_steps[0] + (run * RUN + i) * a_steps[1]];
                    part.iter_mut().zip(line).for_each(|(sum, y)| *sum += x * y);
                }
                total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
            }
        });
    });
}

fn multiply([m, n, k]: [usize; 3], a: Strided, b: Strided, c: &mut [f32], ld: usize) {
    let holds =
        |(data, steps): Strided, rows: usize, cols: usize| (rows - 1) * steps[0] + (cols - 1) * steps[1] < data.len();
    assert!(holds(a, m, k) && holds(b, k, n) && holds((c, [ld, 1]), m, n), "a view lies outside its tensor");
    let ([a_row, a_col], [b_row, b_col]) = (a.1.map(|step| step as isize), b.1.map(|step| step as isize));
    // SAFETY: the assertion keeps every element inside its slice, and `c` is borrowed exclusively.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            m, n, k, c.as_mut_ptr(), 1, ld as isize, false, a.0.as_ptr(), a_col, a_row, b.0.as_ptr(), b_col, b_row,
            0.0, 1.0, false, false, false, Parallelism::Rayon(0),
        )
    };
}

fn run(memory: &mut Memory, step: &GemmStep, multiply: Multiply) {
    // No step reads the tensor that it writes.
    let mut output = std::mem::take(&mut memory.buffers[step.c.tensor.0]);
    let [m, n, k, ld] = [step.c.rows(), step.c.cols(), step.depth(), step.c.strides[View::ROW]].map(|n| n as usize);
    let steps = |ld, transposed| if transposed { [1, ld] } else { [ld, 1] };
    for batch in 0..step.c.shape[View::BATCH] {
        let (a, b, start) =
            (memory.matrix(&step.a, batch), memory.matrix(&step.b, batch), memory.start(&step.c, batch));
        let (a, b) = ((&*a.0, steps(a.1, step.trans_a)), (&*b.0, steps(b.1, step.trans_b)));
        if step.c.dtype() == Dtype::F32 && step.alpha == 1.0 && step.c_in.or(step.carry).is_none() {
            multiply([m, n, k], a, b, &mut output[start..], ld);
            continue;
        }
        let mut sums = vec![0.0; m * n];
        multiply([m, n, k], a, b, &mut sums, n);
        let [carry, c_in] = [step.carry, step.c_in].map(|view| view.map(|view| memory.matrix(&view, batch)));
        let size = step.c.dtype().bytes() as usize;
        let lines = bytemuck::cast_slice_mut::<_, u8>(&mut output)[start * size..].par_chunks_mut(ld * size);
        lines.zip(sums.par_chunks(n)).enumerate().for_each(|(row, (line, sums))| {
            for (col, sum) in sums.iter().enumerate() {
                let [carry, c_in] = [&carry, &c_in].map(|x| x.as_ref().map_or(0.0, |(x, ld)| x[row * ld + col]));
                encode(step.c.dtype(), line, col, step.alpha * (sum + carry) + step.beta * c_in);
            }
        });
    }
    memory.buffers[step.c.tensor.0] = output;
}
