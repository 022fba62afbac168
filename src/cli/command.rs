//! The commands.

use clap::{Parser, Subcommand};

use super::{
    compare::CompareArgs, contribute::ContributeArgs, device::DeviceCommand, flags::RunFlags, report::ReportArgs,
    run::SuiteArgs, shader::ShaderArgs, shapes::WorkloadCommand, tilings::TilingsArgs, tune::TuneArgs,
};

/// Checked and timed WGSL matmul and attention on any GPU.
///
/// With no command, it runs the `quick` suite.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(after_help = "Example: wgbench gemm 4096 --dtype f16\n\n\
        Exit codes: 0 fine, 1 a wrong or failed row or a regression, 2 bad usage or input, 3 no usable device, \
        130 interrupted")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub quick: RunFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a suite of workloads
    #[command(after_help = "Example: wgbench run quick --dtype f16")]
    Run(SuiteArgs),
    #[command(flatten)]
    Workload(WorkloadCommand<RunFlags>),
    #[command(flatten)]
    Device(DeviceCommand),
    /// Search the kernels' parameters for this device, and keep the best for later runs
    #[command(after_help = "Example: wgbench tune gemm/f16/m=2048 --budget 60")]
    Tune(TuneArgs),
    /// Time every tiling of the steps that stdin names, for scripts/survey_tilings.py
    #[command(hide = true)]
    Tilings(TilingsArgs),
    /// Print the shader that a workload would run
    #[command(after_help = "Example: wgbench shader gemm 4096 --kernel tiled > mine.wgsl")]
    Shader {
        #[command(subcommand)]
        workload: WorkloadCommand<ShaderArgs>,
    },
    /// Compare records with a base record, or with a CSV of predicted times
    #[command(after_help = "Example: wgbench compare before.json after.json --fail-if-slower 5%")]
    Compare(CompareArgs),
    /// Show saved records as a table, HTML, Markdown, CSV, SVG, or files for each operation
    #[command(after_help = "Example: wgbench report results -o report.html")]
    Report(ReportArgs),
    /// Check that a record is fit to publish, and name it for results/reference/
    #[command(after_help = "Example: wgbench contribute measured.json")]
    Contribute(ContributeArgs),
    /// Print the JSON Schema of a record
    #[command(after_help = "Example: wgbench schema > record.schema.json")]
    Schema,
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example: wgbench completions bash > wgbench.bash")]
    Completions {
        #[arg(value_enum, ignore_case = true)]
        shell: clap_complete::Shell,
    },
}
