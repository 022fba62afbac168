//! Our HIP kernels. Each is the twin of a WGSL kernel: it has the same name and the same algorithm.

mod coop;
mod gemv;

pub use self::{coop::Coop, gemv::Gemv};
use super::{Kernel, as_gemm, attention, cost::Tiling, gemm};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    shader::{Launch, Params, hip},
    workload::{Step, Tensors},
};

pub const NAIVE_GEMM: Twin = Twin { file: "gemm/naive", wgsl: &gemm::Naive };
pub const TILED: Twin = Twin { file: "gemm/tiled", wgsl: &gemm::Tiled };
pub const REGISTER: Twin = Twin { file: "gemm/register", wgsl: &gemm::Register };
pub const SOFTFLOAT: Twin = Twin { file: "gemm/softfloat", wgsl: &gemm::Softfloat };
pub const NAIVE_ATTENTION: Twin = Twin { file: "attention/naive", wgsl: &attention::Naive };
pub const FLASH: Twin = Twin { file: "attention/flash", wgsl: &attention::Flash };

/// A twin that also takes its tile sizes from the WGSL kernel.
pub struct Twin {
    /// Its source, under `shaders/hip/`.
    file: &'static str,
    wgsl: &'static dyn Kernel,
}

/// The one value that the twins have of a parameter which only the WGSL kernels can vary.
fn fixed(key: &str) -> Option<u32> {
    match key {
        "band" | "splits" | "coalesced" => Some(1),
        "vector" => Some(4),
        "unroll" => Some(16),
        _ => None,
    }
}

fn as_fixed(mut params: Params) -> Params {
    params.iter_mut().for_each(|(key, value)| *value = fixed(key).unwrap_or(*value));
    params
}

impl Kernel for Twin {
    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        check_supported(step)?;
        Ok(self
            .wgsl
            .tilings(step, target)?
            .into_iter()
            .map(|it| Tiling { params: as_fixed(it.params), ..it })
            .collect())
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        check_supported(step)?;
        Ok(self.wgsl.candidates(step, target)?.into_iter().map(as_fixed).collect())
    }

    fn range_of(&self, key: &str) -> std::ops::RangeInclusive<u32> {
        self.wgsl.range_of(key)
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        if let Some(key) = params.keys().find(|&key| fixed(key).is_some_and(|value| value != params[key])) {
            return unsupported(&format!("cannot vary `{key}` on this back end"));
        }
        lower(self.file, step, params, target, tensors)
    }
}

/// Runs the file of `shaders/hip/ops/` that is named as the step's operation is.
pub struct Op;

impl Kernel for Op {
    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(vec![[("threads".to_owned(), 256)].into()])
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        lower(&format!("ops/{}", step.name()), step, params, target, tensors)
    }
}

/// Refuses what no twin can do.
fn check_supported(step: &Step) -> Result<()> {
    if let Step::Gemm(_) = step {
        as_gemm(step)?;
    }
    match step.precision() {
        precision if precision.input == Dtype::Tf32 => unsupported("cannot run tf32; use --dtype f32"),
        precision if precision.acc != Dtype::F32 => unsupported("accumulates in f32 only on this back end"),
        _ => Ok(()),
    }
}

fn lower(file: &str, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
    Ok(hip::lower(file, step, params, target, tensors)?.into_iter().map(Launch::Hip).collect())
}
