//! The commands that ask about devices, and time no workload.

mod doctor;
mod info;
mod self_test;

use std::path::PathBuf;

use clap::Subcommand;

use super::{Exit, adapter::AdapterArgs, rocblas};
use crate::Result;

#[derive(Subcommand)]
pub enum DeviceCommand {
    /// List the adapters, with their limits, features, subgroup sizes and compute units
    #[command(after_help = "Example: wgbench info --json")]
    Info(info::InfoArgs),
    /// Say why a GPU is missing or slow, and what to do
    #[command(after_help = "Example: wgbench doctor")]
    Doctor {
        /// Check every kernel, type and back end of one card, and save a file for a bug report
        #[arg(long)]
        self_test: bool,
        /// Where to save that file
        #[arg(short, long, value_name = "FILE", default_value = "wgbench-self-test.json", requires = "self_test")]
        output: PathBuf,
        #[command(flatten)]
        adapter: AdapterArgs,
    },
    /// Call rocBLAS or hipBLASLt once, to see whether the process survives
    #[command(hide = true)]
    TryRocblas {
        adapter: usize,
        #[arg(default_value = "rocblas")]
        library: String,
    },
}

pub fn main(command: &DeviceCommand) -> Result<Exit> {
    match command {
        DeviceCommand::Info(args) => info::main(args),
        DeviceCommand::Doctor { self_test: true, output, adapter } => self_test::main(adapter, output),
        DeviceCommand::Doctor { .. } => doctor::main(),
        DeviceCommand::TryRocblas { adapter, library } => rocblas::main(*adapter, library),
    }
}
