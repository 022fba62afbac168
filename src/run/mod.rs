//! Drives one row along the path from a workload to a record's row, and many rows in turn.
//!
//! `device` takes a `schedule` of requests. For each, `plan` makes the tensors and launches, `execute`
//! compiles, checks and times them, and `row` writes the outcome down.

mod clock_watch;
mod control;
mod device;
mod dump;
mod execute;
mod loaded;
mod lowerings;
mod options;
#[cfg(not(target_arch = "wasm32"))]
mod overrides;
mod place;
mod plan;
mod probe;
mod roofline;
mod row;
mod runner;
mod schedule;
mod sensors;
mod shaders;
mod speeds;
mod tune;
mod turns;
mod unseen;

pub use self::{
    control::{Control, Event, Phase},
    device::Device,
    execute::Outcome,
    options::Options,
    schedule::Schedule,
    shaders::Shader,
    tune::Tuned,
};
pub(crate) use self::{plan::Plan, schedule::Request};

#[cfg(test)]
mod kernel_tests;
#[cfg(all(test, feature = "hip"))]
mod native_tests;
#[cfg(test)]
mod portability_tests;
#[cfg(test)]
mod tests;
