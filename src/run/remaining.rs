//! Which rows a resumed run still has to measure.

use super::{Layout, Options, Request, bench::Bench, report, worklist::Placed};
use crate::{Result, Row, Status};

/// Those of `rows` that `done` has no result for. A user's kernel that has changed since has none.
/// What failed before comes last, since it may again spoil the device for the rest.
pub fn remaining(rows: Vec<Placed>, done: &[Row], benches: &[Bench], options: &Options) -> Result<Vec<Placed>> {
    if done.is_empty() {
        return Ok(rows);
    }
    let (mut unused, mut first, mut last) = (done.iter().collect::<Vec<_>>(), Vec::new(), Vec::new());
    for (bench, request) in rows {
        let planned = planned(&request, &benches[bench], &request.options(options))?;
        let earlier = unused.iter().position(|row| row.has_key_of(&planned)).map(|index| unused.remove(index));
        match earlier {
            Some(row) if row.has_result() && (!row.is_users() || row.shader_hash == planned.shader_hash) => {}
            Some(row) if row.status == Status::Failed => last.push((bench, request)),
            _ => first.push((bench, request)),
        }
    }
    Ok([first, last].concat())
}

/// The row of `request`, as far as it is known without running it.
fn planned(request: &Request, bench: &Bench, options: &Options) -> Result<Row> {
    let (graph, target) = (request.workload.graph(options.input_range)?, bench.target(options));
    let mut row = report::begin(request, target.runtime, options);
    if let (Ok(layout), None) = (Layout::whole(&graph, request, &target), request.workload.synthetic()) {
        report::kernels(&mut row, &graph, &layout, &target);
        report::launches(&mut row, &layout);
    }
    Ok(row)
}
