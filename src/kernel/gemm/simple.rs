//! `naive` and `tiled`: an invocation for each element of C.

use crate::{
    Result,
    device::Target,
    kernel::{Arithmetic, Kernel, Launch, Params, shader, table},
    workload::{Step, Tensors},
};

pub const NAIVE: Simple = Simple { name: "naive", least_efficiency: 0.005 };
pub const TILED: Simple = Simple { name: "tiled", least_efficiency: 0.03 };

pub struct Simple {
    name: &'static str,
    least_efficiency: f64,
}

impl Kernel for Simple {
    fn name(&self) -> &str {
        self.name
    }

    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(if self.name == NAIVE.name {
            table(["tile", "coalesced"], [[16, 1], [8, 1]])
        } else {
            table(["tile"], [[16], [8]])
        })
    }

    fn arithmetic(&self, step: &Step) -> Option<Arithmetic> {
        Some(Arithmetic::scalar(step.precision().acc))
    }

    fn least_efficiency(&self) -> f64 {
        self.least_efficiency
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        shader::lower(&format!("gemm/{}.wgsl", self.name), step, params, target, tensors)
    }
}
