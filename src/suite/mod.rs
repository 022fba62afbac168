//! Everything that becomes a list of rows: built-in suites, TOML files, lists of workloads, logs, and sweeps.

pub mod calls;
mod file;
pub mod sweep;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    Error, Result, Spec, Workload,
    kernel::{Choice, Supplied},
    own_kernel::{Unreadable, UserKernel, manifest},
    shader::{Params, Source},
};

const BUILT_IN: &[(&str, &str)] = &[
    ("quick", include_str!("../../assets/suites/quick.toml")),
    ("gemm", include_str!("../../assets/suites/gemm.toml")),
    ("attention", include_str!("../../assets/suites/attention.toml")),
    ("ffn", include_str!("../../assets/suites/ffn.toml")),
    ("forward", include_str!("../../assets/suites/forward.toml")),
    ("real", include_str!("../../assets/suites/real.toml")),
    ("ladder", include_str!("../../assets/suites/ladder.toml")),
    ("peak", include_str!("../../assets/suites/peak.toml")),
    ("arith", include_str!("../../assets/suites/arith.toml")),
    ("tune", include_str!("../../assets/suites/tune.toml")),
    ("all", include_str!("../../assets/suites/all.toml")),
];

/// A list of workloads to measure, each with its kernel, and the time that they may take.
#[derive(Debug, Clone)]
pub struct Suite {
    pub(crate) rows: Vec<SuiteRow>,
    /// It is `None` for a size that was asked for by name, which is tried however long it takes.
    pub(crate) budget: Option<Budget>,
    /// The kinds of logged call that cannot be run, each with its count.
    pub(crate) left_out: Vec<(String, u64)>,
    notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct SuiteRow {
    pub workload: Workload,
    pub kernels: Kernels,
    pub params: Params,
    pub rung: Option<Rung>,
    /// Whether it runs even where the suite's time budget would leave it out.
    pub always: bool,
    /// Whether it is left out of a run that names types or kernels of its own, which might not suit it.
    pub only_unchanged: bool,
    /// Whether it is left out on a device that has matrix units.
    pub only_without_matrices: bool,
    /// How often a program made this call.
    pub calls: Option<u64>,
    /// Its file and line, for messages.
    pub place: Option<String>,
}

/// How long a suite may take, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    /// This covers one row's launches and checks, but not the warm-up and sampling that every row gets.
    pub row_ms: f64,
    pub total_ms: f64,
}

/// A row of a ladder. It says exactly where and how it runs, whatever back ends the run has.
#[derive(Debug, Clone)]
pub struct Rung {
    pub name: String,
    /// The rung that its gain is measured from, if that is not the one before.
    pub base: Option<String>,
    pub portable: bool,
    /// Whether it runs on HIP or CUDA. There it uses the vendor's library unless it names a kernel.
    pub native: bool,
}

/// Which kernels run a workload. The default is the fastest that the device supports.
#[derive(Debug, Clone)]
pub struct Kernels(
    /// Each gets a row. `None` stands for every built-in kernel.
    pub(crate) Vec<Option<Choice>>,
);

impl Default for Kernels {
    fn default() -> Self {
        Self(vec![Some(Choice::Best)])
    }
}

impl Kernels {
    /// A built-in kernel such as `register`, a vendor's library such as `cublas`, or `all`.
    pub fn named(name: &str) -> Self {
        Self(vec![(name != "all").then(|| Choice::Named(name.to_owned()))])
    }

    /// Your own kernel, from the text of its file. The extension of `path` gives the language, and its
    /// last part names the kernel. Nothing is read from `path`.
    pub fn from_source(path: &str, text: &str) -> Result<Self> {
        Ok(Self::of_user(UserKernel::new(path, text)?))
    }

    /// Shaders that have no header of wgbench's, from the text of a TOML file that says how to call them.
    /// `read` is given each `source` that the file names, and returns a path for messages and the shader's text.
    pub fn from_toml(path: &str, text: &str, mut read: impl FnMut(&str) -> Result<(String, String)>) -> Result<Self> {
        Ok(Self::of_user(UserKernel::from_manifest(path, text, &mut read)?))
    }

    fn of_user(kernel: impl Supplied + 'static) -> Self {
        Self(vec![Some(Choice::User(Arc::new(kernel)))])
    }

    /// Several kernels to rank, each under the path of its file. Of those, one that could not be read or does not compile
    /// gets a failed row with its error, and the others still run.
    pub fn ranked(all: impl IntoIterator<Item = (String, Result<Self>)>) -> Self {
        let each = all
            .into_iter()
            .map(|(path, read)| read.unwrap_or_else(|error| Self::of_user(Unreadable::new(&path, error))));
        Self(each.flat_map(|kernels| kernels.0).collect())
    }

    /// A first guess at such a TOML file, from the bindings and names of a WGSL shader.
    pub fn starting_toml(path: &str, wgsl: &str) -> Result<String> {
        manifest::starter(&Source::from_user(path, wgsl).into_wgsl()?)
    }
}

impl From<Workload> for SuiteRow {
    fn from(workload: Workload) -> Self {
        Self {
            workload,
            kernels: Kernels::default(),
            params: Params::new(),
            rung: None,
            always: false,
            only_unchanged: false,
            only_without_matrices: false,
            calls: None,
            place: None,
        }
    }
}

impl Suite {
    fn new(rows: Vec<SuiteRow>, budget: Option<Budget>) -> Self {
        Self { rows, budget, left_out: Vec::new(), notes: Vec::new() }
    }

    /// One workload. It takes as long as it needs, and not fitting the device is an error.
    pub fn single(workload: Workload) -> Self {
        Self::required([workload])
    }

    /// As [`Self::single`], for several workloads that belong together, such as the two rows of a model.
    pub fn required(workloads: impl IntoIterator<Item = Workload>) -> Self {
        Self::new(workloads.into_iter().map(SuiteRow::from).collect(), None)
    }

    /// Each of `workloads` once, however long it takes. One that does not fit is skipped, and the rest still run.
    pub fn of(workloads: impl IntoIterator<Item = Workload>) -> Self {
        let mut seen = HashSet::new();
        let rows = workloads
            .into_iter()
            .filter(|it| seen.insert((it.to_string(), it.model_names())))
            .map(SuiteRow::from)
            .collect();
        Self::new(rows, Some(Budget { row_ms: f64::INFINITY, total_ms: f64::INFINITY }))
    }

    /// As [`Self::of`], for workloads that each come with how often a program calls them. Equal ones add up, and the
    /// record's table ends with the time of all calls.
    pub fn of_calls(calls: impl IntoIterator<Item = (Workload, u64)>) -> Self {
        let mut counts = HashMap::<_, u64>::new();
        let mut suite = Self::of(calls.into_iter().map(|(workload, count)| {
            let sum = counts.entry(workload.to_string()).or_default();
            *sum = sum.saturating_add(count);
            workload
        }));
        suite.rows.iter_mut().for_each(|row| row.calls = counts.get(&row.workload.to_string()).copied());
        suite
    }

    /// What was assumed or left out in reading a log or a trace.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }

    /// For each row, in order, how often a program called it, if that is known.
    pub fn calls(&self) -> impl Iterator<Item = Option<u64>> {
        self.rows.iter().map(|row| row.calls)
    }

    /// The names that [`Self::built_in`] takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|suite| suite.0)
    }

    /// A suite that comes with wgbench. The fields of `overrides` replace those of every row.
    pub fn built_in(name: &str, overrides: &Spec) -> Result<Self> {
        let found = BUILT_IN.iter().find(|suite| suite.0 == name);
        Self::parse(name, found.ok_or_else(|| Error::unknown("suite", name, Self::names()))?.1, overrides)
    }

    /// Replaces the time that the whole suite may take, and the time for one row's launches and checks.
    pub fn with_budget(self, total: std::time::Duration, row: std::time::Duration) -> Self {
        Self { budget: Some(Budget { row_ms: 1e3 * row.as_secs_f64(), total_ms: 1e3 * total.as_secs_f64() }), ..self }
    }

    /// The workload of each row, in order.
    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.rows.iter().map(|row| &row.workload)
    }

    /// Keeps the rows whose id or label holds `text`. Keeping none is an error.
    pub fn filter(&mut self, text: &str) -> Result<()> {
        let holds = |name: String| name.to_lowercase().contains(&text.to_lowercase());
        self.rows.retain(|row| holds(row.workload.to_string()) || holds(row.workload.label()));
        if self.rows.is_empty() {
            return Err(Error::Input(format!("no row's id or label holds `{text}`; --list shows them")));
        }
        Ok(())
    }
}
