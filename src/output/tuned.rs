//! What `wgbench tune` says of one workload.

use super::wrap;
use crate::{Row, run::Tuned, units};

pub fn render(Tuned { built_in, winner, tried, wrong, .. }: &Tuned) -> String {
    let rate = |row: &Row| {
        row.tflops.map_or_else(|| row.status.to_string(), |tflops| format!("{} TFLOPS", units::significant(tflops)))
    };
    let outcome = match winner {
        Some((params, row)) => {
            let params: String = params.iter().map(|(key, value)| format!(" {key}={value}")).collect();
            format!("{} built in, {} with{params}", rate(built_in), rate(row))
        }
        None => format!("{} built in, and nothing beat it", rate(built_in)),
    };
    let wrong = if *wrong > 0 { format!(", {wrong} wrong") } else { String::new() };
    let kernel = built_in.kernel.as_deref().unwrap_or_default();
    wrap(&format!("{}, {kernel}: {outcome} ({tried} tried{wrong})", built_in.label()), "    ") + "\n"
}
