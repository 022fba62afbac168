//! What an edit has done to a user's kernel: the lines that `--watch` prints under its table.

use serde_json::Value;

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
    let [old, new] = [old, Some(new)].map(|row| serde_json::to_value(row).unwrap_or(Value::Null));
    let names = [("registers", "registers"), ("spill_bytes", "spilled bytes"), ("workgroup_bytes", "workgroup bytes")];
    let change = |(key, name): (&str, &str)| {
        let now = new["resources"][key].as_u64()?;
        let before = old["resources"][key].as_u64().filter(|&before| before != now);
        Some(format!("{name} {}{now}", before.map(|before| format!("{before} → ")).unwrap_or_default()))
    };
    names.into_iter().filter_map(change).collect()
}
