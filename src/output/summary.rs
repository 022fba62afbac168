//! The tables of a report.

use std::collections::HashMap;

use super::{
    grid::{Table, column, percent, title},
    plain,
};
pub use crate::compare::select::{mode, stack_name};
use crate::{
    Record, Row,
    compare::{
        cards,
        fleet::{Group, LEAST_CARDS},
        llama_bench::LlamaBench,
        peers::Peers,
        select::{self, grouped, source},
    },
    record::figures,
    units::{self, significant},
};

/// Where a group's figures come from.
pub fn origin(group: &Group) -> String {
    match &group.runs[..] {
        [only] => format!("{}, {}", only.title(), only.record.timestamp),
        runs if runs.len() < LEAST_CARDS => runs.iter().map(|run| run.title()).collect::<Vec<_>>().join(" and "),
        runs => {
            let labels: Vec<_> = group.bad_cards().into_iter().filter_map(|run| run.record.label()).collect();
            let slow =
                if labels.is_empty() { String::new() } else { format!("; slow or wrong: {}", labels.join(", ")) };
            format!("{} records, each row their median; outliers: {}{slow}", runs.len(), outliers(group).rows.len())
        }
    }
}

/// The highest rate of each measured peak of arithmetic, in TFLOPS.
pub fn compute_peaks(record: &Record) -> Vec<(String, f64)> {
    let peaks = record.results.iter().chain(&record.peaks).filter_map(|row| {
        let kind = figures::peak_kind(row).filter(|kind| ["fma", "matrix"].contains(kind))?;
        let acc = if kind == "matrix" && row.acc == "f16" { " acc f16" } else { "" };
        Some((format!("{} {kind}{acc}", row.dtype), figures::tflops(row)?))
    });
    // In one order for every device: f32 first, and the matrix units last.
    let mut peaks = highest(peaks);
    peaks.sort_by_key(|(name, _)| (name.contains("matrix"), !name.starts_with("f32"), name.clone()));
    peaks
}

/// The highest value under each name.
pub fn highest(values: impl Iterator<Item = (String, f64)>) -> Vec<(String, f64)> {
    let named = grouped(values, |value| value.0.clone()).into_iter();
    named.filter_map(|same| same.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))).collect()
}

pub fn memory_peak_gbps(record: &Record) -> Option<f64> {
    figures::memory_peak_gbps(record.results.iter().chain(&record.peaks))
}

fn facts(group: &Group) -> Vec<(String, String)> {
    let device = &group.typical.device;
    let each = |fact: &dyn Fn(&Record) -> Option<String>| {
        let kinds = grouped(group.runs.iter().filter_map(|run| fact(&run.record)), String::clone);
        let count = |same: &Vec<String>| {
            if kinds.len() > 1 { format!("{} (×{})", same[0], same.len()) } else { same[0].clone() }
        };
        (!kinds.is_empty()).then(|| kinds.iter().map(count).collect::<Vec<_>>().join(", "))
    };
    let units = device.compute_units.clone();
    let verdict = units.as_ref().map(|units| {
        let value = units.value.map_or("unknown".to_owned(), |value| value.to_string());
        units.verdict.as_ref().map_or(value.clone(), |verdict| format!("{value} ({verdict})"))
    });
    let fixed = [
        ("kind", Some(device.kind.to_string())),
        ("API", Some(device.api.clone())),
        ("driver", each(&|record| record.device.driver.clone())),
        (
            "system",
            each(&|record| Some(format!("{} {}", plain(record.host.get("os")?), plain(record.host.get("arch")?)))),
        ),
        (
            "wgbench",
            each(&|Record { tool, .. }| Some(format!("{} {}", tool.version, tool.commit.as_deref().unwrap_or("")))),
        ),
        ("wgpu", each(&|record| record.tool.wgpu.clone())),
        ("naga", each(&|record| record.tool.naga.clone())),
        ("memory", device.memory_bytes.map(units::bytes)),
        ("subgroup, reported", device.subgroup.as_ref().map(ToString::to_string)),
        ("subgroup, observed", device.subgroup.as_ref().and_then(|sizes| sizes.observed).map(|size| size.to_string())),
        ("compute units", verdict),
    ];
    let counts = units.into_iter().flat_map(|units| units.sources).filter_map(|count| {
        Some((
            format!("compute units by {}", count.source),
            format!("{} {}", count.value?, count.unit.unwrap_or_default()),
        ))
    });
    let limits = device.limits.iter().filter(|(name, _)| {
        ["Compute", "StorageBufferBindingSize", "maxBufferSize"].iter().any(|part| name.contains(part))
    });
    let fixed = fixed.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    fixed.chain(counts).chain(limits.map(|(name, value)| (name.clone(), plain(value)))).collect()
}

/// A column for each group, and a row for each name among `entries`.
fn across(groups: &[Group], corner: &str, figures: bool, entries: impl Fn(&Group) -> Vec<(String, String)>) -> Table {
    let entries: Vec<_> = groups.iter().map(entries).collect();
    let names: Vec<_> = grouped(entries.iter().flatten(), |&entry| &entry.0).iter().map(|same| &same[0].0).collect();
    let columns = groups.iter().zip(&entries).map(|(group, own)| {
        let own: HashMap<_, _> = own.iter().rev().map(|(name, value)| (name, value)).collect();
        column(&title(group), figures, &names, |&name| own.get(name).map(|&value| value.clone()))
    });
    Table::new([column(corner, false, &names, |&name| Some(name.clone()))].into_iter().chain(columns).collect())
}

/// Identity, limits, and the evidence for subgroup size and compute units.
pub fn devices(groups: &[Group]) -> Table {
    across(groups, "device", false, facts)
}

pub const CARDS_NOTE: &str =
    "Each figure is a speed as a multiple of the baseline's, on the rows that the cards share.";

/// The rows that the devices share, as speeds over the first one's. It is empty for a single device.
pub fn cards(groups: &[Group]) -> Table {
    let lines = cards::lines(&groups.iter().map(|group| &group.typical).collect::<Vec<_>>());
    let each = groups.iter().enumerate().map(|(at, group)| match at {
        0 => column(&format!("{} (baseline)", title(group)), true, &lines, |line| Some(line.baseline.clone())),
        _ => column(&title(group), true, &lines, |line| Some(line.cells[at].as_ref()?.text.clone())),
    });
    Table::new([column("shared row", false, &lines, |line| Some(line.name.clone()))].into_iter().chain(each).collect())
}

/// Each workload's time on each device.
pub fn side_by_side(groups: &[Group]) -> Table {
    across(groups, "workload", true, |group| {
        let rows = select::each_kind(&group.typical).into_iter().filter(|row| figures::peak_kind(row).is_none());
        let cell = |row: &Row| match (figures::time_ms(row), figures::tflops(row)) {
            _ if figures::model_tokens_per_s(row).is_some() => {
                format!("{} tokens/s", super::models::rate(row.tokens_per_s.unwrap_or_default()))
            }
            (Some(ms), Some(rate)) => format!("{} · {} TFLOPS", units::duration(ms), significant(rate)),
            (Some(ms), None) => units::duration(ms),
            (None, _) => row.status.to_string(),
        };
        rows.map(|row| {
            (
                format!("{} ({}{})", row.label(), stack_name(row), mode(row)),
                select::marked(cell(row), &select::marks(row)),
            )
        })
        .collect()
    })
}

pub fn results(record: &Record) -> Table {
    let (rows, peers) = (&record.results, Peers::new(&record.results));
    let kernel = |row| {
        Some(
            [vec![source(row)], peers.telling_params(row)].concat().join(" ")
                + &mode(row)
                + if row.tuned == Some(true) { ", tuned" } else { "" },
        )
    };
    let notes = |row: &Row| {
        let notes = row.reason.iter().chain(row.warnings.iter().map(|warning| &warning.message));
        notes.cloned().reduce(|all, note| format!("{all}; {note}"))
    };
    Table::new(vec![
        column("workload", false, rows, |row| Some(row.label())),
        column("kernel", false, rows, kernel),
        column("calls", true, rows, |row| row.calls.map(|calls| calls.to_string())),
        column("time", true, rows, |row| figures::time_ms(row).map(units::duration)),
        column("±", true, rows, |row| {
            crate::compare::ratio::sample_noise(row).map(|log| percent(log.exp_m1().max(0.001)))
        }),
        column("TFLOPS", true, rows, |row| figures::tflops(row).map(significant)),
        column("GB/s", true, rows, |row| figures::checked(row, row.gbps).map(significant)),
        column("tokens/s", true, rows, |row| figures::model_tokens_per_s(row).map(significant)),
        column(figures::LAYER_TOKENS, true, rows, |row| figures::layer_tokens_per_s(row).map(significant)),
        column("of peak", true, rows, |row| figures::peak_share(row).map(percent)),
        column("bound by", false, rows, |row| row.bound_by.clone()),
        column("of ours", true, rows, |row| peers.against_ours(row).map(percent)),
        column("of vendor", true, rows, |row| peers.vendor_share(row).map(percent)),
        column("check", false, rows, |row| Some(row.status.to_string())),
        column("notes", false, rows, notes),
    ])
}

pub fn answers(record: &Record) -> Table {
    let lines = super::answers::lines(record);
    Table::new(vec![
        column("topic", false, &lines, |line| Some(line.0.to_owned())),
        column("answer", false, &lines, |line| Some(line.1.clone())),
    ])
}

/// A row for each record that stands out, with its worst result.
pub fn outliers(group: &Group) -> Table {
    let cards = grouped(&group.outliers, |outlier| std::ptr::from_ref(outlier.run));
    Table::new(vec![
        column("outlier", false, &cards, |found| Some(found[0].run.title())),
        column("worst row", false, &cards, |found| {
            Some(format!("{} ({})", found[0].row.label(), source(found[0].row)))
        }),
        column("against the median", false, &cards, |found| {
            Some(match found[0].ratio {
                Some(ratio) if ratio > 1.0 => format!("slow: {ratio:.2}× the time"),
                Some(ratio) => format!("fast: {ratio:.2}× the time"),
                None => found[0].row.status.to_string(),
            })
        }),
        column("PCI", false, &cards, |found| found[0].run.record.device.pci.clone()),
        column("rows", true, &cards, |found| Some(found.len().to_string())),
    ])
}

/// What a report opens with, each under its title: the cards' scores, their models, and those beside llama.cpp.
pub fn opening(groups: &[Group], peers: &[LlamaBench]) -> Vec<(&'static str, Table)> {
    let all = [
        ("Scores", super::scores::brief(groups)),
        ("Models", super::models::of_cards(groups)),
        (super::peer::TITLE, super::peer::table(groups, peers)),
    ];
    all.into_iter().filter(|(_, table)| !table.rows.is_empty()).collect()
}
