//! Kernels of the back ends that run no WGSL: ours in HIP, the vendors' libraries, and the processor's.

pub mod check;
pub mod hip;
mod library;
mod twin;

pub use self::library::LIBRARIES;
use super::Kernel;
use crate::{
    Error, Result,
    device::Runtime,
    workload::{GemmStep, Step, View},
};

/// The kernels of `runtime` for an operation, best first. A vendor's library runs only when named.
pub fn ranked(op: &str, runtime: Runtime) -> &'static [&'static dyn Kernel] {
    match (op, runtime) {
        ("gemm", Runtime::Cpu) => &[&library::PROCESSOR],
        ("gemm", Runtime::Hip | Runtime::Cuda) => &[&twin::REGISTER, &twin::TILED, &twin::NAIVE_GEMM, &twin::SOFTFLOAT],
        ("attention", Runtime::Hip | Runtime::Cuda) => &[&twin::FLASH, &twin::NAIVE_ATTENTION],
        _ => &[],
    }
}

/// The vendor's library of `runtime`, if it computes the operation.
pub fn library(op: &str, runtime: Runtime) -> Option<&'static dyn Kernel> {
    match (op, runtime) {
        ("gemm", Runtime::Hip) => Some(&library::ROCBLAS),
        ("gemm", Runtime::Cuda) => Some(&library::CUBLAS),
        _ => None,
    }
}

fn unsupported<T>(why: &str) -> Result<T> {
    Err(Error::Unsupported(why.to_owned()))
}

fn as_gemm(step: &Step) -> Result<&GemmStep> {
    match step {
        Step::Gemm(gemm) if gemm.c.shape[View::HEAD] == 1 => Ok(gemm),
        _ => unsupported(&format!("cannot run this {} on this back end", step.name())),
    }
}
