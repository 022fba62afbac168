//! Where the time of a workload of several steps goes.

use super::columns;
use crate::{Row, units};

/// Empty for a row without timed steps.
pub fn render(row: &Row) -> String {
    let (Some(whole_ms), Some(sum_ms)) = (row.median_ms, row.steps_sum_ms) else { return String::new() };
    let mut rows = vec![["step", "kernel", "time", "share"].map(str::to_owned).to_vec()];
    for (name, kernel, ms) in step_totals(row) {
        rows.push(vec![
            name.to_owned(),
            kernel.to_owned(),
            units::duration(ms),
            format!("{}%", units::significant(100.0 * ms / sum_ms)),
        ]);
    }
    let totals = [("steps, each alone", sum_ms), ("whole, as measured", whole_ms)];
    rows.extend(totals.map(|(name, ms)| vec![name.to_owned(), String::new(), units::duration(ms)]));
    let memory =
        row.peak_mem_mb.map(|mib| format!("peak memory {}\n", units::bytes((mib * f64::from(1 << 20)) as u64)));
    format!("\n{}\n{}", columns(rows, &[2, 3]), memory.unwrap_or_default())
}

/// Each step's name, kernel and time, summed over the layers that have it.
fn step_totals(row: &Row) -> Vec<(&str, &str, f64)> {
    let mut totals: Vec<(&str, &str, f64)> = Vec::new();
    for step in &row.steps {
        let (name, ms) = (step.name.rsplit('.').next().unwrap_or_default(), step.median_ms.unwrap_or_default());
        match totals.iter_mut().find(|total| total.0 == name) {
            Some(total) => total.2 += ms,
            None => totals.push((name, &step.kernel, ms)),
        }
    }
    totals
}
