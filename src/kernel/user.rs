//! A kernel from a user's WGSL file.

use super::{
    Arithmetic, Kernel, Launch, Params,
    shader::{Call, Header, Source},
};
use crate::{
    Result,
    device::Target,
    workload::{Step, Tensors},
};

#[derive(Debug)]
pub struct UserKernel {
    name: String,
    source: Source,
    header: Header,
}

impl UserKernel {
    /// `path` names the file in messages; its last part names the kernel.
    pub fn new(path: &str, text: &str) -> Result<Self> {
        let source = Source::from_user(path, text);
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
        Ok(Self { name, header: source.header()?, source })
    }

    /// A shader is for the operation whose output it binds.
    pub fn computes(&self, step: &Step) -> bool {
        self.header.slot(step.output().0).is_some()
    }
}

impl Kernel for UserKernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(vec![Params::new()])
    }

    fn arithmetic(&self, _: &Step) -> Option<Arithmetic> {
        None
    }

    fn least_efficiency(&self) -> f64 {
        0.005
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        // Without a carry its sums cannot be split, so it gets the whole depth and the check decides.
        if self.header.slot("carry").is_some() { 2 * step.depth() } else { 0 }
    }

    fn lower(&self, step: &Step, _: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        Call::of(step, target)?.lower(&self.source, target, tensors)
    }
}
