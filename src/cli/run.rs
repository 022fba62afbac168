//! The commands that measure: a suite, or one workload.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use clap::Args;

use super::{
    Exit,
    choices::Remembered,
    destination::Destination,
    files,
    flags::{KernelFlags, RunFlags},
    interrupt,
    keeper::Keeper,
    note,
    progress::Progress,
    resume::Earlier,
    shapes::WorkloadCommand,
    show,
};
use crate::{Control, Device, Error, Event, Result, Schedule, Spec, Suite, output};

#[derive(Args)]
pub struct SuiteArgs {
    /// quick, gemm, attention, ffn, forward, real, ladder, peak, arith, tune, all, a TOML file, a CSV of shapes, a BLAS
    /// library's log, or a PyTorch trace
    #[arg(value_name = "SUITE|FILE", default_value = "quick")]
    pub suite: String,
    /// Show the rows and the memory that each needs, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Keep only the rows whose id or label holds this text
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Measure only the rows that this record has no result for, and add them to it
    #[arg(long, value_name = "RECORD", conflicts_with_all = ["list", "dump"])]
    pub resume: Option<PathBuf>,
    #[command(flatten)]
    pub flags: RunFlags,
}

impl From<RunFlags> for SuiteArgs {
    fn from(flags: RunFlags) -> Self {
        Self { suite: "quick".to_owned(), list: false, filter: None, resume: None, flags }
    }
}

/// Runs or lists the rows that the filter keeps.
pub fn suite(args: &SuiteArgs) -> Result<Exit> {
    let mut suite = read_suite(&args.suite, &args.flags.kernel)?;
    if let Some(text) = &args.filter {
        suite.filter(text)?;
    }
    if args.list {
        return show(&output::list::render(&suite)?).map(|()| Exit::Fine);
    }
    run(&suite, &args.flags, args.resume.as_deref())
}

pub fn read_suite(name: &str, flags: &KernelFlags) -> Result<Suite> {
    let types = flags.with_types(Spec::default());
    match () {
        () if files::is_path(name) => super::suite_file::read(name, &types),
        () if Suite::names().any(|known| known == name) => Suite::built_in(name, &types),
        () => Err(Error::unknown(
            "suite",
            name,
            Suite::names().chain(["FILE.toml", "FILE.csv", "FILE.log", "TRACE.json"]),
        )),
    }
}

pub fn workload(command: &WorkloadCommand<RunFlags>) -> Result<Exit> {
    let specs = command.specs(&command.flags().kernel)?;
    if let Some(fit) = command.fit() {
        return super::fit::main(&specs, fit, command.flags());
    }
    // A dump holds one row, which of a model's two is the first.
    let most = if command.flags().dump.is_some() { 1 } else { usize::MAX };
    let workloads: Vec<_> = WorkloadCommand::<RunFlags>::rows_of(&specs)?.into_iter().take(most).collect();
    // A lone size or a model that does not fit is an error, where a suite would skip it.
    let suite = if specs.len() == 1 { Suite::required(workloads) } else { Suite::of(workloads) };
    run(&suite, command.flags(), None)
}

fn run(suite: &Suite, flags: &RunFlags, resume: Option<&Path>) -> Result<Exit> {
    if flags.watch {
        return match resume {
            Some(_) => Err(Error::Input("--watch measures every row afresh; leave --resume out".to_owned())),
            None => super::watch::main(suite, flags),
        };
    }
    let options = flags.options()?;
    let earlier = resume.map(|path| Earlier::read(path, &options)).transpose()?;
    let mut schedule = Schedule::new(suite, &options)?;
    if let Some(path) = &flags.dump {
        if schedule.workloads().len() > 1 || flags.adapter.wants_all() {
            return Err(Error::Input("--dump takes one row; name one workload, one kernel and one adapter".to_owned()));
        }
        files::check_writable(path)?;
    }
    if let Some(earlier) = &earlier {
        if flags.adapter.wants_all() {
            return Err(Error::Input("--resume takes one device's record; name one adapter".to_owned()));
        }
        schedule = schedule.resuming(&earlier.record.results);
    }
    let mut exit = Exit::Fine;
    let devices = flags.adapter.select()?;
    interrupt::catch();
    for (_, mut device) in devices {
        flags.kernel.apply_tuning(&mut device);
        exit = exit.max(run_on(&mut device, (suite, &schedule), flags, earlier.as_ref())?);
    }
    Ok(exit)
}

fn run_on(
    device: &mut Device,
    (suite, schedule): (&Suite, &Schedule),
    flags: &RunFlags,
    earlier: Option<&Earlier>,
) -> Result<Exit> {
    earlier.into_iter().try_for_each(|earlier| earlier.check_device(device.info()))?;
    let output = flags.output.as_ref().or(earlier.map(|earlier| &earlier.path));
    let destination = Destination::new(output.map(|path| path.as_path()), flags.adapter.wants_all())?;
    let progress = Progress::new();
    let keeper = Arc::new(Mutex::new(Some(Keeper::new(destination, flags))));
    // Whatever ends the run, the finished rows are shown, once. The lock is held until they are.
    let finish = {
        let (keeper, progress) = (keeper.clone(), progress.clone());
        move || {
            progress.clear();
            keeper.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(Exit::Interrupted), Keeper::finish)
        }
    };
    let last_words = finish.clone();
    interrupt::before_leaving(move || last_words().err().iter().for_each(|error| note(&format!("error: {error}"))));
    let remembered = Remembered::of(device);
    let emit = |event: Event| {
        progress.show(&event);
        remembered.hear(&event);
        match (keeper.lock().unwrap_or_else(PoisonError::into_inner).as_mut(), &event) {
            (Some(keeper), Event::Recorded(record)) => keeper.keep(record),
            (Some(keeper), Event::Finished(outcome)) => keeper.save(outcome),
            _ => {}
        }
        if let (Event::Finished(outcome), true) = (event, flags.verbose) {
            let steps = outcome.row.model.iter().map(|_| output::steps::render(&outcome.row, false));
            let text = output::samples::render(&outcome.row) + &steps.collect::<String>();
            progress.above(|| if flags.json { note(&text) } else { show(&format!("{text}\n\n")).unwrap_or_default() });
        }
    };
    let (earlier, control) = (earlier.map(|earlier| earlier.record.clone()), Control::new(interrupt::stop(), &emit));
    let ended = pollster::block_on(device.record(suite, schedule, earlier, &control));
    let finished = finish();
    if let (Err(_), Err(error)) = (&ended, &finished) {
        note(&format!("error: {error}"));
    }
    ended.and(finished)
}
