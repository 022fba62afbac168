//! The commands that ask about devices, and run no workload.

mod doctor;
mod info;
pub mod rocblas;

use clap::Subcommand;

use super::Exit;
use crate::Result;

#[derive(Subcommand)]
pub enum DeviceCommand {
    /// List the adapters, with their limits, features, subgroup sizes and compute units
    #[command(after_help = "Example: wgbench info --json")]
    Info(info::InfoArgs),
    /// Say why a GPU is missing or slow, and what to do
    #[command(after_help = "Example: wgbench doctor")]
    Doctor,
    /// Call rocBLAS once, to see whether the process survives
    #[command(hide = true)]
    TryRocblas { adapter: usize },
}

pub fn main(command: &DeviceCommand) -> Result<Exit> {
    match command {
        DeviceCommand::Info(args) => info::main(args),
        DeviceCommand::Doctor => doctor::main(),
        DeviceCommand::TryRocblas { adapter } => rocblas::main(*adapter),
    }
}
