//! What `-v` adds for a row: each sample, and the times that are not the figure.

use super::wrap;
use crate::{Row, units::duration};

pub fn render(row: &Row) -> String {
    let params: String = row.params.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    let mut lines =
        vec![wrap(&format!("{} {}{params}: {}", row.id, row.kernel.as_deref().unwrap_or("-"), row.status), "    ")];
    lines.extend(
        (1..).zip(&row.samples_ms).map(|(number, &ms): (u32, _)| format!("  sample {number:>3}  {}", duration(ms))),
    );
    let times = [
        ("best", row.min_ms),
        ("median", row.median_ms),
        ("mean", row.mean_ms),
        ("wall", row.wall_ms),
        ("first run", row.first_ms),
        ("compile", row.compile_ms),
        ("choosing", row.choose_ms),
    ];
    let times: Vec<_> = times.into_iter().filter_map(|(name, ms)| Some(format!("{name} {}", duration(ms?)))).collect();
    if let (Some(timer), Some(reason)) = (&row.timer, &row.stopped_by) {
        lines.push(format!("  {}\n  {timer} timer; sampling stopped by {reason}", times.join(" · ")));
    }
    lines.extend(row.chosen_by.iter().map(|by| format!("  tiling chosen by: {by}")));
    if let Some(resources) = &row.resources {
        let figures = [
            ("registers", resources.registers),
            ("spilled bytes", resources.spill_bytes),
            ("workgroup bytes", resources.workgroup_bytes),
        ];
        let told: Vec<_> =
            figures.into_iter().filter_map(|(name, figure)| Some(format!("{name} {}", figure?))).collect();
        lines.push(format!("  {}", told.join(" · ")));
    }
    lines.join("\n")
}
