//! What a record must be like to join `results/reference/`, where everyone's reports and the page will quote it.

use serde_json::Value;

use super::{
    scores::LISTS,
    select::{self, Stack},
};
use crate::{DeviceKind, Record, Row, Spec, Suite, record::figures};

/// What `host` may hold. None of them tells one machine from another.
const HOST_KEYS: [&str; 3] = ["os", "arch", "torch"];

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
    if record.results.iter().all(|row| figures::time_ms(row).is_none()) {
        found.push("none of its rows has a checked time; each says why".to_owned());
    }
    found.extend(missing_row(record, others).map(|id| {
        format!("it is not whole, since it has no time for {id}; add what it lacks with `wgbench run quick --resume`")
    }));
    let rules: [Rule; 8] = [
        (Row::is_broken, "is wrong or failed; please report that as a bug instead"),
        (
            |row| !row.has_usual_inputs() || row.seed != 0,
            "has another --cache, --input-range or --seed; leave those out",
        ),
        (|row| row.stopped_by.as_deref() == Some("iters"), "was run with --iters; leave it out"),
        (|row| row.tuned == Some(true), "has tuned parameters; run with --no-tuned"),
        (|row| row.no_matrix == Some(true), "was run with --no-matrix; leave it out"),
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
    found.extend(
        named_row(record).map(|row| format!("the row {} has a kernel that was named; leave --kernel out", row.id)),
    );
    let broken_peak = record.peaks.iter().find(|row| row.is_broken());
    found.extend(
        broken_peak.map(|row| format!("the peak {} is wrong or failed; please report that as a bug instead", row.id)),
    );
    let json = serde_json::to_value(record).unwrap_or_default();
    if json["device"]["overrides"].as_object().is_some_and(|overrides| !overrides.is_empty()) {
        found.push("it was run with --compute-units or --wave-size; leave those out".to_owned());
    }
    // A browser hides the card's name, so there the label gives it.
    let is_allowed = |key: &str| HOST_KEYS.contains(&key) || (key == "label" && record.device.is_in_browser());
    let private = record.host.keys().filter(|key| !is_allowed(key));
    found.extend(private.map(|key| format!("`host.{key}` could name your machine; delete that field")));
    found.extend(text_with_path(&json).map(|text| format!("`{text}` holds a path of your machine; delete that")));
    found
}

/// A row of a score that has no checked time. A run of `quick` must have them all itself. Another suite's may rely on
/// the `others` of its card.
fn missing_row(record: &Record, others: &[&Record]) -> Option<&'static str> {
    let card = |it: &Record| (it.device.name.clone(), it.device.api.clone(), it.label().map(str::to_owned));
    let relies = !is_of_quick(record);
    let sources = others.iter().copied().filter(|other| relies && card(other) == card(record)).chain([record]);
    let counts = |row: &&Row| Stack::of(row) == Stack::Wgpu && figures::time_ms(row).is_some();
    let rows: Vec<_> = sources.flat_map(|it| &it.results).filter(counts).collect();
    let mut wanted = LISTS.for_record(record).flat_map(|list| &list.rows);
    wanted.find(|id| rows.iter().all(|row| row.id != **id)).map(String::as_str)
}

/// Whether it has only rows that `run quick` makes, with the f16 row that stands beside quantised weights.
fn is_of_quick(record: &Record) -> bool {
    let Ok(quick) = Suite::built_in("quick", &Spec::default()) else { return false };
    let workloads = quick.workloads().flat_map(|it| [Some(it.clone()), it.in_f16()]).flatten();
    let ids: Vec<_> = workloads.map(|it| it.to_string()).collect();
    record.results.iter().all(|row| row.rung.is_none() && ids.contains(&row.id))
}

/// A row whose kernel was named, and that would be quoted for its workload. Only a ladder and the experiments of
/// `run arith` have to name theirs.
fn named_row(record: &Record) -> Option<&Row> {
    let has_experiments = record.results.iter().any(Row::is_experiment);
    select::each_kind(record).into_iter().find(|row| row.is_named() && row.rung.is_none() && !has_experiments)
}

/// The first key or text in `value` that holds a path.
fn text_with_path(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => has_path(text).then_some(text),
        Value::Array(items) => items.iter().find_map(text_with_path),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, value)| has_path(key).then_some(key.as_str()).or(text_with_path(value)))
        }
        _ => None,
    }
}

/// Any folder may be named after its owner, so this goes by the form of a path, and not by a list of places.
fn has_path(text: &str) -> bool {
    let mut words = text.split(|c: char| c.is_whitespace() || "\"'`()[]{}<>=,;|".contains(c));
    words.any(|word| {
        let is_web_address = word.starts_with("http://") || word.starts_with("https://");
        let is_rooted = |part: &str| match part.split_once(['/', '\\']) {
            Some((start, rest)) => {
                !rest.is_empty() && (["", ".", ".."].contains(&start) || start.starts_with(['~', '$', '%']))
            }
            None => false,
        };
        // A colon follows a drive's letter, and parts the folders of a search path.
        !is_web_address && word.split(':').any(is_rooted)
    })
}

#[cfg(test)]
mod tests {
    use super::has_path;

    #[test]
    fn a_path_is_known_by_its_form() {
        let paths = [
            "in /scratch/ann/lib",
            "`/data`",
            r"C:\Work\ann",
            "D:/ann",
            r"\\host\ann",
            "~ann/x",
            "../ann",
            "A=x:/mnt/ann",
        ];
        paths.iter().for_each(|text| assert!(has_path(text), "{text}"));
        let others = ["gemm/f16/m=1", "GB/s", "M / TILE", "RTX 4090/PCIe/SSE2", "0000:c1:00.0", "https://wgpu.rs/doc"];
        others.iter().for_each(|text| assert!(!has_path(text), "{text}"));
    }
}
