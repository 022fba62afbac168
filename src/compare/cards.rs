//! Several devices on the rows that they share, as speeds over the first one's.

use std::collections::HashMap;

use super::{
    scores::{self, Score},
    select::{self, Stack},
};
use crate::{Record, Row, record::figures, units};

/// A score or a workload that the devices share.
pub struct Line {
    pub name: String,
    /// The first device's own figure, with its unit and its marks.
    pub baseline: String,
    pub cells: Vec<Option<Cell>>,
}

/// One device's speed over the first one's.
pub struct Cell {
    pub ratio: f64,
    /// The ratio, with its marks.
    pub text: String,
    stands_in: bool,
}

/// One device's figure for a line.
#[derive(Clone)]
struct Entry {
    /// What matches it with another device's.
    key: String,
    name: String,
    speed: f64,
    shown: String,
    marks: Vec<&'static str>,
    /// Whether it is a browser's portable figure in the place of a native one.
    stands_in: bool,
}

/// The scores come first, and then the workloads in the first device's order. If no line is shared by all, those that
/// the first shares with any other stand in.
pub fn lines(records: &[&Record]) -> Vec<Line> {
    let has_native = !records.iter().all(|record| record.device.is_in_browser());
    let all: Vec<_> =
        records.iter().map(|record| entries(record, has_native && record.device.is_in_browser())).collect();
    let by_key: Vec<HashMap<_, _>> = all.iter().map(|own| own.iter().map(|it| (&it.key, it)).collect()).collect();
    let line = |base: &Entry| {
        let cell = |theirs: &Entry| {
            let ratio = theirs.speed / base.speed;
            Cell { ratio, text: select::marked(units::ratio(ratio), &theirs.marks), stands_in: theirs.stands_in }
        };
        Line {
            name: base.name.clone(),
            baseline: select::marked(base.shown.clone(), &base.marks),
            cells: by_key.iter().map(|theirs| theirs.get(&base.key).copied().map(cell)).collect(),
        }
    };
    let sharers = |line: &Line| line.cells.iter().flatten().count();
    let mut lines: Vec<_> = all.iter().take(1).flatten().map(line).filter(|line| sharers(line) > 1).collect();
    if lines.iter().any(|line| line.cells.iter().all(|cell| cell.as_ref().is_some_and(|cell| !cell.stands_in))) {
        lines.retain(|line| sharers(line) == records.len());
    }
    lines
}

/// An ordinary browser can run only portable code, so that is what it gets from a card. With `standing_in`, each
/// portable figure therefore also takes the place of a native one that the record lacks.
fn entries(record: &Record, standing_in: bool) -> Vec<Entry> {
    let scores = scores::of(record).into_iter().filter_map(|score| {
        let native = score.portable.then(|| Score { portable: false, rows: score.rows.clone(), ..score });
        Some((of_score(&score)?, native.and_then(|score| of_score(&score))))
    });
    // A peak sizes its work to the device, and two users' kernels need have nothing in common.
    let rows = select::each_kind(record).into_iter();
    let rows = rows.filter(|row| figures::peak_kind(row).is_none() && !row.is_experiment() && !row.is_users());
    let rows = rows.filter(|row| Stack::of(row) != Stack::Other).filter_map(|row| {
        let native = row.portable.then(|| Row { portable: false, ..row.clone() });
        Some((of_row(row)?, native.and_then(|row| of_row(&row))))
    });
    let (pairs, mut entries): (Vec<_>, _) = (scores.chain(rows).collect(), Vec::new());
    for (own, native) in &pairs {
        let lacking = native.clone().filter(|it| standing_in && pairs.iter().all(|(other, _)| other.key != it.key));
        entries.extend(lacking.map(|it| Entry {
            marks: [&["portable"], &it.marks[..]].concat(),
            stands_in: true,
            ..it
        }));
        entries.push(own.clone());
    }
    entries
}

fn of_score(score: &Score) -> Option<Entry> {
    let speed = score.value.ok()?;
    let shown = format!("{} {}", units::significant(speed), score.list.rate.unit());
    Some(Entry { key: score.name(), name: score.name(), speed, shown, marks: score.marks(), stands_in: false })
}

fn of_row(row: &Row) -> Option<Entry> {
    let (ms, kind) = (figures::time_ms(row)?, select::kind(row));
    Some(Entry {
        key: format!("{} {kind}", row.id),
        name: format!("{} ({kind})", row.label()),
        speed: 1.0 / ms,
        shown: figures::model_tokens_per_s(row)
            .map_or_else(|| units::duration(ms), |rate| format!("{} tokens/s", units::significant(rate))),
        marks: select::marks(row),
        stands_in: false,
    })
}
