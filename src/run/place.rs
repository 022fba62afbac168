//! Which back end runs each request, which baselines come in beside it, and which rows a resumed run has left.

use std::cell::OnceCell;

use super::{Options, Schedule, row, runner::Runner};
use crate::{
    Error, Result, Row, Status, Workload,
    device::Backend,
    format::Dtype,
    kernel::{self, Choice, synthetic},
    measure::Protocol,
    plan::{Plan, Request},
    record::Match,
    suite::Budget,
    workload::Synthetic,
};

/// A row of a steady GPU takes about this long to compile, warm up, sample and check.
const USUAL_ROW_MS: f64 = 2500.0;

/// Choosing may add this share to a suite that has a budget. The promise is a third, and a compile cannot be cut short.
const CHOOSING_SHARE: f64 = 0.3;

/// A request on one of a device's back ends.
pub struct Placed {
    /// The index of the back end's runner.
    pub runner: usize,
    pub request: Request,
    /// A row is planned when its plan is first needed, which for most is when their turn comes.
    plan: OnceCell<Result<Plan>>,
}

impl Placed {
    pub fn new(runner: usize, request: Request) -> Self {
        Self { runner, request, plan: OnceCell::new() }
    }

    pub fn with_workload(&self, workload: Workload) -> Result<Self> {
        let graph = workload.graph(1.0)?.into();
        Ok(Self::new(self.runner, Request { workload, graph, ..self.request.clone() }))
    }

    pub fn plan(&self, runner: &Runner, options: &Options) -> Result<Plan> {
        self.plan.get_or_init(|| Plan::new(&self.request, &runner.target(&self.request, options), None)).clone()
    }

    /// Whether it is here only because the kernel that was named, and has run in WGSL, has a twin on this back end.
    pub fn is_unasked_twin(&self, runner: &Runner) -> bool {
        let Request { kernel, graph, .. } = &self.request;
        self.runner > 0 && !runner.named && !kernel.is_users() && kernel.runs_on(graph, Backend::Wgpu)
    }
}

/// The rows of a schedule on one device, in the order in which they run.
pub struct Placement {
    pub rows: Vec<Placed>,
    budget: Option<Budget>,
    /// How many of the rows are baselines, which the suite's budget was not sized for.
    baselines: usize,
}

/// What a suite can spare for one row.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub work_ms: f64,
    pub sampling_ms: f64,
    /// For timing the rivals of its tilings.
    pub choosing_ms: f64,
}

impl Placement {
    pub fn new(schedule: &Schedule, runners: &[Runner]) -> Result<Self> {
        let (options, mut rows, mut added) = (&schedule.options, Vec::new(), 0);
        let alike = |a: &Request, b: &Request| {
            let kind = |it: &Request| (it.workload.to_string(), it.workload.model_names(), it.rung.is_some());
            kind(a) == kind(b)
        };
        for requests in schedule.requests.chunk_by(alike) {
            if requests[0].only_without_matrices && !lacks_matrices(runners, options) {
                continue;
            }
            if requests[0].rung.is_some() {
                rows.extend(requests.iter().flat_map(|request| place_rung(request, runners)));
                continue;
            }
            let mut placed = place(requests, runners)?;
            check_some_is_valid(&placed, runners, options)?;
            let beside = if options.no_baseline { Vec::new() } else { baselines(requests, &placed, runners, options) };
            added += beside.len();
            placed.extend(beside);
            // A back end that was named and has nothing to run gets a row, which will be skipped and say why.
            let idle = |index: &usize| placed.iter().all(|it| it.runner != *index);
            let expected = (0..runners.len()).filter(|&index| runners[index].named || index + placed.len() == 0);
            placed
                .extend(expected.filter(idle).map(|index| Placed::new(index, requests[0].clone())).collect::<Vec<_>>());
            fuse_alike(&mut placed, runners);
            placed.sort_by_key(|it| (!it.request.kernel.is_users(), it.runner));
            rows.extend(placed);
        }
        if options.dump {
            if runners.iter().filter(|runner| runner.named).count() > 1 {
                return Err(Error::Input("--dump takes one row; name one back end".to_owned()));
            }
            rows.truncate(1);
        }
        let stretch = (rows.len().saturating_sub(added) as f64 / schedule.requests.len() as f64).max(1.0);
        let budget = schedule.budget.map(|budget| Budget { total_ms: budget.total_ms * stretch, ..budget });
        Ok(Self { rows: remaining(rows, &schedule.done, runners, options), budget, baselines: added })
    }

    /// What the next row may take when `elapsed_ms` are gone and `rows_left` are to come, itself included.
    /// An unsteady row may sample for half of what the others can spare. A baseline shortens the sampling,
    /// but pushes no other row out. Nor does choosing, whose `chosen_ms` so far are no part of `elapsed_ms`.
    pub fn allowance(&self, elapsed_ms: f64, chosen_ms: f64, rows_left: usize) -> Option<Allowance> {
        let Budget { row_ms, total_ms } = self.budget?;
        let (left_ms, own_ms) = (total_ms - elapsed_ms, Protocol::GPU.min_warm_up_ms + Protocol::GPU.min_sampling_ms);
        Some(Allowance {
            work_ms: row_ms.min(left_ms + self.baselines as f64 * USUAL_ROW_MS),
            sampling_ms: (left_ms - rows_left as f64 * USUAL_ROW_MS) / 2.0,
            choosing_ms: if total_ms.is_finite() {
                CHOOSING_SHARE * (elapsed_ms + own_ms) - chosen_ms
            } else {
                f64::INFINITY
            },
        })
    }
}

/// The first back end, and any that was named, runs every request that it has a kernel for. The others run
/// only kernels that were named, and the probes of subnormal numbers, which each API treats in its own way.
fn place(requests: &[Request], runners: &[Runner]) -> Result<Vec<Placed>> {
    let mut placed = Vec::new();
    for (index, runner) in runners.iter().enumerate() {
        let (backend, runs_all) = (runner.target.backend, index == 0 || runner.named);
        let runs = |request: &&Request| match request.workload.synthetic() {
            Some(load) => (runs_all || matches!(load, Synthetic::Subnormal(_))) && synthetic::runs_on(backend),
            None => (runs_all || request.kernel.name().is_some()) && request.kernel.runs_on(&request.graph, backend),
        };
        placed.extend(requests.iter().filter(runs).map(|request| Placed::new(index, request.clone())));
    }
    match &requests[0].kernel {
        Choice::User(kernel) if !runners.iter().any(|it| kernel.entry().backends.contains(&it.target.backend)) => {
            let needed: Vec<_> = kernel.entry().backends.iter().map(Backend::to_string).collect();
            let why = format!("{} needs the {} back end", kernel.entry().name, needed.join(" or "));
            Err(if runners[0].named {
                Error::Input(format!("{why}; add it to --backend"))
            } else {
                Error::NoDevice(format!("{why}, which this device lacks; `wgbench doctor` says what is missing"))
            })
        }
        _ => Ok(placed),
    }
}

/// A user's kernel or a HIP twin gets a model's plain steps. So then do the rows beside it, or their gap would be fusion's.
fn fuse_alike(placed: &mut [Placed], runners: &[Runner]) {
    let kernels = placed.iter().map(|it| (it.request.kernel.clone(), runners[it.runner].target.backend));
    let graph = placed.first().map(|it| it.request.graph.clone()).unwrap_or_default();
    let can_run = |kernel: &Choice, backend| {
        kernel.runs_on(&graph, backend)
            && (backend == Backend::Wgpu || graph.steps.iter().all(|it| it.1.extra().is_none()))
    };
    let rivals: Vec<_> = kernels
        .filter(|(kernel, backend)| (kernel.is_users() || *backend != Backend::Wgpu) && can_run(kernel, *backend))
        .collect();
    for it in placed.iter_mut().filter(|_| graph.steps.len() > 1 && !rivals.is_empty()) {
        *it = Placed::new(it.runner, Request { rivals: rivals.clone(), ..it.request.clone() });
    }
}

/// Reports a mistake in a user's file, or one that spoils a whole sweep, before anything is measured.
fn check_some_is_valid(placed: &[Placed], runners: &[Runner], options: &Options) -> Result<()> {
    let mut first = None;
    for row in placed
        .iter()
        .filter(|it| !it.request.is_ranked && (it.request.kernel.is_users() || !it.request.swept.is_empty()))
    {
        match row.plan(&runners[row.runner], options) {
            Err(error @ Error::Input(_)) => first = first.or(Some(row.request.blame(error))),
            _ => return Ok(()),
        }
    }
    first.map_or(Ok(()), Err)
}

/// A row of each vendor's library. A user's kernel also gets our best beside it, on its own back end and on the first.
/// Quantised weights get our row of the same work in f16. Without matrix units, a model's prompt also gets one in int8.
fn baselines(requests: &[Request], placed: &[Placed], runners: &[Runner], options: &Options) -> Vec<Placed> {
    let (first, mut rows) = (&requests[0], Vec::new());
    for (index, backend) in runners.iter().map(|runner| runner.target.backend).enumerate() {
        let has_rival = placed.iter().any(|it| it.request.kernel.is_users() && [0, it.runner].contains(&index));
        let ours = (has_rival && Choice::Best.runs_on(&first.graph, backend)).then_some(Choice::Best);
        let is_new = |vendor: &Choice| requests.iter().all(|request| request.kernel.name() != vendor.name());
        let kernels = ours.into_iter().chain(vendors(first, &runners[index]).filter(is_new));
        rows.extend(kernels.map(|kernel| Placed::new(index, first.with_kernel(kernel))));
    }
    // A whole model in f16 may not even fit.
    let dense =
        first.workload.in_f16().filter(|_| first.graph.turns.is_none() && runners[0].target.backend == Backend::Wgpu);
    let is_prompt = first.graph.turns.as_ref().is_some_and(|turns| turns.position.is_none());
    let int8 = first
        .workload
        .in_int8()
        .filter(|_| is_prompt && first.kernel.name().is_none() && lacks_matrices(runners, options));
    let others = dense.into_iter().chain(int8).filter_map(|workload| Request::new(workload, options.input_range).ok());
    rows.extend(others.map(|request| Placed::new(0, request)));
    rows
}

/// Whether the run's WGSL has no useful matrix units, so that integer dot products are the quickest way through a prompt.
fn lacks_matrices(runners: &[Runner], options: &Options) -> bool {
    let target = runners[0].target.restricted(options.portable, options.no_matrix).without_slow_matrices();
    target.backend == Backend::Wgpu && target.matrix_side(Dtype::F16, Dtype::F32).is_err()
}

/// The vendor's libraries that are installed, and that suit the request.
fn vendors(request: &Request, runner: &Runner) -> impl Iterator<Item = Choice> {
    let libraries = kernel::vendors_for(&request.graph, runner.target.backend).into_iter();
    libraries.filter(|library| library.name().is_some_and(|name| runner.adapter.offers(name)))
}

/// A rung has one row, or none on a device that lacks its back end. The vendor's rung has a row for each library.
fn place_rung(request: &Request, runners: &[Runner]) -> Vec<Placed> {
    let native = request.rung.as_ref().is_some_and(|rung| rung.native);
    let wanted: &[Backend] = if native { &[Backend::Hip, Backend::Cuda] } else { &[Backend::Wgpu] };
    let Some(index) = runners.iter().position(|runner| wanted.contains(&runner.target.backend)) else {
        return Vec::new();
    };
    let kernels = match &request.kernel {
        Choice::Best if native => vendors(request, &runners[index]).collect(),
        other => vec![other.clone()],
    };
    kernels.into_iter().map(|kernel| Placed::new(index, Request { kernel, ..request.clone() })).collect()
}

/// Those of `rows` that `done` has no result for. A user's kernel that has changed since has none.
/// What failed before comes last, since it may again spoil the device for the rest.
fn remaining(rows: Vec<Placed>, done: &[Row], runners: &[Runner], options: &Options) -> Vec<Placed> {
    if done.is_empty() {
        return rows;
    }
    let describe = |placed: &Placed| {
        let runner = &runners[placed.runner];
        let mut planned = row::begin(&placed.request, runner.target.backend, &placed.request.options(options));
        placed.plan(runner, options).iter().for_each(|plan| row::describe(&mut planned, plan));
        planned
    };
    let planned: Vec<_> = rows.iter().map(describe).collect();
    let (mut unused, mut earlier) = (done.iter().collect::<Vec<_>>(), vec![None; rows.len()]);
    // An earlier row answers one request, so the closest matches take theirs first.
    for closeness in [Match::Code, Match::Request] {
        for (planned, earlier) in planned.iter().zip(&mut earlier).filter(|(_, earlier)| earlier.is_none()) {
            *earlier =
                unused.iter().position(|row| row.answers(planned) == Some(closeness)).map(|at| unused.remove(at));
        }
    }
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for ((placed, planned), earlier) in rows.into_iter().zip(planned).zip(earlier) {
        match earlier {
            Some(row) if row.has_result() && (!row.is_users() || row.shader_hash == planned.shader_hash) => {}
            Some(row) if row.status == Status::Failed => last.push(placed),
            _ => first.push(placed),
        }
    }
    first.extend(last);
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn baselines_push_no_row_out_of_the_budget() {
        let budget = Some(Budget { row_ms: 5000.0, total_ms: 52_000.0 });
        let work_ms =
            |baselines| Placement { rows: Vec::new(), budget, baselines }.allowance(53_000.0, 0.0, 1).unwrap().work_ms;
        assert!(work_ms(0) <= 0.0);
        assert_eq!(work_ms(6), 5000.0);
    }

    #[test]
    fn matrices_that_prove_slow_bring_in_the_rows_in_int8() {
        let text = "include = ['quick']\n[[row]]\nop = 'model'\nmodel = 'smollm2-135m'\nweights = 'q8_0'\nprompt = 8";
        let suite = crate::Suite::parse("test", text, &crate::Spec::default()).unwrap();
        let schedule = Schedule::new(&suite, &Options::default()).unwrap();
        let in_int8 = |matrix_flops| {
            let mut runner = crate::Device::processor().runners.remove(0);
            runner.target = crate::run::kernel_tests::h100();
            runner.target.peaks.matrix_flops = vec![([Dtype::F16, Dtype::F32], matrix_flops)];
            let rows = Placement::new(&schedule, &[runner]).unwrap().rows;
            rows.iter().filter(|row| row.request.workload.to_string().contains("activations=int8")).count()
        };
        assert_eq!((in_int8(664e6), in_int8(30e6)), (0, 2));
    }

    #[test]
    fn choosing_adds_less_than_a_third_to_a_suite_with_a_budget() {
        let placement =
            Placement { rows: Vec::new(), budget: Some(Budget { row_ms: 5e3, total_ms: 52e3 }), baselines: 0 };
        let (mut elapsed_ms, mut chosen_ms) = (4000.0, 0.0);
        for rows_left in (1..=13).rev() {
            let spare_ms = placement.allowance(elapsed_ms, chosen_ms, rows_left).unwrap().choosing_ms;
            (elapsed_ms, chosen_ms) = (elapsed_ms + 1500.0, chosen_ms + spare_ms);
            assert!(spare_ms > 400.0 && chosen_ms < elapsed_ms / 3.0, "{spare_ms} and {chosen_ms} of {elapsed_ms}");
        }
    }
}
