//! What the kernel families share in choosing their parameters.

use serde::Serialize;

use super::Params;
use crate::{Error, Result, device::Target, workload::Step};

/// Turns each struct of whole numbers into parameters that are named as its fields are.
pub fn params<T: Serialize>(tilings: impl IntoIterator<Item = T>) -> Vec<Params> {
    let named = |tiling| serde_json::to_value(tiling).and_then(serde_json::from_value).unwrap_or_default();
    tilings.into_iter().map(named).collect()
}

/// `params` and one more, which a template needs but a user cannot choose.
pub fn with(params: &Params, name: &str, value: u32) -> Params {
    params.clone().into_iter().chain([(name.to_owned(), value)]).collect()
}

/// The side of the matrices with which the device multiplies the types of `step`.
pub fn matrix_side(step: &Step, target: &Target) -> Result<u32> {
    let precision = step.precision();
    target.matrix_side(precision.input, precision.acc).map_err(Error::Unsupported)
}

/// How many input elements make one load of 16 bytes.
pub fn vector(step: &Step) -> u32 {
    16 / step.precision().input.bytes() as u32
}

/// Orders tilings by their expected time. Each comes with its speed on a device that it fills, and
/// `work` gives its number of workgroups and the outputs of each. A large tile is fastest on a large
/// problem, but on a small one it is mostly padding, or leaves compute units idle.
pub fn fastest_first<T: Copy>(tilings: &[(T, f64)], target: &Target, work: impl Fn(&T) -> (u64, u64)) -> Vec<T> {
    let time = |(tiling, speed): &(T, f64)| {
        let (workgroups, outputs) = work(tiling);
        workgroups.div_ceil(target.compute_units.into()) as f64 * outputs as f64 / speed
    };
    let mut tilings = tilings.to_vec();
    tilings.sort_by(|a, b| time(a).total_cmp(&time(b)));
    tilings.into_iter().map(|(tiling, _)| tiling).collect()
}
