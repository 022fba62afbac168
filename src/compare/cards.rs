//! Several devices on the rows that they share, as speeds over the first one's.

use std::collections::HashMap;

use super::{
    scores,
    select::{self, Stack},
};
use crate::{Record, record::figures, units};

/// A score or a workload that the devices share.
pub struct Line {
    pub name: String,
    /// The first device's own figure, with its unit.
    pub baseline: String,
    /// Each device's speed over the first one's.
    pub ratios: Vec<Option<f64>>,
}

/// One device's figure for a line: what matches it with another's, its name, its speed, and how that reads.
type Entry = (String, String, f64, String);

/// The scores come first, and then the workloads in the first device's order. If no line is shared by all, those that
/// the first shares with any other stand in.
pub fn lines(records: &[&Record]) -> Vec<Line> {
    let all: Vec<_> = records.iter().map(|record| entries(record)).collect();
    let speeds: Vec<HashMap<_, _>> = all.iter().map(|own| own.iter().map(|it| (&it.0, it.2)).collect()).collect();
    let line = |(key, name, speed, shown): &Entry| Line {
        name: name.clone(),
        baseline: shown.clone(),
        ratios: speeds.iter().map(|theirs| Some(theirs.get(key)? / speed)).collect(),
    };
    let sharers = |line: &Line| line.ratios.iter().flatten().count();
    let mut lines: Vec<_> = all.iter().take(1).flatten().map(line).filter(|line| sharers(line) > 1).collect();
    if lines.iter().any(|line| sharers(line) == records.len()) {
        lines.retain(|line| sharers(line) == records.len());
    }
    lines
}

fn entries(record: &Record) -> Vec<Entry> {
    let scores = scores::of(record).into_iter().filter_map(|score| {
        let value = score.value.ok()?;
        Some((score.name(), score.name(), value, format!("{} {}", units::significant(value), score.list.rate.unit())))
    });
    // A peak sizes its work to the device, and two users' kernels need have nothing in common.
    let rows = select::each_kind(record).into_iter();
    let rows = rows.filter(|row| figures::peak_kind(row).is_none() && !row.is_experiment() && !row.is_users());
    let rows = rows.filter(|row| Stack::of(row) != Stack::Other).filter_map(|row| {
        let (ms, kind) = (figures::time_ms(row)?, select::kind(row));
        Some((format!("{} {kind}", row.id), format!("{} ({kind})", row.label()), 1.0 / ms, units::duration(ms)))
    });
    scores.chain(rows).collect()
}
