//! What `compare` prints.

#[cfg(feature = "cli")]
use super::columns;
use super::{
    Notes, WIDTH,
    grid::{Column, Table, column},
    models, wrap,
};
use crate::{
    compare::{Aside, Comparison, Pair, select},
    record::ModelRow,
    units::duration,
};

/// The column that a table does without where its rows would not fit the screen.
const INTERVAL: &str = "95% interval";

#[cfg(feature = "cli")]
fn header(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// A table of workloads, with what ran each and three figures.
#[cfg(feature = "cli")]
fn of_workloads(names: [&str; 5], rows: impl Iterator<Item = Vec<String>>) -> String {
    Table { header: header(&names), rows: rows.collect(), figures: vec![2, 3, 4] }.in_lines(&[], WIDTH)
}

fn list(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| wrap(&format!("  {line}"), "      ") + "\n").collect();
    if lines.is_empty() { lines } else { format!("\n{title}\n{lines}") }
}

fn interval(pair: &Pair) -> String {
    pair.ratio.ci95.map_or("-".to_owned(), |[low, high]| format!("{low:.3}–{high:.3}"))
}

fn verdicts(pairs: &[&Pair], notes: &mut Notes) -> Column {
    let verdict = |pair: &&Pair| {
        let marks: String = pair.differences.iter().map(|difference| notes.mark(difference)).collect();
        Some(format!("{}{marks}", pair.ratio.verdict))
    };
    ("verdict".to_owned(), false, pairs.iter().map(verdict).collect())
}

fn before_and_now(before: &str, now: &str) -> String {
    if before == now { now.to_owned() } else { format!("{before} → {now}") }
}

/// A model has too many kernels to list, so only a user's file is named, or else the back end.
fn model_source(source: &str) -> &str {
    let (backend, kernels) = source.split_once('/').unwrap_or((source, ""));
    select::users_file(kernels).unwrap_or(backend)
}

/// The source `new`, which need not name its back end if that is also `base`'s.
fn without_backend_of<'a>(base: &str, new: &'a str) -> &'a str {
    base.split_once('/').and_then(|(backend, _)| new.strip_prefix(backend)?.strip_prefix('/')).unwrap_or(new)
}

fn in_time(pairs: &[&Pair], notes: &mut Notes) -> String {
    let kernels = |pair: &Pair| {
        let [base, new] = [&pair.base_source, &pair.new_source].map(|source| source.trim_start_matches("wgpu/"));
        let names = if base == new { base.to_owned() } else { format!("{base} → {}", without_backend_of(base, new)) };
        [&[names][..], &pair.params].concat().join(" ")
    };
    Table::new(vec![
        column("workload", false, pairs, |pair| Some(pair.label.clone())),
        column("kernel", false, pairs, |pair| Some(kernels(pair))),
        column("base", true, pairs, |pair| Some(duration(pair.base_ms))),
        column("new", true, pairs, |pair| Some(duration(pair.new_ms))),
        column("new/base", true, pairs, |pair| Some(format!("{:.3}", pair.ratio.ratio))),
        column(INTERVAL, true, pairs, |pair| Some(interval(pair))),
        verdicts(pairs, notes),
    ])
    .in_lines(&[INTERVAL], WIDTH)
}

/// Whole models, a line each.
fn in_tokens(pairs: &[&Pair], notes: &mut Notes) -> String {
    let words = |title, cell: fn(&ModelRow, &ModelRow) -> String| {
        column(title, false, pairs, |pair| pair.models.as_ref().map(|(base, new)| cell(base, new)))
    };
    let sources = |pair: &Pair| before_and_now(model_source(&pair.base_source), model_source(&pair.new_source));
    let has_other_sources = pairs.iter().any(|pair| sources(pair) != "wgpu");
    Table::new(vec![
        words("model", |_, new| new.name.clone()),
        words("format", |base, new| before_and_now(&base.format, &new.format)),
        words("test", |_, new| new.test.clone()),
        column("kernel", false, pairs, |pair| has_other_sources.then(|| sources(pair))),
        column("base,\ntokens/s", true, pairs, |pair| pair.base_tokens_per_s.map(models::rate)),
        column("new,\ntokens/s", true, pairs, |pair| pair.new_tokens_per_s.map(models::rate)),
        column("time,\nnew/base", true, pairs, |pair| Some(format!("{:.3}", pair.ratio.ratio))),
        column(INTERVAL, true, pairs, |pair| Some(interval(pair))),
        verdicts(pairs, notes),
    ])
    .in_lines(&[INTERVAL], WIDTH)
}

/// A line for each of `rows`. A model has its label, unless only their ids tell two rows apart.
fn asides(rows: &[Aside]) -> impl Iterator<Item = String> {
    rows.iter().map(|row| {
        let has_namesake = || rows.iter().any(|other| other.model == row.model && other.id != row.id);
        let name = match &row.model {
            Some(label) if !has_namesake() => format!("{label}, {}", model_source(&row.source)),
            _ => format!("{} {}", row.id, row.source),
        };
        format!("{}: {}", [&[name][..], &row.params].concat().join(" "), row.reason)
    })
}

pub fn records(comparison: &Comparison) -> String {
    let mut notes = Notes::default();
    let (models, others): (Vec<_>, Vec<_>) =
        comparison.rows.iter().partition(|pair| pair.base_tokens_per_s.and(pair.new_tokens_per_s).is_some());
    let tables = [
        (!others.is_empty()).then(|| in_time(&others, &mut notes)),
        (!models.is_empty()).then(|| in_tokens(&models, &mut notes)),
        comparison
            .geomean
            .map(|mean| format!("geometric mean of new/base time: {mean:.3} ({} matched)", comparison.rows.len())),
    ];
    let notes = (1..).zip(notes.texts).map(|(number, note): (u32, _)| format!("[{number}] {note}"));
    tables.into_iter().flatten().map(|text| format!("\n{text}\n")).collect::<String>()
        + &list("broken", asides(&comparison.broken))
        + &list("what else differs", comparison.differences.iter().cloned().chain(notes))
        + &list("unmatched", asides(&comparison.unmatched))
}

/// What `--compile-times` prints in place of the times of the runs.
#[cfg(feature = "cli")]
pub fn compile_times(comparison: &Comparison) -> String {
    let rows = comparison.rows.iter().filter_map(|pair| {
        let (base, new) = pair.base_compile_ms.zip(pair.new_compile_ms)?;
        Some(vec![
            pair.label.clone(),
            pair.new_source.clone(),
            duration(base),
            duration(new),
            format!("{:.3}", new / base),
        ])
    });
    let table = of_workloads(["workload", "kernel", "base", "new", "new/base"], rows);
    let mean = comparison.compile.map(|mean| {
        let interval = mean.ci95.map(|[low, high]| format!(" ({low:.3}–{high:.3})")).unwrap_or_default();
        format!("\n{table}\n\ngeometric mean of new/base compile time: {:.3}{interval}, {}\n", mean.ratio, mean.verdict)
    });
    mean.unwrap_or_default() + &list("what else differs", comparison.differences.iter().cloned())
}

#[cfg(feature = "cli")]
pub fn predictions(validation: &crate::compare::predictions::Validation) -> String {
    let rows = validation.rows.iter().map(|miss| {
        let (measured, predicted) = (duration(miss.measured_ms), duration(miss.predicted_ms));
        vec![miss.label.clone(), miss.source.clone(), measured, predicted, format!("{:+.1}%", miss.error_percent)]
    });
    let rows = of_workloads(["workload", "source", "measured", "predicted", "error"], rows);
    let ops = validation
        .mape
        .iter()
        .map(|mape| vec![mape.op.clone(), mape.rows.to_string(), format!("{:.1}%", mape.percent)]);
    let ops = [header(&["operation", "rows", "MAPE"])].into_iter().chain(ops);
    format!("\n{rows}\n\n{}\n", columns(ops, &[1, 2]))
        + &list("unmatched: the record has no checked time for these", validation.unmatched.iter().cloned())
}
