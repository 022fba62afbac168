//! Finds and reads the records and predictions that a command is given.

use std::{
    fs,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};

use super::{files, note};
use crate::{
    Error, Record, Result, Spec,
    compare::{fleet::Run, llama_bench::LlamaBench, predictions::Predictions},
    record::figures,
};

/// Room for the largest suite, with every sample.
pub const MAX_RECORD_BYTES: u64 = 256 << 20;

/// The word that stands for the project's own records. `reference:NAME` is one of them.
pub const REFERENCE: &str = "reference";

static REFERENCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/results/reference");

/// The names and texts of the project's records that `path` stands for, unless it is a real file or no such word.
fn references(path: &Path) -> Option<Result<Vec<(PathBuf, &'static str)>>> {
    let rest = path.to_str()?.strip_prefix(REFERENCE).filter(|_| !path.exists())?;
    let wanted = if rest.is_empty() { None } else { Some(rest.strip_prefix(':')?.trim_end_matches(".json")) };
    let files = REFERENCES.files().filter(|file| has_extension(file.path(), &["json"]));
    let mut all: Vec<_> =
        files.filter_map(|it| Some((it.path().file_stem()?.to_str()?, it.contents_utf8()?))).collect();
    all.sort();
    let found = all.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
    let found: Vec<_> = found.map(|(name, text)| (format!("{REFERENCE}:{name}").into(), *text)).collect();
    let unknown = || Error::unknown("reference record", wanted.unwrap_or_default(), all.iter().map(|file| file.0));
    Some(if found.is_empty() { Err(unknown()) } else { Ok(found) })
}

pub fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension().is_some_and(|found| wanted.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

pub fn is_csv(path: &Path) -> bool {
    has_extension(path, &["csv", "tsv"])
}

pub fn predictions(path: &Path, overrides: &Spec) -> Result<Predictions> {
    predictions_in(path, &files::read_text(path)?, overrides)
}

/// Those in `text`, which was read from `path`.
pub fn predictions_in(path: &Path, text: &str, overrides: &Spec) -> Result<Predictions> {
    let predictions = Predictions::parse(&path.display().to_string(), text, overrides)?;
    predictions.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    Ok(predictions)
}

/// `paths`, with each folder replaced by the JSON files directly in it.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if let Some(own) = references(path) {
            found.extend(own?.into_iter().map(|(name, _)| name));
            continue;
        }
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> =
            listed.map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))?;
        let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        inside.retain(|file| has_extension(file, &["json", "jsonl"]) && !is_hidden(file));
        let strays = inside.extract_if(.., |file| is_stray(file));
        strays.for_each(|file| note(&format!("warning: {} is no wgbench record, and was passed over", file.display())));
        if inside.is_empty() {
            return Err(Error::Input(format!("{} holds no .json records; name the folder that does", path.display())));
        }
        // So `card.json` comes before `card-more.json`, as it does among the built-in records.
        inside.sort_by_key(|file| (file.with_extension(""), file.clone()));
        found.extend(inside);
    }
    Ok(found)
}

/// Whether a folder's `file` is something else than a record or llama-bench's output. A damaged record is no stray: leaving
/// it out could hide a card.
fn is_stray(file: &Path) -> bool {
    let is_ours = |text: String| {
        text.contains("\"tool\"") && text.contains("\"format\"") || LlamaBench::parse("", &text).is_some()
    };
    !files::read_up_to(file, MAX_RECORD_BYTES).is_ok_and(is_ours)
}

/// The records of `files`, none of which may be llama-bench's.
pub fn read(files: &[PathBuf]) -> Result<Vec<Run>> {
    let (runs, peers) = read_with_peers(files)?;
    let refusal =
        |peer: &LlamaBench| Err(Error::Input(format!("{} is llama-bench's output, and no record", peer.name)));
    peers.first().map_or(Ok(runs), refusal)
}

/// A file holds one record, or one on each line, as `--adapter all --json` prints them, or llama-bench's tests.
pub fn read_with_peers(files: &[PathBuf]) -> Result<(Vec<Run>, Vec<LlamaBench>)> {
    let mut peers = Vec::new();
    let mut runs = Vec::new();
    for path in files {
        let own = references(path).transpose()?.map(|own| own[0].1.to_owned());
        let (name, text) =
            (path.display().to_string(), own.map_or_else(|| files::read_up_to(path, MAX_RECORD_BYTES), Ok)?);
        let run = |name: String, text: &str| match Record::from_json(text) {
            Ok(record) => Ok(Run { name, record: figures::without_unchecked_figures(record) }),
            Err(error) => Err(Error::Input(format!("{name}: {error}"))),
        };
        let lines = || (1..).zip(text.lines()).filter(|(_, line): &(u32, &str)| !line.trim().is_empty());
        if let Some(peer) = LlamaBench::parse(&name, &text) {
            peers.push(peer?);
        } else if lines().count() > 1 && lines().next().is_some_and(|(_, line)| Record::from_json(line).is_ok()) {
            for (number, line) in lines() {
                runs.push(run(format!("{name}:{number}"), line)?);
            }
        } else {
            runs.push(run(name, &text)?);
        }
    }
    Ok((runs, peers))
}
