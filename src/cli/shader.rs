//! `wgbench shader`: prints the code that a workload would run.

use std::io::IsTerminal;

use clap::Args;

use super::{Exit, adapter::AdapterArgs, flags::KernelFlags, note, shapes::WorkloadCommand, show};
use crate::{Error, Result, Schedule, ShaderLanguage, Suite};

#[derive(Args)]
pub struct ShaderArgs {
    /// The language to print. SPIR-V is binary, so send it to a file [default: as written]
    #[arg(long, value_enum, alias = "lang", help_heading = "Output")]
    format: Option<ShaderLanguage>,
    /// For any browser, at WebGPU's default limits, with its bindings and dispatch size. Needs no GPU
    #[arg(long, conflicts_with_all = ["format", "adapter", "backend", "require_gpu"], help_heading = "Output")]
    web: bool,
    #[command(flatten)]
    kernel: KernelFlags,
    #[command(flatten)]
    adapter: AdapterArgs,
}

pub fn main(command: &WorkloadCommand<ShaderArgs>) -> Result<Exit> {
    if command.fit().is_some() {
        return Err(Error::Input("--fit prints no shader; use `wgbench model --fit`".to_owned()));
    }
    let args = command.flags();
    let schedule =
        Schedule::new(&Suite::of(command.workloads(&args.kernel)?.into_iter().take(1)), &args.kernel.options()?)?;
    if args.web {
        return show(&schedule.web_shader()?).map(|()| Exit::Fine);
    }
    let mut devices = args.adapter.select()?;
    let (1, [(_, device)]) = (schedule.workloads().len(), &mut devices[..]) else {
        return Err(Error::Input("`shader` prints one shader; name one kernel and one adapter".to_owned()));
    };
    args.kernel.apply_tuning(device);
    pollster::block_on(device.probe_for_shaders())?;
    let shaders = device.shaders(&schedule)?;
    let shader = shaders
        .iter()
        .find(|shader| !shader.is_copy())
        .ok_or_else(|| Error::Input("this kernel runs no shader".to_owned()))?;
    if shaders.len() > 1 {
        note(&format!(
            "note: on this device the work takes {} shaders; this is the first that computes",
            shaders.len()
        ));
    }
    match args.format {
        Some(ShaderLanguage::Spirv) if std::io::stdout().is_terminal() => {
            Err(Error::Input("SPIR-V is binary; send it to a file with >".to_owned()))
        }
        Some(ShaderLanguage::Isa) => show(&pollster::block_on(device.machine_code(&schedule))?),
        Some(language) => show(&shader.translate(language)?),
        None => show(&shader.source()),
    }
    .map(|()| Exit::Fine)
}
