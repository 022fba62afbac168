//! What a record must be like to join `results/reference/`, where everyone's reports and the page will quote it.

use serde_json::Value;

use super::{
    scores::{LISTS, Rate},
    select::{self, Stack},
};
use crate::{DeviceKind, Record, Row};

/// What `host` may hold. None of them tells one machine from another.
const HOST_KEYS: [&str; 3] = ["os", "arch", "torch"];

/// How the paths of people's own folders begin.
const HOME_PATHS: [&str; 4] = ["/home/", "/users/", "\\users\\", "/root/"];

/// Each says that the figure is too low, or that the card was not left alone.
const DOUBTS: [&str; 3] = ["slow_clock", "shared_card", "hidden_tab"];

/// Whether a row breaks it, and the rest of a sentence about that row.
type Rule = (fn(&Row) -> bool, &'static str);

/// What keeps `record` out, each with its remedy. `others` are the records that the folder has, or will have.
pub fn problems(record: &Record, others: &[&Record]) -> Vec<String> {
    let mut found = Vec::new();
    if record.device.kind == DeviceKind::Software {
        found.push("it is of a software adapter; run on a real GPU".to_owned());
    }
    found.extend(missing_row(record, others).map(|id| {
        format!("it is not whole, since no record of this card has {id}; add what it lacks with `wgbench run quick --resume`")
    }));
    let rules: [Rule; 7] = [
        (Row::is_broken, "is wrong or failed; please report that as a bug instead"),
        (
            |row| !row.has_usual_inputs() || row.seed != 0,
            "has another --cache, --input-range or --seed; leave those out",
        ),
        (|row| row.stopped_by.as_deref() == Some("iters"), "was run with --iters; leave it out"),
        (|row| row.tuned == Some(true), "has tuned parameters; run with --no-tuned"),
        (|row| !row.sweep.is_empty(), "is part of a sweep; leave --sweep out"),
        (Row::is_users, "is of your own kernel; leave --kernel out"),
        (
            |row| row.warnings.iter().any(|warning| DOUBTS.contains(&warning.code.as_str())),
            "was disturbed; run again with the card idle",
        ),
    ];
    for (breaks, why) in rules {
        found.extend(record.results.iter().find(|row| breaks(row)).map(|row| format!("the row {} {why}", row.id)));
    }
    // The built-in suites set parameters only for a ladder's rungs, for emulation, and beside a default row.
    // A sweep has been refused above, with its own remedy.
    let is_quoted =
        |row: &&Row| row.overridden == Some(true) && row.sweep.is_empty() && row.rung.is_none() && !row.is_emulated();
    let overridden = select::each_kind(record).into_iter().find(is_quoted);
    found.extend(overridden.map(|row| format!("the row {} has parameters of your own; leave --param out", row.id)));
    let json = serde_json::to_value(record).unwrap_or_default();
    if json["device"]["overrides"].as_object().is_some_and(|overrides| !overrides.is_empty()) {
        found.push("it was run with --compute-units or --wave-size; leave those out".to_owned());
    }
    // A browser hides the card's name, so there the label gives it.
    let is_allowed = |key: &str| HOST_KEYS.contains(&key) || (key == "label" && record.device.api == "WebGPU");
    let private = record.host.keys().filter(|key| !is_allowed(key));
    found.extend(private.map(|key| format!("`host.{key}` could name your machine; delete that field")));
    found.extend(home_path(&json).map(|text| format!("`{text}` holds a path of your machine; delete that")));
    found
}

/// `run quick` ends with rows of these scores, so a run that was cut short or filtered lacks one.
fn missing_row(record: &Record, others: &[&Record]) -> Option<&'static str> {
    let same_card = others.iter().copied().filter(|other| other.device.name == record.device.name).chain([record]);
    let rows: Vec<_> = same_card.flat_map(|it| &it.results).filter(|row| Stack::of(row) == Stack::Wgpu).collect();
    let mut wanted = LISTS.score.iter().filter(|list| list.rate == Rate::Tflops).flat_map(|list| &list.rows);
    wanted.find(|id| rows.iter().all(|row| row.id != **id)).map(String::as_str)
}

fn home_path(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => HOME_PATHS.iter().any(|start| text.to_lowercase().contains(start)).then_some(text),
        Value::Array(items) => items.iter().find_map(home_path),
        Value::Object(fields) => fields.values().find_map(home_path),
        _ => None,
    }
}
