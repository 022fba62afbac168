//! What the kernel families share in choosing their parameters.

use serde::Serialize;

use crate::{Error, Result, device::Target, format::Dtype, shader::Params, workload::Step};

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
    // WGSL has no bf16, which is repacked as f16 first.
    let input = if precision.input == Dtype::Bf16 && target.packs(Dtype::Bf16) { Dtype::F16 } else { precision.input };
    target.matrix_side(input, precision.acc).map_err(Error::Unsupported)
}

/// How many input elements make one load of 16 bytes.
pub fn vector(step: &Step) -> u32 {
    16 / step.precision().input.bytes() as u32
}

/// What a tiling costs one compute unit, in microseconds. The figures were fitted to an H200's times over some fifty
/// shapes. They only rank tilings against each other, so they also serve devices of other speeds.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// How many of its workgroups fit a compute unit at once.
    resident: u64,
    /// For starting those, and for writing their results.
    fixed: f64,
    /// For 1024 terms of a sum, when a workgroup runs alone.
    alone: f64,
    /// What each further workgroup adds to that. It is less, since one works while another waits.
    further: f64,
}

impl Cost {
    pub const fn new(resident: u64, fixed: f64, alone: f64, further: f64) -> Self {
        Self { resident, fixed, alone, further }
    }

    /// The time of `workgroups` that each sum `terms`. A large tile is fastest on a large problem, but on a small
    /// one it is mostly padding, or leaves compute units idle.
    pub fn time(&self, workgroups: u64, terms: u64, target: &Target) -> f64 {
        let each = workgroups.div_ceil(target.compute_units.into());
        let wave = |count: u64| match count {
            0 => 0.0,
            _ => self.fixed + terms as f64 / 1024.0 * (self.alone + (count - 1) as f64 * self.further),
        };
        (each / self.resident) as f64 * wave(self.resident) + wave(each % self.resident)
    }
}

/// The time that moving `bytes` takes, on the scale of [`Cost`].
pub fn moving_time(bytes: f64, target: &Target) -> f64 {
    /// An H200's memory gives each of its compute units this many bytes in a microsecond.
    const BYTES_FOR_A_UNIT: f64 = 32e3;
    bytes / (BYTES_FOR_A_UNIT * f64::from(target.compute_units))
}

/// Orders tilings by the times that they come with.
pub fn fastest_first<T>(timed: impl IntoIterator<Item = (T, f64)>) -> Vec<T> {
    let mut timed: Vec<_> = timed.into_iter().collect();
    timed.sort_by(|a, b| a.1.total_cmp(&b.1));
    timed.into_iter().map(|(tiling, _)| tiling).collect()
}
