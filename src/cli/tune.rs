//! `wgbench tune`.

use std::time::Instant;

use clap::Args;

use super::{Exit, adapter::AdapterArgs, args::KernelFlags, progress::Progress, run, show, tuning::Tuning};
use crate::{
    Error, Options, Result, Status,
    device::Runtime,
    output,
    run::{Control, Event, suite::Suite},
};

/// A day.
const MAX_BUDGET_S: u64 = 86_400;

#[derive(Args)]
pub struct TuneArgs {
    /// What to tune for: a suite's name, a TOML file, or an id such as gemm/f32/m=1024
    #[arg(value_name = "SUITE|FILE.toml|ID", default_value = "tune")]
    what: String,
    /// Seconds to search, shared among the workloads. Measuring the finalists comes on top
    #[arg(long, value_name = "SECONDS", default_value_t = 240, value_parser = clap::value_parser!(u64).range(1..=MAX_BUDGET_S))]
    budget: u64,
    /// Samples of each candidate [default: 10, and for finalists until the median is steady]
    #[arg(long, value_name = "N")]
    iters: Option<u32>,
    #[command(flatten)]
    kernel: KernelFlags,
    #[command(flatten)]
    adapter: AdapterArgs,
}

pub fn main(args: &TuneArgs) -> Result<Exit> {
    let options = Options { iters: args.iters, ..args.kernel.options() };
    let suite = if args.what.contains('=') {
        Suite::single(args.what.parse()?)
    } else {
        run::read_suite(&args.what, &args.kernel)?
    };
    let (list, mut exit) = (args.kernel.worklist(&suite, &options)?, Exit::Fine);
    for request in &list.requests {
        request.tunable_step(&request.workload.graph(options.input_range)?)?;
    }
    run::catch_interrupts();
    for (_, mut device) in args.adapter.select()? {
        if device.target(&options).runtime != Runtime::Wgpu {
            return Err(Error::Input(
                "`tune` is for the WGSL kernels, and this device has no wgpu back end".to_owned(),
            ));
        }
        let (info, started) = (device.info().clone(), Instant::now());
        let mut tuning = Tuning::load(&info);
        let mut saved = tuning.save(&info)?;
        show(&format!("{}\n\n", output::info::device_line(&info)))?;
        for (index, request) in list.requests.iter().enumerate() {
            let progress = Progress::new();
            progress.show(&Event::Started { index, total: list.requests.len(), workload: &request.workload });
            let emit =
                |event: Event| matches!(event, Event::Phase(_)).then(|| progress.show(&event)).unwrap_or_default();
            let control =
                Control { clock: &|| started.elapsed().as_secs_f64() * 1e3, stop: &run::interrupted, emit: &emit };
            let budget_ms = 1e3 * args.budget as f64 / list.requests.len() as f64;
            let found = pollster::block_on(device.tune(request, &options, budget_ms, &control));
            drop(progress);
            let tuned = match found {
                Err(Error::Unsupported(why) | Error::TooLarge(why)) => {
                    show(&format!("{}: skipped: {why}\n", request.workload.label()))?;
                    continue;
                }
                found => found?,
            };
            show(&output::tuned::render(&tuned))?;
            if tuned.built_in.status != Status::Ok {
                exit = Exit::Failed;
            }
            match tuned.winner {
                Some((params, _)) => tuning.winners.insert(tuned.class, params),
                None => tuning.winners.remove(&tuned.class),
            };
            saved = tuning.save(&info)?;
        }
        show(&format!("\nsaved {}\n", saved.display()))?;
    }
    Ok(exit)
}
