//! What a program's calls take in all, for a record whose rows came with counts.

use std::collections::HashSet;

use crate::{
    Record, Row,
    compare::{
        peers::Peers,
        select::{self, Stack, grouped},
    },
    record::figures,
    units::{duration, ratio},
};

use super::grid::percent;

/// How many rows a line names.
const NAMED: usize = 3;

/// The time of all of a row's calls.
fn weighted_ms(row: &Row) -> Option<f64> {
    Some(figures::time_ms(row)? * row.calls? as f64)
}

fn calls<'a>(rows: impl IntoIterator<Item = &'a Row>) -> u64 {
    rows.into_iter().filter_map(|row| row.calls).fold(0, u64::saturating_add)
}

pub fn lines(record: &Record) -> Vec<String> {
    let counted: Vec<_> = record.results.iter().filter(|row| row.calls.is_some()).collect();
    if counted.is_empty() {
        return Vec::new();
    }
    let workloads: Vec<&Row> = grouped(counted, |&row| &row.id).iter().map(|same| same[0]).collect();
    let (peers, all) = (Peers::new(&record.results), calls(workloads.iter().copied()));
    let total = |name: &str, timed: &[&Row]| {
        let (ms, covered) = (timed.iter().filter_map(|row| weighted_ms(row)).sum(), calls(timed.iter().copied()));
        let part = if covered == all { "all".to_owned() } else { format!("{covered} of the") };
        format!("{name}: {} for {part} {all} calls", duration(ms))
    };
    let ours = select::each_kind(record).into_iter().filter(|row| !row.is_vendor() && weighted_ms(row).is_some());
    let mut kinds = grouped(ours, |row| select::kind(row));
    kinds.sort_by_key(|rows| Stack::of(rows[0]) != Stack::Wgpu);

    let mut lines = Vec::new();
    for rows in &kinds {
        let pairs = rows.iter().filter_map(|row| Some([weighted_ms(row)?, weighted_ms(peers.vendor(row)?)?]));
        let against = pairs
            .reduce(|a, b| [a[0] + b[0], a[1] + b[1]])
            .map(|[own, vendor]| format!(", {} the vendor's time on the rows that both ran", ratio(own / vendor)));
        lines.push(total(&select::kind(rows[0]), rows) + &against.unwrap_or_default());
    }
    let vendor: Vec<_> = workloads.iter().filter_map(|row| peers.vendor(row)).collect();
    lines.extend((!vendor.is_empty()).then(|| total("vendor", &vendor)));
    if let Some(rows) = kinds.first() {
        lines.push(format!("costliest in {}: {}", select::kind(rows[0]), costliest(rows)));
        let timed: HashSet<_> = rows.iter().map(|row| &row.id).collect();
        let untimed: Vec<_> = workloads.iter().filter(|row| !timed.contains(&row.id)).map(|row| row.label()).collect();
        let more = if untimed.len() > NAMED { format!(", and {} more", untimed.len() - NAMED) } else { String::new() };
        let named = untimed.iter().take(NAMED).cloned().reduce(|a, b| format!("{a}; {b}"));
        lines.extend(named.map(|named| format!("no time in {}: {named}{more}", select::kind(rows[0]))));
    }
    let left_out = record.left_out.iter().map(|(kind, count)| format!("{kind} ×{count}"));
    lines.extend(left_out.reduce(|a, b| format!("{a}; {b}")).map(|all| format!("calls that cannot be run: {all}")));
    lines
}

fn costliest(rows: &[&Row]) -> String {
    let mut costs: Vec<_> = rows.iter().filter_map(|&row| Some((weighted_ms(row)?, row))).collect();
    costs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let whole: f64 = costs.iter().map(|cost| cost.0).sum();
    let named = costs.iter().take(NAMED).map(|(ms, row)| format!("{} ({})", row.label(), percent(ms / whole)));
    named.collect::<Vec<_>>().join("; ")
}
