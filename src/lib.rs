//! Checked and timed WGSL matmul and attention on any GPU.
//!
//! Every figure takes one path, left to right through these modules:
//! `suite` → `workload` → `kernel` → `backend` → `measure` → `verify` → `record` → `output`.
//! `run` drives it. The core is `async` and uses no files or threads, so it also builds for wasm32.
//!
//! [`Device::run`] measures one workload. [`Device::run_suite`] measures a [`Suite`] beside the vendor's library,
//! and gives a [`Record`] that prints as a table, or goes into a [`report`].
//!
//! ```no_run
//! use wgbench::{Device, Options, Status, Workload};
//!
//! # async fn example() -> wgbench::Result<()> {
//! let workload: Workload = "gemm/f16/m=1024,n=1024,k=1024".parse()?;
//! let row = Device::best().await?.run(&workload, &Options::default()).await?;
//! if let (Status::Ok, Some(tflops)) = (row.status, row.tflops) {
//!     println!("{workload}: {tflops:.1} TFLOPS");
//! }
//! # Ok(())
//! # }
//! ```

mod backend;
#[cfg(feature = "cli")]
mod cli;
mod compare;
mod device;
mod error;
mod fields;
mod format;
mod kernel;
mod measure;
mod model;
mod output;
mod own_kernel;
mod plan;
mod probe;
mod record;
mod run;
mod shader;
mod stop;
mod suite;
mod units;
mod verify;
#[cfg(wgbench_page)]
mod web;
mod workload;

#[cfg(feature = "cli")]
pub use self::cli::main;
pub use self::{
    device::{Backend, Choices, DeviceInfo, DeviceKind, Resources, Sensors, Subgroup},
    error::{Error, Result},
    kernel::Origin,
    model::Checkpoint,
    output::report::{Changes, ReportFormat, report},
    plan::{Fit, Memory},
    record::{Accuracy, Cache, Note, Record, Row, Status, StepResult},
    run::{Control, Device, Event, Options, Outcome, Phase, Schedule, Shader, Tuned},
    shader::wgsl::ShaderLanguage,
    stop::Stop,
    suite::{Kernels, Suite},
    workload::{Spec, Stored, Workload},
};
