//! `--watch`: checks and times a user's kernel again whenever one of its files is saved.

use std::{fs, path::PathBuf, thread, time::Duration};

use super::{Exit, choices::Remembered, files, flags::RunFlags, interrupt, note, own_kernel, progress::Progress, show};
use crate::{Control, Device, Error, Options, Record, Result, Status, Suite, output};

/// How often the files are looked at. An editor has finished saving once two looks agree.
const POLL: Duration = Duration::from_millis(150);

pub fn main(suite: &Suite, flags: &RunFlags) -> Result<Exit> {
    let path = flags.kernel.file().filter(|_| !flags.adapter.wants_all());
    let path =
        path.ok_or_else(|| Error::Input("--watch takes your own file as --kernel, and one adapter".to_owned()))?;
    // Only a file that is not there is no mistake to be mended while watching.
    fs::metadata(path).map_err(|error| Error::Input(format!("cannot read {path}: {error}")))?;
    flags.output.iter().try_for_each(|output| files::check_writable(output))?;
    let (_, mut device) = flags.adapter.select()?.swap_remove(0);
    flags.kernel.apply_tuning(&mut device);
    interrupt::catch();
    let mut last_good = None;
    loop {
        let mut paths = Vec::new();
        drop(own_kernel::read(path, false, &mut paths));
        let before = contents(&paths);
        match run_once(&mut device, suite, flags, &mut last_good) {
            Err(Error::Stopped) => return Ok(Exit::Interrupted),
            Err(error @ (Error::Timeout(_) | Error::NoDevice(_))) => return Err(error),
            Err(error) => note(&format!("error: {error}")),
            Ok(()) => {}
        }
        note(&format!("\nwatching {path}; Ctrl-C ends it\n"));
        if wait_for_a_save(&paths, &before).is_err() {
            return Ok(Exit::Interrupted);
        }
    }
}

/// `last_good` is the latest record in which the user's kernel was right.
fn run_once(device: &mut Device, suite: &Suite, flags: &RunFlags, last_good: &mut Option<Record>) -> Result<()> {
    // The baselines do not change with the file, so the first good run's stay.
    let options = flags.options()?;
    let options = Options { no_baseline: options.no_baseline || last_good.is_some(), ..options };
    let progress = Progress::new();
    let remembered = Remembered::of(device);
    let show_progress = |event: crate::Event| {
        progress.show(&event);
        remembered.hear(&event);
    };
    let record =
        pollster::block_on(device.run_suite(suite, &options, &Control::new(interrupt::stop(), &show_progress)));
    progress.clear();
    let mut record = record?.with_label(flags.label.as_deref());
    record.results.extend(last_good.iter().flat_map(|last| &last.results).filter(|row| !row.is_users()).cloned());
    last_good.iter().for_each(|last| record.add_peaks(&last.peaks));
    if flags.json {
        show(&(record.to_json() + "\n"))?;
    } else {
        show(&(record.table_within(super::width()) + &output::edit::render(last_good.as_ref(), &record)))?;
    }
    flags.output.iter().try_for_each(|path| files::write(path, (record.to_json() + "\n").as_bytes()))?;
    if record.results.iter().any(|row| row.is_users() && row.status == Status::Ok) {
        *last_good = Some(record);
    }
    Ok(())
}

/// A file's time changes with every save, and its bytes tell apart two saves within one tick of that clock.
fn contents(paths: &[PathBuf]) -> Vec<Option<(std::time::SystemTime, String)>> {
    let read = |path: &PathBuf| Some((fs::metadata(path).ok()?.modified().ok()?, files::read_text(path).ok()?));
    paths.iter().map(read).collect()
}

/// Only Ctrl-C makes it fail.
fn wait_for_a_save(paths: &[PathBuf], before: &[Option<(std::time::SystemTime, String)>]) -> Result<()> {
    let mut previous = before.to_vec();
    loop {
        thread::sleep(POLL);
        interrupt::stop().check()?;
        let now = contents(paths);
        if now != before && now == previous {
            return Ok(());
        }
        previous = now;
    }
}
