//! Which back end runs which request, and where the vendor's library comes in beside it.

use super::{Budget, Request, Worklist, bench::Bench};
use crate::{
    Error, Options, Result,
    device::Runtime,
    kernel::{self, Choice},
    workload::Graph,
};

pub struct Lineup {
    /// Each with the index of its bench.
    pub rows: Vec<(usize, Request)>,
    pub budget: Option<Budget>,
    /// How many rows of vendors' libraries were added to what the list asks for.
    pub added: usize,
}

impl Lineup {
    /// A back end that leads, or was named, runs every request that it has a kernel for. Any other
    /// runs only kernels that were named. Each adds its vendor's library.
    pub fn new(list: &Worklist, benches: &[Bench], options: &Options) -> Result<Self> {
        let (mut rows, mut added) = (Vec::new(), 0);
        for requests in list
            .requests
            .chunk_by(|a, b| a.workload.to_string() == b.workload.to_string() && a.rung.is_some() == b.rung.is_some())
        {
            let (first, graph) = (rows.len(), requests[0].workload.graph(options.input_range)?);
            if requests[0].rung.is_some() {
                rows.extend(requests.iter().filter_map(|request| place_rung(request, &graph, benches)));
                continue;
            }
            for (index, bench) in benches.iter().enumerate() {
                let (runtime, before) = (bench.target.runtime, rows.len());
                let wanted = |request: &&Request| bench.named || index == 0 || !matches!(request.kernel, Choice::Best);
                let own = requests.iter().filter(wanted).filter(|request| request.kernel.runs_on(&graph, runtime));
                rows.extend(own.map(|request| (index, request.clone())));
                if let Some(name) = kernel::library_for(&graph, runtime)
                    && !requests.iter().any(|request| request.kernel.name() == Some(name))
                {
                    let kernel = Choice::Named(name.to_owned());
                    rows.push((index, Request { kernel, ..Request::best(requests[0].workload.clone()) }));
                    added += 1;
                }
                // This row will be skipped, and say why.
                if bench.named && rows.len() == before {
                    rows.push((index, requests[0].clone()));
                }
            }
            if rows.len() == first {
                rows.push((0, requests[0].clone()));
            }
        }
        if options.dump {
            if benches.iter().filter(|bench| bench.named).count() > 1 {
                return Err(Error::Input("--dump takes one row; name one back end".to_owned()));
            }
            rows.truncate(1);
        }
        let stretch = (rows.len().saturating_sub(added) as f64 / list.requests.len() as f64).max(1.0);
        let budget = list.budget.map(|budget| Budget { total_ms: budget.total_ms * stretch, ..budget });
        Ok(Self { rows, budget, added })
    }
}

/// A rung has one row, or none on a device that lacks its back end.
fn place_rung(request: &Request, graph: &Graph, benches: &[Bench]) -> Option<(usize, Request)> {
    let native = request.rung.as_ref()?.native;
    let wanted: &[Runtime] = if native { &[Runtime::Hip, Runtime::Cuda] } else { &[Runtime::Wgpu] };
    let index = benches.iter().position(|bench| wanted.contains(&bench.target.runtime))?;
    let kernel = match &request.kernel {
        Choice::Best if native => Choice::Named(kernel::library_for(graph, benches[index].target.runtime)?.to_owned()),
        other => other.clone(),
    };
    Some((index, Request { kernel, ..request.clone() }))
}
