//! The commands that measure: a suite, or one workload.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use super::{
    Exit,
    args::{KernelFlags, RunFlags, SuiteArgs},
    files::{self, Destination},
    note,
    progress::Progress,
    records,
    shapes::WorkloadCommand,
    show,
};
use crate::{
    Device, DeviceKind, Error, Record, Result, Status,
    compare::{predictions::Predictions, select::grouped},
    output,
    run::{
        Budget, Control, Event, Outcome, Worklist,
        suite::{BUILT_IN, Suite},
    },
    workload::Spec,
};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn catch_interrupts() {
    // The first Ctrl-C lets the submission in flight end; a second does not wait.
    let on_interrupt = || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(Exit::Interrupted as i32);
        }
    };
    ctrlc::set_handler(on_interrupt).unwrap_or_default();
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn suite(args: &SuiteArgs) -> Result<Exit> {
    narrowed(read_suite(&args.suite, &args.flags.kernel)?, args)
}

pub fn read_suite(name: &str, flags: &KernelFlags) -> Result<Suite> {
    let types = flags.with_types(Spec::default());
    if records::is_csv(Path::new(name)) {
        return Ok(suite_of(&records::predictions(Path::new(name), &types)?));
    }
    let text = match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
        Some((_, text)) => (*text).to_owned(),
        None if name.contains(['.', '/', '\\']) => files::read_text(Path::new(name))?,
        None => {
            return Err(Error::unknown(
                "suite",
                name,
                BUILT_IN.iter().map(|suite| suite.0).chain(["FILE.toml", "FILE.csv"]),
            ));
        }
    };
    Suite::parse(name, &text, &types)
}

/// Runs or lists the rows that the filter keeps.
fn narrowed(mut suite: Suite, args: &SuiteArgs) -> Result<Exit> {
    if let Some(text) = &args.filter {
        suite.filter(text)?;
    }
    if args.list {
        let workloads = suite.entries.iter().map(|entry| &entry.workload);
        return show(&output::list::render(workloads, args.flags.options().input_range)?).map(|()| Exit::Fine);
    }
    run(&suite, &args.flags)
}

/// Each shape once, however long it takes. One that does not fit is skipped, and the rest still run.
fn suite_of(predictions: &Predictions) -> Suite {
    let distinct = grouped(&predictions.workloads, ToString::to_string);
    Suite {
        entries: distinct.into_iter().flat_map(|same| Suite::single(same[0].clone()).entries).collect(),
        budget: Some(Budget { row_ms: f64::INFINITY, total_ms: f64::INFINITY }),
    }
}

pub fn workload(command: &WorkloadCommand<RunFlags>) -> Result<Exit> {
    run(&Suite::single(command.workload(&command.flags().kernel)?), command.flags())
}

fn run(suite: &Suite, flags: &RunFlags) -> Result<Exit> {
    let list = flags.kernel.worklist(suite, &flags.options())?;
    if let Some(path) = &flags.dump {
        if list.requests.len() > 1 || flags.adapter.wants_all() {
            return Err(Error::Input("--dump takes one row; name one workload, one kernel and one adapter".to_owned()));
        }
        files::check_writable(path)?;
    }
    let mut exit = Exit::Fine;
    let devices = flags.adapter.select()?;
    catch_interrupts();
    for (_, mut device) in devices {
        flags.kernel.apply_tuning(&mut device);
        exit = exit.max(run_on(&mut device, &list, flags)?);
    }
    Ok(exit)
}

fn run_on(device: &mut Device, list: &Worklist, flags: &RunFlags) -> Result<Exit> {
    let destination = Destination::new(flags.output.as_deref(), flags.adapter.wants_all())?;
    let (progress, started) = (Progress::new(), Instant::now());
    let clock = || started.elapsed().as_secs_f64() * 1e3;
    if list.is_survey(&flags.options()) {
        pollster::block_on(device.probe(&Control {
            clock: &clock,
            stop: &interrupted,
            emit: &|event| progress.show(&event),
        }))?;
    }
    let record = Record::new(device.info().clone()).with_label(flags.label.as_deref());
    let keeper = RefCell::new(Keeper { record, destination, saved: None, trouble: None });
    let emit = |event: Event| {
        progress.show(&event);
        if let Event::Peaks(peaks) = event {
            keeper.borrow_mut().record.peaks = peaks.to_vec();
        }
        if let Event::Finished(outcome) = event {
            keeper.borrow_mut().add(outcome, flags);
            if flags.verbose {
                let text = output::samples::render(&outcome.row);
                progress
                    .above(|| if flags.json { note(&text) } else { show(&format!("{text}\n\n")).unwrap_or_default() });
            }
        }
    };
    let control = Control { clock: &clock, stop: &interrupted, emit: &emit };
    let ended = pollster::block_on(device.run_list(list, &flags.options(), &control));
    drop(progress);
    // Whatever ended the run, the finished rows are shown.
    let exit = keeper.into_inner().finish(flags)?;
    ended.map(|()| exit)
}

/// Saves the record after each row, so that a crash loses one row at most.
struct Keeper {
    record: Record,
    destination: Destination,
    /// How the last attempt to save went.
    saved: Option<Result<PathBuf>>,
    /// Why the dump could not be written.
    trouble: Option<Error>,
}

impl Keeper {
    fn add(&mut self, outcome: &Outcome, flags: &RunFlags) {
        self.record.results.push(outcome.row.clone());
        if self.destination.is_rewritable() {
            self.saved = Some(self.destination.save(&self.record));
        }
        self.trouble = flags.dump.as_ref().and_then(|path| match &outcome.dump {
            Some(bytes) => files::write(path, bytes).err(),
            None => Some(Error::Input(format!("{} was not written, since the row did not run", path.display()))),
        });
    }

    fn finish(mut self, flags: &RunFlags) -> Result<Exit> {
        let record = &self.record;
        if record.results.is_empty() {
            return Ok(Exit::Fine);
        }
        if flags.json {
            show(&(record.to_json() + "\n"))?;
            warn_beside_json(record);
        } else {
            show(&output::table::render(record))?;
        }
        match self.saved.take().unwrap_or_else(|| self.destination.save(record)) {
            Ok(path) if flags.json => note(&format!("saved {}", path.display())),
            Ok(path) => show(&format!("\nsaved {}\n", path.display()))?,
            Err(error) if flags.output.is_some() => return Err(error),
            Err(error) => note(&format!("warning: the record was not saved: {error} with -o")),
        }
        match self.trouble {
            _ if record
                .results
                .iter()
                .chain(&record.peaks)
                .any(|row| matches!(row.status, Status::Wrong | Status::Failed)) =>
            {
                Ok(Exit::Failed)
            }
            Some(error) => Err(error),
            None => Ok(Exit::Fine),
        }
    }
}

/// What the table would have said in its header and footnotes.
fn warn_beside_json(record: &Record) {
    if record.device.kind == DeviceKind::Software {
        note(&format!("warning: {} is a software adapter, not a GPU", record.device.name));
    }
    for row in record.results.iter().chain(&record.peaks) {
        row.reason.iter().for_each(|reason| note(&format!("{}: {}: {reason}", row.status, row.id)));
        row.warnings.iter().for_each(|warning| note(&format!("warning: {}: {}", row.id, warning.message)));
    }
}
