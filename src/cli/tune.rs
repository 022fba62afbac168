//! `wgbench tune`.

use std::time::Duration;

use clap::Args;

use super::{Exit, adapter::AdapterArgs, flags::KernelFlags, interrupt, progress::Progress, run, show, tuning::Tuning};
use crate::{Control, Error, Event, Options, Result, Row, Schedule, Status, Suite, Tuned, output, units};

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
    let options = Options { iters: args.iters, ..args.kernel.options()? };
    let suite = if args.what.contains('=') {
        Suite::single(args.what.parse()?)
    } else {
        run::read_suite(&args.what, &args.kernel)?
    };
    let (schedules, mut exit) = (Schedule::new(&suite, &options)?.for_tuning()?, Exit::Fine);
    interrupt::catch();
    for (_, mut device) in args.adapter.select()? {
        let info = device.info().clone();
        let mut tuning = Tuning::load(&info);
        let mut saved = tuning.save(&info)?;
        show(&format!("{}\n\n", output::info::device_line(&info)))?;
        for (index, (schedule, workload)) in
            schedules.iter().zip(schedules.iter().flat_map(Schedule::workloads)).enumerate()
        {
            let progress = Progress::new();
            progress.start(index, schedules.len(), workload);
            let emit =
                |event: Event| matches!(event, Event::Phase(_)).then(|| progress.show(&event)).unwrap_or_default();
            let budget = Duration::from_secs(args.budget) / schedules.len() as u32;
            let found = pollster::block_on(device.tune(schedule, budget, &Control::new(interrupt::stop(), &emit)));
            drop(progress);
            let tuned = match found {
                Err(Error::Unsupported(why) | Error::TooLarge(why)) => {
                    show(&format!("{}: skipped: {why}\n", workload.label()))?;
                    continue;
                }
                found => found?,
            };
            show(&summary(&tuned))?;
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

fn summary(Tuned { built_in, winner, tried, wrong, .. }: &Tuned) -> String {
    let rate = |row: &Row| {
        row.tflops.map_or_else(|| row.status.to_string(), |tflops| format!("{} TFLOPS", units::significant(tflops)))
    };
    let outcome = match winner {
        Some((params, row)) => {
            let params: String = params.iter().map(|(key, value)| format!(" {key}={value}")).collect();
            format!("{} built in, {} with{params}", rate(built_in), rate(row))
        }
        None => format!("{} built in, and nothing beat it", rate(built_in)),
    };
    let wrong = if *wrong > 0 { format!(", {wrong} wrong") } else { String::new() };
    let kernel = built_in.kernel.as_deref().unwrap_or_default();
    output::wrap(&format!("{}, {kernel}: {outcome} ({tried} tried{wrong})", built_in.label()), "    ") + "\n"
}
