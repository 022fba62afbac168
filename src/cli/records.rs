//! Finds and reads the records and predictions that a command is given.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{files, note};
use crate::{
    Error, Record, Result, Spec,
    compare::{fleet::Run, predictions::Predictions},
    record::figures,
};

/// Room for the largest suite, with every sample.
pub const MAX_RECORD_BYTES: u64 = 256 << 20;

pub fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension().is_some_and(|found| wanted.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

pub fn is_csv(path: &Path) -> bool {
    has_extension(path, &["csv", "tsv"])
}

pub fn predictions(path: &Path, overrides: &Spec) -> Result<Predictions> {
    let predictions = Predictions::parse(&path.display().to_string(), &files::read_text(path)?, overrides)?;
    predictions.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    Ok(predictions)
}

/// `paths`, with each folder replaced by the JSON files directly in it.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> =
            listed.map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))?;
        let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        inside.retain(|file| has_extension(file, &["json", "jsonl"]) && !is_hidden(file));
        if inside.is_empty() {
            return Err(Error::Input(format!("{} holds no .json records; name the folder that does", path.display())));
        }
        inside.sort();
        found.extend(inside);
    }
    Ok(found)
}

/// A file holds one record, or one on each line, as `--adapter all --json` prints them.
pub fn read(files: &[PathBuf]) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for path in files {
        let (name, text) = (path.display().to_string(), files::read_up_to(path, MAX_RECORD_BYTES)?);
        let run = |name: String, text: &str| match Record::from_json(text) {
            Ok(record) => Ok(Run { name, record: figures::without_unchecked_figures(record) }),
            Err(error) => Err(Error::Input(format!("{name}: {error}"))),
        };
        let lines = || (1..).zip(text.lines()).filter(|(_, line): &(u32, &str)| !line.trim().is_empty());
        if lines().count() > 1 && lines().next().is_some_and(|(_, line)| Record::from_json(line).is_ok()) {
            for (number, line) in lines() {
                runs.push(run(format!("{name}:{number}"), line)?);
            }
        } else {
            runs.push(run(name, &text)?);
        }
    }
    Ok(runs)
}
