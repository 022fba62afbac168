//! `wgbench shader`: prints the code that a workload would run.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use naga::back::{hlsl, msl, spv};

use super::{Exit, adapter::AdapterArgs, flags::KernelFlags, note, shapes::WorkloadCommand, show};
use crate::{
    Error, Result,
    device::Runtime,
    kernel::{self, Program, shader::Module},
    run::{Layout, suite::Suite},
    web,
};

#[derive(Args)]
pub struct ShaderArgs {
    /// The language to print. SPIR-V is binary, so send it to a file [default: as written]
    #[arg(long, value_enum, alias = "lang", help_heading = "Output")]
    format: Option<Language>,
    /// For any browser, at WebGPU's default limits, with its bindings and dispatch size. Needs no GPU
    #[arg(long, conflicts_with_all = ["format", "adapter", "backend", "require_gpu"], help_heading = "Output")]
    web: bool,
    #[command(flatten)]
    kernel: KernelFlags,
    #[command(flatten)]
    adapter: AdapterArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Wgsl,
    #[value(alias = "spir-v", alias = "spv")]
    Spirv,
    Msl,
    Hlsl,
}

pub fn main(command: &WorkloadCommand<ShaderArgs>) -> Result<Exit> {
    let args = command.flags();
    let options = args.kernel.options();
    let list = args.kernel.worklist(&Suite::single(command.workload(&args.kernel)?), Vec::new(), &options)?;
    if args.web {
        return show(&web::paste::shader(&list)?).map(|()| Exit::Fine);
    }
    let mut devices = args.adapter.select()?;
    let ([request], [(_, device)]) = (&list.requests[..], &mut devices[..]) else {
        return Err(Error::Input("`shader` prints one shader; name one kernel and one adapter".to_owned()));
    };
    args.kernel.apply_tuning(device);
    let target = device.target_for(request, &options)?;
    let launches = Layout::whole(&request.workload.graph(options.input_range)?, request, &target)?.launches();
    let programs = kernel::programs(&launches);
    let program = programs.first().ok_or_else(|| Error::Input("this kernel runs no shader".to_owned()))?;
    if programs.len() > 1 {
        note(&format!("note: on this device the work takes {} shaders; this is the first", programs.len()));
    }
    match (target.runtime, args.format) {
        (Runtime::Wgpu, language) => print(program, language.unwrap_or(Language::Wgsl)),
        (_, None) => show(&program.source),
        (runtime, Some(_)) => Err(Error::Input(format!("a {runtime} kernel prints as HIP only; leave --format out"))),
    }
    .map(|()| Exit::Fine)
}

fn print(program: &Program, language: Language) -> Result<()> {
    let module = Module::parse(&program.label, &program.source, &program.source)?;
    let (ir, info) = (&module.ir, module.validate()?);
    let refuse = |error: &dyn std::error::Error| {
        Error::Input(format!("{} cannot be put in that language: {error}", program.label))
    };
    match language {
        Language::Wgsl => show(&program.source),
        Language::Spirv if std::io::stdout().is_terminal() => {
            Err(Error::Input("SPIR-V is binary; send it to a file with >".to_owned()))
        }
        Language::Spirv => {
            let options = spv::Options { lang_version: (1, 6), ..Default::default() };
            let words = spv::write_vec(ir, &info, &options, None).map_err(|error| refuse(&error))?;
            show(bytemuck::cast_slice::<_, u8>(&words))
        }
        Language::Msl => {
            let options = msl::Options { lang_version: (3, 0), ..Default::default() };
            show(&msl::write_string(ir, &info, &options, &Default::default()).map_err(|error| refuse(&error))?.0)
        }
        Language::Hlsl => {
            let (mut text, options) =
                (String::new(), hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() });
            hlsl::Writer::new(&mut text, &options, &Default::default())
                .write(ir, &info, None)
                .map_err(|error| refuse(&error))?;
            show(&text)
        }
    }
}
