//! Stands for a user's file that could not be read as a kernel, so that it gets a row among those that could.

use crate::{
    Error, Result,
    device::{Backend, Target},
    kernel::{Entry, Kernel, Origin, Supplied, registry::Unit},
    shader::{Launch, Params, Source},
    workload::{Step, Tensors},
};

#[derive(Debug)]
pub struct Unreadable {
    name: String,
    error: Error,
}

impl Unreadable {
    pub fn new(path: &str, error: Error) -> Self {
        Self { name: Source::from_user(path, "").file_name().to_owned(), error }
    }
}

impl Kernel for Unreadable {
    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Err(self.error.clone())
    }

    fn lower(&self, _: &Step, _: &Params, _: &Target, _: &mut Tensors) -> Result<Vec<Launch>> {
        Err(self.error.clone())
    }
}

impl Supplied for Unreadable {
    fn entry(&self) -> Entry<'_> {
        Entry::new(&self.name, &[], &[Backend::Wgpu], None, Unit::Unknown, self, 1.0).by(Origin::User)
    }

    fn is_for(&self, _: &Step) -> bool {
        true
    }

    fn why_not_given(&self, _: &Step) -> Option<&'static str> {
        None
    }

    fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        name
    }

    fn overlooked(&self, _: &Step, _: &Tensors) -> Vec<String> {
        Vec::new()
    }
}
