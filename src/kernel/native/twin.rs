//! Our HIP kernels. Each is the twin of the WGSL kernel of its name, and takes that one's tile sizes.

use super::{as_gemm, source, unsupported};
use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, ranked},
    workload::{Dtype, Step, Tensors},
};

pub const NAIVE_GEMM: Twin = Twin { op: "gemm", name: "naive", geometry: one_element_each };
pub const TILED: Twin = Twin { op: "gemm", name: "tiled", geometry: one_element_each };
pub const REGISTER: Twin = Twin {
    op: "gemm",
    name: "register",
    geometry: |step, size| {
        let (rows, cols) = (size("tile_m"), size("tile_n"));
        (rows / size("thread_m") * (cols / size("thread_n")), source::tiles(step, rows, cols))
    },
};
pub const NAIVE_ATTENTION: Twin = Twin {
    op: "attention",
    name: "naive",
    geometry: |step, size| (size("threads"), source::queries(step, size("threads"))),
};
pub const FLASH: Twin = Twin {
    op: "attention",
    name: "flash",
    geometry: |step, size| (size("rows") / size("thread_rows") * size("across"), source::queries(step, size("rows"))),
};

/// The one value that the twins have of a parameter which only the WGSL kernels can vary.
fn fixed(key: &str) -> Option<u32> {
    match key {
        "band" | "splits" | "coalesced" => Some(1),
        "vector" => Some(4),
        "unroll" => Some(16),
        _ => None,
    }
}

/// Looks a parameter up.
type Size<'a> = &'a dyn Fn(&str) -> u32;

pub struct Twin {
    op: &'static str,
    name: &'static str,
    /// The threads of a block, and the grid.
    geometry: fn(&Step, Size) -> (u32, [u32; 3]),
}

fn one_element_each(step: &Step, size: Size) -> (u32, [u32; 3]) {
    (size("tile") * size("tile"), source::tiles(step, size("tile"), size("tile")))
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

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::F32)
    }

    fn least_efficiency(&self) -> f64 {
        self.wgsl().map_or(0.0, Kernel::least_efficiency)
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, _: &mut Tensors) -> Result<Vec<Launch>> {
        if let Some(key) = params.keys().find(|&key| fixed(key).is_some_and(|value| value != params[key])) {
            return unsupported(&format!("cannot vary `{key}` on this back end"));
        }
        let (threads, grid) = (self.geometry)(step, &|name| params.get(name).copied().unwrap_or(1));
        let limit = target.limits.invocations;
        if !(1..=limit).contains(&threads) {
            return unsupported(&format!("would have {threads} threads a block, and the device takes 1 to {limit}"));
        }
        Ok(vec![Launch::Hip(source::for_step(&format!("{}/{}", self.op, self.name), step, params, threads, grid)?)])
    }
}
