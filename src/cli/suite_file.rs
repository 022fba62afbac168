//! Reads the file that `run` is given: a suite, a CSV of shapes, a library's log or a profile.

use std::{
    fs::File,
    io::{BufReader, Cursor, Read},
    path::Path,
};

use super::{files, model_file::with_model, note, records};
use crate::{Error, Result, Spec, Suite};

/// A file's kind is told from this much of its start.
const HEAD_BYTES: u64 = 64 << 10;

/// The fields of `overrides` replace those of every row.
pub fn read(name: &str, overrides: &Spec) -> Result<Suite> {
    let path = Path::new(name);
    if records::is_csv(path) {
        let text = files::read_text(path)?;
        return match is_of_tunable_op(&text) {
            true => Suite::from_log(name, text.as_bytes(), overrides).inspect(show_notes),
            false => Ok(records::predictions_in(path, &text, overrides)?.suite()),
        };
    }
    if records::has_extension(path, &["toml"]) {
        return parse(name, &files::read_text(path)?, overrides);
    }
    let unreadable = |error: std::io::Error| Error::Input(format!("cannot read {name}: {error}"));
    let file = File::open(path).map_err(unreadable)?;
    let bytes: Box<dyn Read> = if records::has_extension(path, &["gz"]) {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let (mut text, mut head) =
        (encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes), Vec::new());
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    let start = String::from_utf8_lossy(&head).into_owned();
    let whole = BufReader::new(Cursor::new(head).chain(text));
    let suite = if is_trace(&start) {
        Suite::from_trace(name, whole, overrides)?
    } else if is_suite(&start) {
        parse(name, &files::read_stream(path, whole)?, overrides)?
    } else {
        Suite::from_log(name, whole, overrides)?
    };
    show_notes(&suite);
    Ok(suite)
}

/// A model's file is looked for beside the suite's.
fn parse(name: &str, text: &str, overrides: &Spec) -> Result<Suite> {
    Suite::parse_with_models(name, text, overrides, &|row, model| {
        let beside = Path::new(name).with_file_name(model);
        with_model(row, if beside.exists() { beside.to_str().unwrap_or(model) } else { model })
    })
}

fn show_notes(suite: &Suite) {
    suite.notes().for_each(|text| note(&format!("note: {text}")));
}

/// TunableOp writes a CSV that has no header, and an operator in the first cell of each line.
fn is_of_tunable_op(text: &str) -> bool {
    text.lines().any(|line| line.split([',', ';', '\t']).next().is_some_and(|cell| cell.contains("TunableOp_")))
}

/// A log's first line may be JSON too, so a trace must open as a trace does.
fn is_trace(start: &str) -> bool {
    let mut marks = start.chars().filter(|c| !c.is_whitespace());
    match (marks.next(), marks.next()) {
        (Some('{'), _) => ["\"traceEvents\"", "\"schemaVersion\""].iter().any(|key| start.contains(key)),
        (Some('['), Some('{')) => start.contains("\"ph\""),
        _ => false,
    }
}

/// Its first line that is no comment starts with one of a suite's keys.
fn is_suite(start: &str) -> bool {
    let first =
        start.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let key = first.split(['=', ']']).next().unwrap_or_default().trim_matches(['[', ' ', '"']);
    ["row", "include", "budget_s", "row_budget_s"].contains(&key)
}
