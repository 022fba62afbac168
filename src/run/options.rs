//! The settings that hold for every row of a run.

use std::ops::RangeInclusive;

use crate::{
    Cache, Error, Kernels, Result,
    backend::Checks,
    plan::{Setup, USUAL_IN_FLIGHT},
    units::decimal,
};

/// Far above real use; a typo past these would run for days.
const MAX_ITERS: u32 = 100_000;
const MAX_WARMUP: u64 = 100_000_000;

const MAX_IN_FLIGHT: u32 = 64;

/// Below this, f16 inputs lose their precision; above it, their products overflow.
const INPUT_RANGES: RangeInclusive<f32> = 1e-3..=1e4;

/// How to run a workload. Start from `Options::default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Picks the input values.
    pub seed: u64,
    /// Inputs are uniform in (−range, range).
    pub input_range: f32,
    /// Whether small inputs may stay in the device's cache between launches.
    pub cache: Cache,
    /// Only what a browser allows: standard WGSL, with run-time checks on.
    pub portable: bool,
    /// Leave out the matrix units.
    pub no_matrix: bool,
    /// Take the cost model's choice of tilings: time no rivals, and use nothing that was tuned or chosen before.
    pub no_tuned: bool,
    /// Launches to add to the timed warm-up.
    pub warmup: u64,
    /// A fixed number of samples, in place of sampling until the median is steady.
    pub iters: Option<u32>,
    /// How many of a model's tokens may be submitted and not yet read back. With 1 the host waits for each.
    pub in_flight: u32,
    /// Check each answer, and time nothing. The rows then have a status, but no figures.
    pub check_only: bool,
    /// Keep the tensors in [`crate::Outcome::dump`].
    pub dump: bool,
    /// Run a user's shader without run-time checks, as the built-in ones run.
    pub no_runtime_checks: bool,
    /// Add no row of the vendor's library, and none of our best kernel beside a user's.
    pub no_baseline: bool,
    /// The kernels to run, in place of those that the suite names.
    pub kernels: Option<Kernels>,
    /// Values for the kernel's parameters, or for the constants of a user's file.
    pub params: Vec<(String, u32)>,
    /// Parameters with several values. Each combination gets a row.
    pub sweep: Vec<(String, Vec<u32>)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            input_range: 1.0,
            cache: Cache::Cold,
            portable: false,
            no_matrix: false,
            no_tuned: false,
            warmup: 0,
            iters: None,
            in_flight: USUAL_IN_FLIGHT,
            check_only: false,
            dump: false,
            no_runtime_checks: false,
            no_baseline: false,
            kernels: None,
            params: Vec::new(),
            sweep: Vec::new(),
        }
    }
}

impl Options {
    pub(super) fn checks(&self) -> Checks {
        match (self.portable, self.no_runtime_checks) {
            (true, _) => Checks::All,
            (false, false) => Checks::UsersOnly,
            (false, true) => Checks::None,
        }
    }

    pub(super) fn setup(&self) -> Setup {
        Setup { seed: self.seed, checks: self.checks(), cold: self.cache == Cache::Cold, in_flight: self.in_flight }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let refuse = |flag: &str, low: f64, high: f64, given: String| {
            Err(Error::Input(format!("{flag} must be from {low} to the limit of {high}, not {given}")))
        };
        match self.iters {
            Some(iters) if !(1..=MAX_ITERS).contains(&iters) => {
                refuse("--iters", 1.0, MAX_ITERS.into(), iters.to_string())
            }
            _ if !(1..=MAX_IN_FLIGHT).contains(&self.in_flight) => {
                refuse("--in-flight", 1.0, MAX_IN_FLIGHT.into(), self.in_flight.to_string())
            }
            _ if self.warmup > MAX_WARMUP => refuse("--warmup", 0.0, MAX_WARMUP as f64, self.warmup.to_string()),
            _ if !INPUT_RANGES.contains(&self.input_range) => refuse(
                "--input-range",
                decimal(*INPUT_RANGES.start()),
                decimal(*INPUT_RANGES.end()),
                self.input_range.to_string(),
            ),
            _ => Ok(()),
        }
    }
}
