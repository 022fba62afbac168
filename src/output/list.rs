//! What `run --list` prints: the rows of a suite, and the memory that each needs.

use super::columns;
use crate::{Result, Workload, units};

pub fn render<'a>(workloads: impl Iterator<Item = &'a Workload>) -> Result<String> {
    let mut rows = vec![["memory", "workload", "id"].map(str::to_owned).to_vec()];
    for workload in workloads {
        rows.push(vec![units::bytes(workload.memory_bytes()?), workload.label(), workload.to_string()]);
    }
    Ok(columns(rows, &[0]) + "\n")
}
