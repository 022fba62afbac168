//! What `run --list` prints: the rows of a suite, and the memory that each needs.

use super::columns;
use crate::{Result, Suite, units};

pub fn render(suite: &Suite) -> Result<String> {
    let has_calls = suite.calls().any(|calls| calls.is_some());
    let line = |calls: String, rest: [String; 3]| has_calls.then_some(calls).into_iter().chain(rest).collect();
    let mut rows = vec![line("calls".to_owned(), ["memory", "workload", "id"].map(str::to_owned))];
    for (workload, calls) in suite.workloads().zip(suite.calls()) {
        let memory = workload.memory_bytes().map_err(|error| error.about(format!("in the row {workload}")))?;
        let calls = calls.map(|calls| calls.to_string()).unwrap_or_default();
        rows.push(line(calls, [units::bytes(memory), workload.label(), workload.to_string()]));
    }
    Ok(columns(rows, if has_calls { &[0, 1] } else { &[0] }) + "\n")
}
