//! Checked and timed WGSL matmul and attention on any GPU.
//!
//! Every figure takes one path, left to right through these modules:
//! `workload` → `kernel` → `backend` → `measure` → `verify` → `record` → `output`.
//! `run` drives it. The core is `async` and uses no files or threads, so it also builds for wasm32.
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

// Suites, tables and the like have the command line as their only caller.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod backend;
#[cfg(feature = "cli")]
mod cli;
mod compare;
mod device;
mod error;
mod kernel;
mod measure;
mod output;
mod record;
mod run;
mod units;
mod verify;
mod web;
mod workload;

#[cfg(feature = "cli")]
pub use self::cli::main;
pub use self::{
    device::{DeviceInfo, DeviceKind, Subgroup},
    error::{Error, Result},
    record::{Accuracy, Cache, Note, Record, Row, Status},
    run::{Device, Options},
    workload::Workload,
};

#[cfg(all(test, any(feature = "hip", feature = "cuda")))]
#[path = "../tests/cli/float_instructions.rs"]
mod float_instructions;
#[cfg(test)]
#[path = "../tests/cli/rig.rs"]
mod rig;
