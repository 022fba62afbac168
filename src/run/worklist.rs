//! The rows that a run will try, with their kernels.

use super::{Options, Sweep, suite::Suite};
use crate::{
    Error, Result, Row, Workload,
    kernel::{self, Choice, Params},
};

#[derive(Debug, Clone)]
pub struct Request {
    pub workload: Workload,
    pub kernel: Choice,
    /// Replace the kernel's own.
    pub params: Params,
    /// Those of `params` that a sweep varies.
    pub swept: Vec<String>,
    pub rung: Option<Rung>,
}

/// A request, with the index of the back end that runs it.
pub(super) type Placed = (usize, Request);

/// A row of a ladder. It says exactly where and how it runs, whatever back ends the run has.
#[derive(Debug, Clone)]
pub struct Rung {
    pub name: String,
    /// The rung that its gain is over, if not the one before.
    pub base: Option<String>,
    pub portable: bool,
    /// On HIP or CUDA, and with the vendor's library unless a kernel is named.
    pub native: bool,
}

impl Request {
    pub fn best(workload: Workload) -> Self {
        Self { workload, kernel: Choice::Best, params: Params::new(), swept: Vec::new(), rung: None }
    }

    /// The run's `options`, as they hold for this row.
    pub(super) fn options(&self, options: &Options) -> Options {
        Options {
            portable: options.portable || self.rung.as_ref().is_some_and(|rung| rung.portable),
            ..options.clone()
        }
    }
}

/// What `--kernel` asks for.
#[derive(Debug, Clone)]
pub enum Kernels {
    One(Choice),
    All,
}

impl Kernels {
    pub fn named(name: &str) -> Self {
        if name == "all" { Self::All } else { Self::One(Choice::Named(name.to_owned())) }
    }
}

/// How long a suite may take, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    /// For one row's launches and checks, beside the warm-up and sampling that every row gets.
    pub row_ms: f64,
    pub total_ms: f64,
}

/// What a suite can spare for one row.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub work_ms: f64,
    pub sampling_ms: f64,
}

impl Budget {
    /// What a row of a steady GPU takes to compile, warm up, sample and check.
    const USUAL_ROW_MS: f64 = 2500.0;

    /// When `elapsed_ms` are gone and `rows_left` are to come, this one included. An unsteady row
    /// may sample for half of what the others can spare. Each of `extra_rows`, which the suite was not
    /// sized for, shortens the sampling but takes no other row's place.
    pub(super) fn allowance(self, elapsed_ms: f64, rows_left: usize, extra_rows: usize) -> Allowance {
        let left_ms = self.total_ms - elapsed_ms;
        Allowance {
            work_ms: self.row_ms.min(left_ms + extra_rows as f64 * Self::USUAL_ROW_MS),
            sampling_ms: (left_ms - rows_left as f64 * Self::USUAL_ROW_MS) / 2.0,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Worklist {
    pub requests: Vec<Request>,
    /// `None` for a size asked for by name, which is tried however long it takes.
    pub budget: Option<Budget>,
    /// Rows of an earlier run, which are not measured again.
    pub done: Vec<Row>,
}

impl Worklist {
    /// Whether it is a suite, sampled in full: long enough that probing the device adds little.
    pub fn is_survey(&self, options: &Options) -> bool {
        self.budget.is_some() && options.iters.is_none()
    }

    /// Everything is validated here, before any device is opened. `kernels` and `sweep` replace
    /// the suite's own. A kernel that is for some of its operations runs those rows only.
    pub fn new(suite: &Suite, kernels: Option<&Kernels>, sweep: &Sweep, options: &Options) -> Result<Self> {
        options.validate()?;
        sweep.check(suite.entries.len())?;
        let (mut requests, mut valid) = (Vec::new(), Vec::new());
        for entry in &suite.entries {
            let graph = entry.workload.graph(options.input_range)?;
            let names = kernel::names(&graph);
            let choices = match kernels.unwrap_or(&entry.kernels) {
                Kernels::One(choice) => vec![choice.clone()],
                Kernels::All if names.is_empty() => vec![Choice::Best],
                Kernels::All => names.iter().rev().map(|&name| Choice::Named(name.to_owned())).collect(),
            };
            let own = if kernels.is_none() { &entry.params } else { &Params::new() };
            if choices.len() > 1 && !(own.is_empty() && sweep.is_empty()) {
                return Err(Error::Input("parameters belong to one kernel; name it with --kernel".to_owned()));
            }
            for kernel in choices.iter().filter(|choice| choice.applies_to(&graph)) {
                requests.extend(sweep.combinations(own, kernel).into_iter().map(|params| Request {
                    workload: entry.workload.clone(),
                    kernel: kernel.clone(),
                    params,
                    swept: sweep.names(kernel),
                    rung: entry.rung.clone(),
                }));
            }
            valid.extend(names.into_iter().filter(|name| !valid.contains(name)).collect::<Vec<_>>());
        }
        match kernels {
            Some(Kernels::One(Choice::Named(name))) if requests.is_empty() => {
                return Err(Error::unknown(
                    "kernel",
                    name,
                    [&valid[..], &kernel::native::LIBRARIES, &["all", "FILE.wgsl", "FILE.hip"]].concat(),
                ));
            }
            Some(Kernels::One(choice @ Choice::User(_))) if requests.is_empty() => {
                return Err(Error::Input(format!(
                    "the header of {} does not bind this operation's output. A GEMM's bindings are a, b, c, and \
                     attention's q, k, v, o",
                    choice.name().unwrap_or_default()
                )));
            }
            _ => {}
        }
        // More kernels or more samples than the suite was sized for get more time.
        let kernels_a_row = (requests.len() as f64 / suite.entries.len() as f64).max(1.0);
        let stretch = if options.iters.is_some() || options.warmup > 0 { f64::INFINITY } else { kernels_a_row };
        Ok(Self {
            requests,
            done: Vec::new(),
            budget: suite.budget.map(|budget| Budget { total_ms: budget.total_ms * stretch, ..budget }),
        })
    }
}
