//! Where the time of a workload of several steps goes.

use super::columns;
use crate::{Row, record::figures, units};

/// Empty for a row without timed steps. `titled` names the row above them.
pub fn render(row: &Row, titled: bool) -> String {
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
    let totals = [
        ("steps, each alone", Some(sum_ms)),
        ("the device's own time", row.device_ms),
        ("whole, as measured", Some(whole_ms)),
    ];
    rows.extend(
        totals.into_iter().filter_map(|(name, ms)| Some(vec![name.to_owned(), String::new(), units::duration(ms?)])),
    );
    let memory = figures::memory_bytes(row).map(|bytes| format!("peak memory {}\n", units::bytes(bytes)));
    let bound = row.bound_by.as_deref().map(|bound| format!("bound by {}\n", bound.replace("compute", "arithmetic")));
    let title = if titled { format!("{}\n", row.label()) } else { String::new() };
    format!("\n{title}{}\n{}{}", columns(rows, &[2, 3]), bound.unwrap_or_default(), memory.unwrap_or_default())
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
