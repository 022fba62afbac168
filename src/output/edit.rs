//! What an edit has done to a user's kernel: the lines that `--watch` prints under its table.

use super::{terminal::printable, wrap};
use crate::{
    Record, Row,
    compare::{
        ratio::{self, Ratio},
        select::{self, Stack},
    },
    record::figures,
    units,
};

/// A line for each workload. A sweep is represented by its winner.
pub fn render(last_good: Option<&Record>, new: &Record) -> String {
    let earlier = last_good.map(own_rows).unwrap_or_default();
    let line = |row: &Row| {
        let old = earlier.iter().copied().find(|old| old.id == row.id && figures::time_ms(old).is_some());
        let time = old.and_then(|old| time(old, row, ratio::run_noise(&new.device, row)));
        let parts: Vec<_> = time.into_iter().chain(resources(old, row)).collect();
        let line = format!("{}: {}", row.label(), parts.join("; "));
        (!parts.is_empty()).then(|| format!("\n{}\n", wrap(&line, "    ")))
    };
    printable(&own_rows(new).into_iter().filter_map(line).collect::<String>())
}

fn own_rows(record: &Record) -> Vec<&Row> {
    select::defaults(record).into_iter().filter(|row| Stack::of(row) == Stack::Users).collect()
}

fn time(old: &Row, new: &Row, noise: f64) -> Option<String> {
    let before = units::duration(figures::time_ms(old)?);
    Some(match Ratio::of(old, new, noise) {
        Some(Ratio { ratio, verdict, .. }) => {
            let now = units::duration(figures::time_ms(new)?);
            format!("{before} → {now} since the last good run ({:+.1}%, {verdict})", 100.0 * (ratio - 1.0))
        }
        None => format!("{}; the last good run took {before}", new.status),
    })
}

/// What the compiler made of it, where the driver tells.
fn resources(old: Option<&Row>, new: &Row) -> Vec<String> {
    let [before, now] = [old, Some(new)].map(|row| {
        let known = row.and_then(|row| row.resources.as_ref());
        known.map_or([None; 3], |it| [it.registers, it.spill_bytes, it.workgroup_bytes])
    });
    let change = |(at, name): (usize, &str)| {
        let before = before[at].filter(|_| before[at] != now[at]).map(|before| format!("{before} → "));
        Some(format!("{name} {}{}", before.unwrap_or_default(), now[at]?))
    };
    ["registers", "spilled bytes", "workgroup bytes"].into_iter().enumerate().filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(ms: f64, registers: u64) -> Record {
        let mut record = Record::from_json(include_str!("../../tests/fixtures/record-format-1.json")).unwrap();
        record.results.truncate(1);
        let row = &mut record.results[0];
        (row.kernel, row.median_ms, row.ci95_ms) = (Some("mine.wgsl".to_owned()), Some(ms), Some([ms, ms]));
        row.origin = Some(crate::Origin::User);
        row.resources = serde_json::from_value(json!({"registers": registers, "spill_bytes": 0})).unwrap();
        record
    }

    #[test]
    fn an_edit_shows_its_change_in_time_and_in_registers() {
        let shown = render(Some(&record(2.0, 64)), &record(1.5, 96)).split_whitespace().collect::<Vec<_>>().join(" ");
        let right = "2.00 ms → 1.50 ms since the last good run (-25.0%, faster); registers 64 → 96; spilled bytes 0";
        assert_eq!(shown, format!("gemm f32 256³: {right}"));
    }
}
