//! What `compare` prints.

use super::{Notes, columns, models, wrap};
use crate::{
    compare::{Aside, Comparison},
    units::duration,
};

fn header(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn list(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| wrap(&format!("  {line}"), "      ") + "\n").collect();
    if lines.is_empty() { lines } else { format!("\n{title}\n{lines}") }
}

pub fn records(comparison: &Comparison) -> String {
    let mut notes = Notes::default();
    let has_rates = comparison.rows.iter().any(|pair| pair.new_tokens_per_s.is_some());
    let ratio = if has_rates { "time, new/base" } else { "new/base" };
    let mut rows = vec![header(&["workload", "kernel", "base", "new", ratio, "95% interval", "verdict"])];
    for pair in &comparison.rows {
        let marks: String = pair.differences.iter().map(|difference| notes.mark(difference)).collect();
        let verdict = format!("{}{marks}", pair.ratio.verdict);
        let [base, new] = [&pair.base_source, &pair.new_source].map(|source| source.trim_start_matches("wgpu/"));
        let kernels = if base == new { base.to_owned() } else { format!("{base} →\n{new}") };
        // A model's kernels are many, and its users think in tokens a second.
        let rates = pair.base_tokens_per_s.zip(pair.new_tokens_per_s);
        let [before, now] = rates.map_or([pair.base_ms, pair.new_ms].map(duration), |(base, new)| {
            [base, new].map(|it| format!("{} tokens/s", models::rate(it)))
        });
        rows.push(vec![
            textwrap::fill(&pair.label, if rates.is_some() { 24 } else { 32 }),
            if rates.is_some() { String::new() } else { [&[kernels][..], &pair.params].concat().join("\n") },
            before,
            now,
            format!("{:.3}", pair.ratio.ratio),
            pair.ratio.ci95.map_or("-".to_owned(), |[low, high]| format!("{low:.3}–{high:.3}")),
            verdict,
        ]);
    }
    let table = comparison.geomean.map(|mean| {
        let count = comparison.rows.len();
        format!("\n{}\n\ngeometric mean of new/base time: {mean:.3} ({count} matched)\n", columns(rows, &[2, 3, 4, 5]))
    });
    let aside = |row: &Aside| {
        format!("{} {}: {}", row.id, [std::slice::from_ref(&row.source), &row.params].concat().join(" "), row.reason)
    };
    let notes = (1..).zip(notes.texts).map(|(number, note): (u32, _)| format!("[{number}] {note}"));
    table.unwrap_or_default()
        + &list("broken", comparison.broken.iter().map(aside))
        + &list("what else differs", comparison.differences.iter().cloned().chain(notes))
        + &list("unmatched", comparison.unmatched.iter().map(aside))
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
