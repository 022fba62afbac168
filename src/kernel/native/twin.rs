//! Our HIP kernels. Each is the twin of the WGSL kernel of its name, and takes that one's tile sizes.

use super::{as_gemm, hip, unsupported};
use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, ranked},
    workload::{Dtype, Step, Tensors},
};

pub const NAIVE_GEMM: Twin = Twin { op: "gemm", name: "naive" };
pub const TILED: Twin = Twin { op: "gemm", name: "tiled" };
pub const REGISTER: Twin = Twin { op: "gemm", name: "register" };
pub const SOFTFLOAT: Twin = Twin { op: "gemm", name: "softfloat" };
pub const NAIVE_ATTENTION: Twin = Twin { op: "attention", name: "naive" };
pub const FLASH: Twin = Twin { op: "attention", name: "flash" };

/// The one value that the twins have of a parameter which only the WGSL kernels can vary.
fn fixed(key: &str) -> Option<u32> {
    match key {
        "band" | "splits" | "coalesced" => Some(1),
        "vector" => Some(4),
        "unroll" => Some(16),
        _ => None,
    }
}

pub struct Twin {
    op: &'static str,
    name: &'static str,
}

impl Twin {
    fn wgsl(&self) -> Option<&'static dyn Kernel> {
        ranked(self.op).iter().copied().find(|kernel| kernel.name() == self.name)
    }
}

impl Kernel for Twin {
    fn name(&self) -> &str {
        self.name
    }

    fn suits(&self, step: &Step) -> bool {
        self.wgsl().is_some_and(|kernel| kernel.suits(step))
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        if self.op == "gemm" {
            as_gemm(step)?;
        }
        match step.precision() {
            precision if precision.input == Dtype::Tf32 => unsupported("cannot run tf32; use --dtype f32"),
            precision if precision.acc != Dtype::F32 => unsupported("accumulates in f32 only on this back end"),
            _ => {
                let mut candidates = self.wgsl().map_or(Ok(Vec::new()), |kernel| kernel.candidates(step, target))?;
                for (key, value) in candidates.iter_mut().flatten() {
                    *value = fixed(key).unwrap_or(*value);
                }
                Ok(candidates)
            }
        }
    }

    fn arithmetic(&self, step: &Step) -> Option<Arithmetic> {
        self.wgsl()?.arithmetic(step)
    }

    fn least_efficiency(&self) -> f64 {
        self.wgsl().map_or(0.0, Kernel::least_efficiency)
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        if let Some(key) = params.keys().find(|&key| fixed(key).is_some_and(|value| value != params[key])) {
            return unsupported(&format!("cannot vary `{key}` on this back end"));
        }
        let launches = hip::lower(&format!("{}/{}", self.op, self.name), step, params, target, tensors)?;
        Ok(launches.into_iter().map(Launch::Hip).collect())
    }
}
