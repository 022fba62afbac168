//! `wgbench contribute`: checks a record for `results/reference/`, and names it.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{Exit, files, note, records, show};
use crate::{
    Error, Record, Result,
    compare::{fleet::Run, reference},
};

#[derive(Args)]
pub struct ContributeArgs {
    /// Records, or folders of them
    #[arg(required = true, value_name = "RECORD")]
    records: Vec<PathBuf>,
    /// The folder that gets a copy of each, under its card's name
    #[arg(short, long, value_name = "FOLDER", default_value = "results/reference")]
    output: PathBuf,
    /// Copy nothing, and check the files' own names too
    #[arg(long, conflicts_with = "output")]
    check: bool,
}

pub fn main(args: &ContributeArgs) -> Result<Exit> {
    let runs = records::read(&records::find(&args.records)?)?;
    // A card's other suites may join once its `quick` is there.
    let folder = Vec::from_iter((!args.check && args.output.is_dir()).then(|| args.output.clone()));
    let kept = records::read(&records::find(&folder).unwrap_or_default())?;
    let all: Vec<_> = runs.iter().chain(&kept).map(|run| &run.record).collect();
    let mut exit = Exit::Fine;
    for run in &runs {
        let problems = reference::problems(&run.record, &all).into_iter().chain(misnamed(run).filter(|_| args.check));
        for problem in problems {
            note(&format!("{}: {problem}", run.name));
            exit = Exit::Failed;
        }
    }
    if exit == Exit::Failed || args.check {
        return Ok(exit);
    }
    for Run { name, record } in &runs {
        let path = match kept.iter().find(|other| other.record == *record) {
            Some(same) => PathBuf::from(&same.name),
            None => free_name(&args.output, record)?,
        };
        files::write(&path, (record.to_json() + "\n").as_bytes())?;
        show(&format!("{name} is fit to publish, as {}\n", path.display()))?;
    }
    Ok(Exit::Fine)
}

fn card(record: &Record) -> String {
    files::slug(record.label().unwrap_or(&record.device.name))
}

fn misnamed(run: &Run) -> Option<String> {
    let (file, card) = (Path::new(&run.name).file_name()?.to_string_lossy(), card(&run.record));
    (!file.starts_with(&card)).then(|| format!("its name must start with `{card}`; `wgbench contribute` gives it one"))
}

/// What sets `record` apart from its card's run of `quick`, as an ending for its name.
fn ending(record: &Record) -> String {
    let rows = || record.results.iter();
    let browser = record.device.driver.as_deref().filter(|_| record.device.is_in_browser());
    let browser = browser.and_then(|driver| driver.split_whitespace().next());
    let is_portable = rows().all(|row| row.portable || row.backend != "wgpu") && rows().any(|row| row.portable);
    let words = [
        browser.or(is_portable.then_some("portable")),
        rows().all(|row| row.rung.is_some()).then_some("ladder"),
        rows().all(|row| row.as_model().is_some()).then_some("model"),
    ];
    words.into_iter().flatten().map(|word| format!("-{}", files::slug(word))).collect()
}

/// No record replaces another.
fn free_name(folder: &Path, record: &Record) -> Result<PathBuf> {
    let suffixes = [String::new()].into_iter().chain((2..1000).map(|number| format!("-{number}")));
    let mut paths = suffixes.map(|suffix| folder.join(format!("{}{}{suffix}.json", card(record), ending(record))));
    paths.find(|path| !path.exists()).ok_or_else(|| Error::Input(format!("{} is full of this card", folder.display())))
}
