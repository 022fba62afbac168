//! One row that a run is asked for.

use std::sync::Arc;

use crate::{
    Error, Result, Workload,
    device::Backend,
    kernel::Choice,
    shader::Params,
    suite::Rung,
    workload::{Graph, Step},
};

/// One row that a run will try.
#[derive(Debug, Clone)]
pub struct Request {
    pub workload: Workload,
    /// The workload's plain steps and tensors. Every request of one workload shares them.
    pub graph: Arc<Graph>,
    pub kernel: Choice,
    /// The kernels that its row will be compared with, and their back ends. It is fused no further than they are.
    pub rivals: Vec<(Choice, Backend)>,
    /// These replace the kernel's own parameters.
    pub params: Params,
    /// The names of those that a sweep varies.
    pub swept: Vec<String>,
    pub rung: Option<Rung>,
    /// Whether it runs whatever the suite's time budget says.
    pub always: bool,
    /// Whether it is left out on a device that has matrix units.
    pub only_without_matrices: bool,
    /// Whether its kernel is one of several that were asked for, whose run a mistake in one file must not end.
    pub is_ranked: bool,
    pub calls: Option<u64>,
    /// What a message calls it, if it is one row of a suite.
    pub name: Option<String>,
}

impl Request {
    /// Asks for the default kernel, on inputs in (−`input_range`, `input_range`).
    pub fn new(workload: Workload, input_range: f32) -> Result<Self> {
        let graph = Arc::new(workload.graph(input_range)?);
        Ok(Self {
            workload,
            graph,
            rivals: Vec::new(),
            kernel: Choice::Best,
            params: Params::new(),
            swept: Vec::new(),
            rung: None,
            always: false,
            only_without_matrices: false,
            is_ranked: false,
            calls: None,
            name: None,
        })
    }

    /// Whether its own kernel on `backend`, and those of its rivals, all accept `step` fused with others.
    pub(super) fn fuses(&self, step: &Step, backend: Backend) -> bool {
        self.kernel.fuses(step, backend) && self.rivals.iter().all(|(kernel, backend)| kernel.fuses(step, *backend))
    }

    /// Whether its rivals keep it from a fusion that its own kernel on `backend` would accept.
    pub fn is_held_back(&self, backend: Backend) -> bool {
        let is_kept_plain = |(_, step): &(_, Step)| self.kernel.fuses(step, backend) && !self.fuses(step, backend);
        !self.rivals.is_empty() && self.graph.steps.iter().any(is_kept_plain)
    }

    /// The same workload under another kernel, with that kernel's own parameters.
    pub fn with_kernel(&self, kernel: Choice) -> Self {
        Self { kernel, params: Params::new(), swept: Vec::new(), rung: None, always: false, ..self.clone() }
    }

    /// Puts a mistake in the input down to this row.
    pub fn blame(&self, error: Error) -> Error {
        self.name.iter().fold(error, Error::about)
    }
}
