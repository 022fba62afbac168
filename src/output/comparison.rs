//! What `compare` prints.

#[cfg(feature = "cli")]
use super::columns;
use super::{
    Notes, WIDTH,
    grid::{Table, column, fits},
    models, wrap,
};
use crate::{
    compare::{Aside, Comparison, Pair, select},
    record::ModelRow,
    units::duration,
};

#[cfg(feature = "cli")]
fn header(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn list(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| wrap(&format!("  {line}"), "      ") + "\n").collect();
    if lines.is_empty() { lines } else { format!("\n{title}\n{lines}") }
}

fn interval(pair: &Pair) -> String {
    pair.ratio.ci95.map_or("-".to_owned(), |[low, high]| format!("{low:.3}–{high:.3}"))
}

fn verdict(pair: &Pair, notes: &mut Notes) -> String {
    let marks: String = pair.differences.iter().map(|difference| notes.mark(difference)).collect();
    format!("{}{marks}", pair.ratio.verdict)
}

fn before_and_now(before: &str, now: &str) -> String {
    if before == now { now.to_owned() } else { format!("{before} → {now}") }
}

/// A model has too many kernels to list, so only a user's file is named, or else the back end.
fn model_source(source: &str) -> &str {
    let (backend, kernels) = source.split_once('/').unwrap_or((source, ""));
    select::users_file(kernels).unwrap_or(backend)
}

fn with_interval_if_it_fits(table: impl Fn(bool) -> String) -> String {
    Some(table(true)).filter(|text| fits(text, WIDTH)).unwrap_or_else(|| table(false))
}

/// The source `new`, which need not name its back end if that is also `base`'s.
fn without_backend_of<'a>(base: &str, new: &'a str) -> &'a str {
    base.split_once('/').and_then(|(backend, _)| new.strip_prefix(backend)?.strip_prefix('/')).unwrap_or(new)
}

/// A line for each row, if need be without the interval. Only where that does not fit the screen either are cells broken.
fn in_time(pairs: &[&Pair], notes: &mut Notes) -> String {
    let verdicts: Vec<_> = pairs.iter().map(|pair| Some(verdict(pair, notes))).collect();
    let table = |has_interval: bool, is_broken: bool| {
        let label = |pair: &Pair| if is_broken { textwrap::fill(&pair.label, 32) } else { pair.label.clone() };
        let kernels = |pair: &Pair| {
            let [base, new] = [&pair.base_source, &pair.new_source].map(|source| source.trim_start_matches("wgpu/"));
            let gap = if is_broken { '\n' } else { ' ' };
            let names =
                if base == new { base.to_owned() } else { format!("{base} →{gap}{}", without_backend_of(base, new)) };
            [&[names][..], &pair.params].concat().join("\n")
        };
        Table::new(vec![
            column("workload", false, pairs, |pair| Some(label(pair))),
            column("kernel", false, pairs, |pair| Some(kernels(pair))),
            column("base", true, pairs, |pair| Some(duration(pair.base_ms))),
            column("new", true, pairs, |pair| Some(duration(pair.new_ms))),
            column("new/base", true, pairs, |pair| Some(format!("{:.3}", pair.ratio.ratio))),
            column("95% interval", true, pairs, |pair| has_interval.then(|| interval(pair))),
            ("verdict".to_owned(), false, verdicts.clone()),
        ])
        .in_columns()
    };
    let with_cells = |is_broken| with_interval_if_it_fits(|has_interval| table(has_interval, is_broken));
    Some(with_cells(false)).filter(|text| fits(text, WIDTH)).unwrap_or_else(|| with_cells(true))
}

/// Whole models, a line each. The interval is left out if the lines would not fit the screen with it.
fn in_tokens(pairs: &[&Pair], notes: &mut Notes) -> String {
    let verdicts: Vec<_> = pairs.iter().map(|pair| Some(verdict(pair, notes))).collect();
    let words = |title, cell: fn(&ModelRow, &ModelRow) -> String| {
        column(title, false, pairs, |pair| pair.models.as_ref().map(|(base, new)| cell(base, new)))
    };
    let sources = |pair: &Pair| before_and_now(model_source(&pair.base_source), model_source(&pair.new_source));
    let has_other_sources = pairs.iter().any(|pair| sources(pair) != "wgpu");
    let table = |has_interval: bool| {
        Table::new(vec![
            words("model", |_, new| new.name.clone()),
            words("format", |base, new| before_and_now(&base.format, &new.format)),
            words("test", |_, new| new.test.clone()),
            column("kernel", false, pairs, |pair| has_other_sources.then(|| sources(pair))),
            column("base,\ntokens/s", true, pairs, |pair| pair.base_tokens_per_s.map(models::rate)),
            column("new,\ntokens/s", true, pairs, |pair| pair.new_tokens_per_s.map(models::rate)),
            column("time,\nnew/base", true, pairs, |pair| Some(format!("{:.3}", pair.ratio.ratio))),
            column("95% interval", true, pairs, |pair| has_interval.then(|| interval(pair))),
            ("verdict".to_owned(), false, verdicts.clone()),
        ])
        .in_columns()
    };
    with_interval_if_it_fits(table)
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
    let table =
        columns([header(&["workload", "kernel", "base", "new", "new/base"])].into_iter().chain(rows), &[2, 3, 4]);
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
        vec![
            textwrap::fill(&miss.label, 44),
            miss.source.clone(),
            measured,
            predicted,
            format!("{:+.1}%", miss.error_percent),
        ]
    });
    let rows = [header(&["workload", "source", "measured", "predicted", "error"])].into_iter().chain(rows);
    let ops = validation
        .mape
        .iter()
        .map(|mape| vec![mape.op.clone(), mape.rows.to_string(), format!("{:.1}%", mape.percent)]);
    let ops = [header(&["operation", "rows", "MAPE"])].into_iter().chain(ops);
    format!("\n{}\n\n{}\n", columns(rows, &[2, 3, 4]), columns(ops, &[1, 2]))
        + &list("unmatched: the record has no checked time for these", validation.unmatched.iter().cloned())
}
