//! Which back end runs which request, and which rows come in beside it.

use super::{Budget, Layout, Request, Worklist, bench::Bench, remaining::remaining, synthetic, worklist::Placed};
use crate::{
    Error, Options, Result,
    device::Runtime,
    kernel::{self, Choice, Kernel},
    workload::Graph,
};

pub struct Lineup {
    pub rows: Vec<Placed>,
    pub budget: Option<Budget>,
    /// How many rows were added to stand beside those that the list asks for.
    pub added: usize,
}

impl Lineup {
    pub fn new(list: &Worklist, benches: &[Bench], options: &Options) -> Result<Self> {
        let (mut rows, mut added) = (Vec::new(), 0);
        for requests in list
            .requests
            .chunk_by(|a, b| a.workload.to_string() == b.workload.to_string() && a.rung.is_some() == b.rung.is_some())
        {
            let graph = requests[0].workload.graph(options.input_range)?;
            if requests[0].rung.is_some() {
                rows.extend(requests.iter().filter_map(|request| place_rung(request, &graph, benches)));
                continue;
            }
            let mut placed = place(requests, &graph, benches)?;
            check_some_is_valid(&placed, &graph, benches, options)?;
            let beside = if options.no_baseline { Vec::new() } else { baselines(requests, &placed, &graph, benches) };
            added += beside.len();
            placed.extend(beside);
            // Each of these rows will be skipped, and say why.
            let idle = |index: &usize| placed.iter().all(|(bench, _)| bench != index);
            let expected = (0..benches.len()).filter(|&index| benches[index].named || index + placed.len() == 0);
            placed.extend(expected.filter(idle).map(|index| (index, requests[0].clone())).collect::<Vec<_>>());
            placed.sort_by_key(|(bench, request)| (!request.kernel.is_users(), *bench));
            rows.extend(placed);
        }
        if options.dump {
            if benches.iter().filter(|bench| bench.named).count() > 1 {
                return Err(Error::Input("--dump takes one row; name one back end".to_owned()));
            }
            rows.truncate(1);
        }
        let stretch = (rows.len().saturating_sub(added) as f64 / list.requests.len() as f64).max(1.0);
        let budget = list.budget.map(|budget| Budget { total_ms: budget.total_ms * stretch, ..budget });
        Ok(Self { rows: remaining(rows, &list.done, benches, options)?, budget, added })
    }
}

/// A back end that leads, or was named, runs every request that it has a kernel for. Any other runs only
/// kernels that were named.
fn place(requests: &[Request], graph: &Graph, benches: &[Bench]) -> Result<Vec<Placed>> {
    let mut placed = Vec::new();
    for (index, bench) in benches.iter().enumerate() {
        let runtime = bench.target.runtime;
        let runs = |request: &&Request| match request.workload.synthetic() {
            Some(load) => synthetic::runs_on(load, runtime),
            None if index > 0 && !bench.named && matches!(request.kernel, Choice::Best) => false,
            None => request.kernel.runs_on(graph, runtime),
        };
        placed.extend(requests.iter().filter(runs).map(|request| (index, request.clone())));
    }
    match &requests[0].kernel {
        Choice::User(kernel) if !benches.iter().any(|bench| kernel.runs_on(bench.target.runtime)) => {
            let (name, needed) = (kernel.name(), if kernel.runs_on(Runtime::Wgpu) { "wgpu" } else { "hip or cuda" });
            let why = format!("{name} needs the {needed} back end");
            Err(if benches[0].named {
                Error::Input(format!("{why}; add it to --backend"))
            } else {
                Error::NoDevice(format!("{why}, which this device lacks; `wgbench doctor` says what is missing"))
            })
        }
        _ => Ok(placed),
    }
}

/// A mistake in a user's file, or one that spoils a whole sweep, is told before anything is measured.
fn check_some_is_valid(placed: &[Placed], graph: &Graph, benches: &[Bench], options: &Options) -> Result<()> {
    let mut first = None;
    for (bench, request) in placed.iter().filter(|(_, it)| it.kernel.is_users() || !it.swept.is_empty()) {
        match Layout::whole(graph, request, &benches[*bench].target(options)) {
            Err(error @ Error::Input(_)) => first = first.or(Some(error)),
            _ => return Ok(()),
        }
    }
    first.map_or(Ok(()), Err)
}

/// Each vendor's library. Beside a user's kernel, also our best: on its back end, and on the one that leads.
fn baselines(requests: &[Request], placed: &[Placed], graph: &Graph, benches: &[Bench]) -> Vec<Placed> {
    let (best, mut rows) = (Request::best(requests[0].workload.clone()), Vec::new());
    for (index, runtime) in benches.iter().map(|bench| bench.target.runtime).enumerate() {
        let has_rival = placed.iter().any(|(bench, it)| it.kernel.is_users() && [0, *bench].contains(&index));
        if has_rival && Choice::Best.runs_on(graph, runtime) {
            rows.push((index, best.clone()));
        }
        if let Some(name) = kernel::library_for(graph, runtime)
            && !requests.iter().any(|request| request.kernel.name() == Some(name))
        {
            rows.push((index, Request { kernel: Choice::Named(name.to_owned()), ..best.clone() }));
        }
    }
    rows
}

/// A rung has one row, or none on a device that lacks its back end.
fn place_rung(request: &Request, graph: &Graph, benches: &[Bench]) -> Option<Placed> {
    let native = request.rung.as_ref()?.native;
    let wanted: &[Runtime] = if native { &[Runtime::Hip, Runtime::Cuda] } else { &[Runtime::Wgpu] };
    let index = benches.iter().position(|bench| wanted.contains(&bench.target.runtime))?;
    let kernel = match &request.kernel {
        Choice::Best if native => Choice::Named(kernel::library_for(graph, benches[index].target.runtime)?.to_owned()),
        other => other.clone(),
    };
    Some((index, Request { kernel, ..request.clone() }))
}
