//! GEMM by rocBLAS or cuBLAS.
#![allow(unsafe_code)]

use std::ffi::c_int;

use half::f16;

use super::{
    Adapter,
    api::{self, BlasHandles, Cublas, Handle, Rocblas},
};
use crate::{
    Error, Result,
    device::Backend,
    workload::{Dtype, GemmStep, Operation, View},
};

enum Calls {
    Rocblas(Rocblas),
    Cublas(Cublas),
}

pub struct Blas {
    runtime: Backend,
    handles: BlasHandles,
    calls: Calls,
    handle: Handle,
}

impl Blas {
    /// For the current device. Its work goes on `stream`, between the events that time it.
    pub fn new(adapter: &Adapter, stream: Handle) -> Result<Self> {
        let runtime = adapter.stack.runtime;
        let found = adapter.library(if runtime == Backend::Hip { "rocblas" } else { "cublas" })?;
        let calls = match runtime {
            Backend::Hip => Calls::Rocblas(Rocblas::bind(&found, runtime)?),
            _ => Calls::Cublas(Cublas::bind(&found, runtime)?),
        };
        let (handles, mut handle) = (BlasHandles::bind(&found, runtime)?, Handle::default());
        // SAFETY: it writes one handle.
        check(runtime, unsafe { (handles.create)(&mut handle) })?;
        let blas = Self { runtime, handles, calls, handle };
        // SAFETY: the handle is live, and its owner keeps the stream for longer.
        check(runtime, unsafe { (handles.set_stream)(handle, stream) })?;
        if let Calls::Cublas(cublas) = &blas.calls {
            // SAFETY: the handle is live.
            check(runtime, unsafe { (cublas.set_math_mode)(handle, api::CUBLAS_FULL_REDUCTION) })?;
        }
        Ok(blas)
    }

    /// Queues C = α·op(A)·op(B) + β·C, in place.
    ///
    /// These libraries are column-major, so they see each of our matrices transposed. Asking for
    /// Cᵀ = op(B)ᵀ·op(A)ᵀ swaps the inputs, and M with N, and moves no data.
    ///
    /// # Safety
    /// `address` must give the place of a view's first element in live device memory that holds it.
    pub unsafe fn gemm(&self, step: &GemmStep, address: impl Fn(&View) -> Handle) -> Result<()> {
        let (runtime, handle) = (self.runtime, self.handle);
        let matrix = |view: &View| {
            let dtype = match view.dtype() {
                Dtype::F32 | Dtype::Tf32 => api::F32,
                Dtype::F16 => api::F16,
                Dtype::Bf16 => api::BF16,
            };
            (address(view), dtype.of(runtime), view.strides[View::ROW] as c_int, view.strides[View::BATCH] as i64)
        };
        let [x, y, c] = [&step.b, &step.a, &step.c].map(matrix);
        let [op_x, op_y] =
            [step.trans_b, step.trans_a].map(|t| if t { api::TRANSPOSED } else { api::PLAIN }.of(runtime));
        let [m, n, k, batch] =
            [step.c.cols(), step.c.rows(), step.depth(), step.c.shape[View::BATCH]].map(|n| n as c_int);
        let sum = match (step.input, step.acc) {
            (Dtype::Tf32, _) => api::CUBLAS_SUM_TF32,
            (_, Dtype::F16) => api::SUM_F16.of(runtime),
            _ => api::SUM_F32.of(runtime),
        };
        // The scale factors have the accumulator's type.
        let scales = [step.alpha, if step.c_in.is_some() { step.beta } else { 0.0 }];
        let narrow = scales.map(f16::from_f32);
        let [alpha, beta] = [0, 1].map(|i| {
            if step.acc == Dtype::F16 { (&raw const narrow[i]).cast() } else { (&raw const scales[i]).cast() }
        });
        let how = api::DEFAULT_ALGORITHM.of(runtime);
        // SAFETY: the caller vouches for the addresses; α and β are read before the call returns.
        #[rustfmt::skip]
        let status = unsafe {
            match (&self.calls, batch) {
                (Calls::Cublas(blas), 1) => (blas.gemm)(
                    handle, op_x, op_y, m, n, k, alpha, x.0, x.1, x.2, y.0, y.1, y.2, beta, c.0, c.1, c.2, sum, how,
                ),
                (Calls::Cublas(blas), _) => (blas.batched)(
                    handle, op_x, op_y, m, n, k, alpha, x.0, x.1, x.2, x.3, y.0, y.1, y.2, y.3,
                    beta, c.0, c.1, c.2, c.3, batch, sum, how,
                ),
                (Calls::Rocblas(blas), 1) => (blas.gemm)(
                    handle, op_x, op_y, m, n, k, alpha, x.0, x.1, x.2, y.0, y.1, y.2,
                    beta, c.0, c.1, c.2, c.0, c.1, c.2, sum, how, 0, 0,
                ),
                (Calls::Rocblas(blas), _) => (blas.batched)(
                    handle, op_x, op_y, m, n, k, alpha, x.0, x.1, x.2, x.3, y.0, y.1, y.2, y.3,
                    beta, c.0, c.1, c.2, c.3, c.0, c.1, c.2, c.3, batch, sum, how, 0, 0,
                ),
            }
        };
        check(runtime, status)
    }
}

fn check(runtime: Backend, status: c_int) -> Result<()> {
    let name = if runtime == Backend::Hip { "rocBLAS" } else { "cuBLAS" };
    Err(match status {
        0 => return Ok(()),
        _ if status == api::BLAS_UNSUPPORTED.of(runtime) || api::blas_lacks_architecture(runtime, status) => {
            Error::Unsupported(format!("{name} does not support these types and sizes on this device"))
        }
        _ if status == api::BLAS_OUT_OF_MEMORY.of(runtime) => crate::backend::out_of_memory(name),
        _ => Error::Driver(format!("{name} status {status}")),
    })
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.handles.destroy)(self.handle) };
    }
}
