//! Drives one row along the path from a workload to a record's row, and many rows in turn.
//!
//! `device` takes a `schedule` of requests. For each, `plan` makes the tensors and launches, `execute`
//! compiles, checks and times them, and `row` writes the outcome down.

#[cfg(any(wgbench_page, test))]
mod awaited;
mod choose;
mod control;
mod device;
mod execute;
#[cfg(feature = "cli")]
mod hip_trial;
mod options;
#[cfg(not(target_arch = "wasm32"))]
mod overrides;
mod peaks;
mod place;
mod probe;
mod roofline;
mod row;
mod runner;
mod schedule;
mod shaders;
#[cfg(test)]
mod stray_tests;
mod survey;
mod tune;

pub use self::{
    control::{Control, Event, Phase},
    device::Device,
    execute::Outcome,
    options::Options,
    schedule::Schedule,
    shaders::Shader,
    tune::Tuned,
};

#[cfg(test)]
mod kernel_tests;
#[cfg(test)]
mod model_tests;
#[cfg(all(test, feature = "hip"))]
mod native_tests;
#[cfg(test)]
mod portability_tests;
#[cfg(test)]
mod tests;
