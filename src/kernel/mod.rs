//! Which code computes a step, with which tile sizes, and how it becomes launches.

mod attention;
mod choice;
pub mod cost;
mod delta_rule;
pub mod fuse;
mod gemm;
pub mod harness;
mod ops;
pub mod planner;
pub mod registry;
pub mod repack;
pub mod synthetic;
mod tiling;
pub mod tuned;
mod twin;
mod vendor;

use std::ops::RangeInclusive;

use self::cost::Tiling;
pub use self::{
    choice::{Choice, Lowered, default_names, names, vendors_for},
    harness::Summary,
    registry::{Entry, Origin},
};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    shader::{Launch, Params},
    workload::{GemmStep, Step, Tensors, View},
};

/// How one family of code runs a step. [`registry`] says what each is for.
pub trait Kernel: Send + Sync {
    /// Whether the shape is one that it is fast on. When it is named, it runs any shape that it supports.
    fn suits(&self, _step: &Step) -> bool {
        true
    }

    /// Whether a kernel of a higher rank does better on this device, although this one suits the shape.
    fn gives_way(&self, _step: &Step, _target: &Target) -> bool {
        false
    }

    /// Whether it runs the `extra` of `step` on a native back end, where most kernels run none.
    fn takes_extra(&self, _step: &Step) -> bool {
        false
    }

    /// Its tilings for `step`, in any order, each with what it takes of the device. The [`cost`] model prices them, and
    /// the best few are timed. [`Error::Unsupported`] says what the kernel needs and does not have.
    fn tilings(&self, _step: &Step, _target: &Target) -> Result<Vec<Tiling>> {
        Ok(Vec::new())
    }

    /// Parameter sets for `step`, best first. The first that fits the device's limits is used. A kernel that has no
    /// [`Self::tilings`] to price gives its own order here.
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        Ok(cost::ranked(self.tilings(step, target)?, target).into_iter().map(|it| it.params).collect())
    }

    /// The values that a user may give the parameter `key`. The limit is far above any real tile,
    /// and keeps a template from unrolling without end.
    fn range_of(&self, _key: &str) -> RangeInclusive<u32> {
        1..=1024
    }

    /// Why it could not compute `piece`, a part that the planner would cut from a step.
    fn objection_to(&self, _piece: &Step) -> Option<String> {
        None
    }

    /// At most how many loop iterations one invocation runs.
    fn loop_trips(&self, step: &Step) -> u64 {
        2 * step.depth()
    }

    /// The launches for a `step` that fits the device's bindings. It may add scratch to `tensors`.
    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>>;
}

/// A kernel that is not in the [`registry`], since it comes from a user's file.
pub trait Supplied: std::fmt::Debug + Send + Sync {
    /// What the registry would say of it.
    fn entry(&self) -> Entry<'_>;

    /// Whether it is for the operation of `step`.
    fn is_for(&self, step: &Step) -> bool;

    /// Why it cannot be given all that such a step has.
    fn why_not_given(&self, step: &Step) -> Option<&'static str>;

    fn computes(&self, step: &Step) -> bool {
        self.is_for(step) && self.why_not_given(step).is_none()
    }

    /// The file's own spelling of the constant `name`.
    fn spelling<'a>(&'a self, name: &'a str) -> &'a str;

    /// What it would have to name to be right on `step`, and never does.
    fn overlooked(&self, step: &Step, tensors: &Tensors) -> Vec<String>;
}

/// The GEMM that `step` is, for code that has a batch dimension but none for heads.
fn as_gemm(step: &Step) -> Result<&GemmStep> {
    match step {
        Step::Gemm(gemm) if gemm.c.shape[View::HEAD] == 1 => Ok(gemm),
        _ => unsupported(&format!("cannot run this {} on this back end", step.name())),
    }
}
