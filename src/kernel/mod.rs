//! Which code computes a step, with which tile sizes, and how it becomes launches.

mod attention;
pub mod check;
mod check_data;
mod choice;
mod gemm;
mod launch;
pub mod native;
mod ops;
pub mod plan;
pub mod shader;
pub mod source;
pub mod tuned;
mod user;

use std::{collections::BTreeMap, ops::RangeInclusive};

pub use self::{
    check_data::{Expected, Summary},
    choice::{Choice, Lowered, default_names, library_for, names},
    launch::{Args, Binding, Dispatch, HipLaunch, Launch, Program, Task, programs, source_hash},
    user::UserKernel,
};
use crate::{
    Result,
    device::Target,
    workload::{Dtype, Step, Tensors},
};

/// A kernel's tunable sizes, by name.
pub type Params = BTreeMap<String, u32>;

/// The built-in kernels for an operation, fastest first.
fn ranked(op: &str) -> &'static [&'static dyn Kernel] {
    match op {
        "gemm" => gemm::RANKED,
        "attention" => attention::RANKED,
        "conv2d" => gemm::TILED,
        "norm" => ops::NORM,
        "pointwise" => ops::POINTWISE,
        "rope" => ops::ROPE,
        _ => &[],
    }
}

/// The parameter sets of the built-in kernel `name` for `step`, best first.
pub fn candidates(name: &str, step: &Step, target: &Target) -> Vec<Params> {
    let kernel = ranked(step.name()).iter().find(|kernel| kernel.name() == name);
    kernel.and_then(|kernel| kernel.candidates(step, target).ok()).unwrap_or_default()
}

/// The unit that does a kernel's multiplications, which decides the peak to hold it against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Arithmetic {
    F32,
    F16,
    F32Matrix,
    F16Matrix,
    /// Three f16 matrix products for each f32 one.
    SplitF16Matrix,
    /// Integer instructions, to the bit as `verify::softfloat` has it.
    SoftFloat,
}

impl Arithmetic {
    fn scalar(acc: Dtype) -> Self {
        if acc == Dtype::F16 { Self::F16 } else { Self::F32 }
    }

    fn matrix(input: Dtype) -> Self {
        if input == Dtype::F16 { Self::F16Matrix } else { Self::F32Matrix }
    }
}

pub trait Kernel: Send + Sync {
    fn name(&self) -> &str;

    /// Whether it may be the default for `step`. By name it runs any step that it supports.
    fn suits(&self, _step: &Step) -> bool {
        true
    }

    /// Parameter sets for `step`, best first: the first that fits the device's limits is used.
    /// [`crate::Error::Unsupported`] says what the kernel needs and does not have.
    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>>;

    /// The values that a user may give the parameter `key`. No tile is near the largest, which keeps
    /// a template from unrolling without end.
    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        // Only a switch can be off.
        u32::from(key != "coalesced")..=1024
    }

    /// Why it could not compute `piece`, a part that the planner would cut from a step.
    fn objection_to(&self, _piece: &Step) -> Option<String> {
        None
    }

    /// `None` where it is not known, as for a library.
    fn arithmetic(&self, step: &Step) -> Option<Arithmetic>;

    /// A low guess at its speed, as a share of the device's f32 FMA rate. It sizes the very first
    /// submission, before anything has been measured.
    fn least_efficiency(&self) -> f64;

    /// At most how many loop iterations one invocation runs.
    fn loop_trips(&self, step: &Step) -> u64 {
        2 * step.depth()
    }

    /// The launches for a `step` that fits the device's bindings. It may add scratch to `tensors`.
    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>>;
}

/// Parameter sets from a table with a row for each.
fn table<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [u32; N]>) -> Vec<Params> {
    rows.into_iter().map(|row| names.into_iter().map(str::to_owned).zip(row).collect()).collect()
}

/// The side of the matrices with which the device multiplies the types of `step`.
fn matrix_side(step: &Step, target: &Target) -> Result<u32> {
    let precision = step.precision();
    target.matrix_side(precision.input, precision.acc).map_err(crate::Error::Unsupported)
}

/// `params` and the matrix `side`, which a template needs but a user cannot choose.
fn with_side(params: &Params, step: &Step, target: &Target) -> Result<Params> {
    Ok(params.clone().into_iter().chain([("side".to_owned(), matrix_side(step, target)?)]).collect())
}

/// `params` and the `vector` of input elements that makes a load of 16 bytes.
fn with_vector(params: &Params, step: &Step) -> Params {
    params.clone().into_iter().chain([("vector".to_owned(), 16 / step.precision().input.bytes() as u32)]).collect()
}

/// Orders tilings by their expected time. Each comes with its speed on a device that it fills, and
/// `work` gives its number of workgroups and the outputs of each. A large tile is fastest on a large
/// problem, but on a small one it is mostly padding, or leaves compute units idle.
fn fastest_first<const N: usize>(
    tilings: &[([u32; N], f64)],
    target: &Target,
    work: impl Fn(&[u32; N]) -> (u64, u64),
) -> Vec<[u32; N]> {
    let time = |(tiling, speed): &([u32; N], f64)| {
        let (workgroups, outputs) = work(tiling);
        workgroups.div_ceil(target.compute_units.into()) as f64 * outputs as f64 / speed
    };
    let mut tilings = tilings.to_vec();
    tilings.sort_by(|a, b| time(a).total_cmp(&time(b)));
    tilings.into_iter().map(|(tiling, _)| tiling).collect()
}
