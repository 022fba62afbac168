//! The commands that ask about devices, and run no workload.

mod info;
pub mod rocblas;

use clap::Subcommand;

use super::Exit;
use crate::Result;

#[derive(Subcommand)]
pub enum DeviceCommand {
    /// List the adapters, with their limits, features and subgroup sizes
    #[command(after_help = "Example: wgbench info --json")]
    Info(info::InfoArgs),
    /// Call rocBLAS once, to see whether the process survives
    #[command(hide = true)]
    TryRocblas { adapter: usize },
}

pub fn main(command: &DeviceCommand) -> Result<Exit> {
    match command {
        DeviceCommand::Info(args) => info::main(args),
        DeviceCommand::TryRocblas { adapter } => rocblas::main(*adapter),
    }
}
