//! What a run is asked for: a request for each workload, kernel and set of parameters.

use super::Options;
use crate::{
    Error, Result, Row, Suite, Workload,
    kernel::{self, Choice, registry},
    plan::Request,
    shader::Params,
    suite::{Budget, sweep::Sweep},
};

impl Request {
    /// The run's `options`, as they hold for this row.
    pub(super) fn options(&self, options: &Options) -> Options {
        Options {
            portable: options.portable || self.rung.as_ref().is_some_and(|rung| rung.portable),
            ..options.clone()
        }
    }
}

/// A suite and its options, validated and ready to run on any device.
#[derive(Debug, Clone)]
pub struct Schedule {
    pub(super) requests: Vec<Request>,
    pub(super) options: Options,
    pub(super) budget: Option<Budget>,
    /// These rows of an earlier run are not measured again.
    pub(super) done: Vec<Row>,
}

impl Schedule {
    /// Refuses bad input before any device is opened. A kernel that is for some of the suite's operations
    /// runs only their rows.
    pub fn new(suite: &Suite, options: &Options) -> Result<Self> {
        let sweep = Sweep { fixed: &options.params, swept: &options.sweep };
        options.validate()?;
        sweep.check(suite.rows.len())?;
        let (mut requests, mut valid) = (Vec::new(), Vec::new());
        for row in suite.rows.iter().filter(|row| options.kernels.is_none() || !row.only_unchanged) {
            let place = row.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
            let name = suite.budget.map(|_| format!("{place}in the row {}", row.workload));
            let request = Request::new(row.workload.clone(), options.input_range);
            let request = request.map_err(|error| name.iter().fold(error, Error::about))?;
            let (always, only_without_matrices) = (row.always, row.only_without_matrices);
            let request =
                Request { rung: row.rung.clone(), always, only_without_matrices, calls: row.calls, name, ..request };
            let names = kernel::names(&request.graph);
            let asked = &options.kernels.as_ref().unwrap_or(&row.kernels).0;
            let request = Request { is_ranked: asked.len() > 1, ..request };
            let choices = asked.iter().flat_map(|choice| match choice {
                Some(choice) => vec![choice.clone()],
                None if names.is_empty() => vec![Choice::Best],
                None => names.iter().map(|&name| Choice::Named(name.to_owned())).collect(),
            });
            let choices: Vec<_> = choices.collect();
            let own = if options.kernels.is_none() { &row.params } else { &Params::new() };
            if choices.len() > 1 && !choices.iter().all(Choice::is_users) && !(own.is_empty() && sweep.is_empty()) {
                return Err(
                    request.blame(Error::Input("parameters belong to one kernel; name it with --kernel".to_owned()))
                );
            }
            // A row that was asked for by name is kept even if the kernel cannot take it, and will say why.
            let is_idle = |choice: &Choice| suite.budget.is_none() && choice.why_idle(&request.graph).is_some();
            for kernel in choices.iter().filter(|choice| choice.applies_to(&request.graph) || is_idle(choice)) {
                let with =
                    |params| Request { kernel: kernel.clone(), params, swept: sweep.names(kernel), ..request.clone() };
                requests.extend(sweep.combinations(own, kernel).into_iter().map(with));
            }
            valid.extend(names.into_iter().filter(|name| !valid.contains(name)).collect::<Vec<_>>());
        }
        let has_no_row =
            |choice: &&Choice| requests.iter().all(|request: &Request| request.kernel.name() != choice.name());
        match options.kernels.iter().flat_map(|kernels| &kernels.0).flatten().find(has_no_row) {
            Some(Choice::Named(name)) => {
                let others = registry::vendor_names().chain(["all", "FILE.wgsl", "FILE.hip"]);
                return Err(Error::unknown("kernel", name, valid.into_iter().chain(others)));
            }
            Some(choice @ Choice::User(_)) => {
                return Err(Error::Input(format!(
                    "{} does not bind this operation's output. A GEMM's bindings are a, b, c, and \
                     attention's q, k, v, o",
                    choice.name().unwrap_or_default()
                )));
            }
            _ => {}
        }
        // More kernels or more samples than the suite was sized for get more time.
        let kernels_a_row = (requests.len() as f64 / suite.rows.len() as f64).max(1.0);
        let stretch = if options.iters.is_some() || options.warmup > 0 { f64::INFINITY } else { kernels_a_row };
        let budget = suite.budget.map(|budget| Budget { total_ms: budget.total_ms * stretch, ..budget });
        Ok(Self { requests, options: options.clone(), budget, done: Vec::new() })
    }

    /// Leaves out what the `rows` of an earlier run already have a result for.
    pub fn resuming(self, rows: &[Row]) -> Self {
        Self { done: rows.to_vec(), ..self }
    }

    /// The workload of each request, in order. A device may add baselines beside them.
    pub fn workloads(&self) -> impl ExactSizeIterator<Item = &Workload> {
        self.requests.iter().map(|it| &it.workload)
    }

    /// Whether it is a suite that is sampled in full. That takes so long that [`crate::Device::probe`] adds little.
    pub(super) fn is_survey(&self) -> bool {
        self.budget.is_some() && self.options.iters.is_none()
    }

    pub(super) fn only_request(&self, why: &str) -> Result<&Request> {
        match &self.requests[..] {
            [request] => Ok(request),
            _ => Err(Error::Input(why.to_owned())),
        }
    }
}
