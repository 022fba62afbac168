//! One row that a run is asked for.

use std::sync::Arc;

use crate::{Error, Result, Workload, device::Backend, kernel::Choice, shader::Params, suite::Rung, workload::Graph};

/// One row that a run will try.
#[derive(Debug, Clone)]
pub struct Request {
    pub workload: Workload,
    /// The workload's steps and tensors. Every request of one workload shares them.
    pub graph: Arc<Graph>,
    /// The same work in fewer steps, where it has such a form.
    pub fused: Option<Arc<Graph>>,
    pub kernel: Choice,
    /// These replace the kernel's own parameters.
    pub params: Params,
    /// The names of those that a sweep varies.
    pub swept: Vec<String>,
    pub rung: Option<Rung>,
    /// Whether it runs whatever the suite's time budget says.
    pub always: bool,
    pub calls: Option<u64>,
    /// What a message calls it, if it is one row of a suite.
    pub name: Option<String>,
}

impl Request {
    /// Asks for the default kernel, on inputs in (−`input_range`, `input_range`).
    pub fn new(workload: Workload, input_range: f32) -> Result<Self> {
        let graph = Arc::new(workload.graph(input_range)?);
        let fused = workload.fused_graph(input_range)?.map(Arc::new);
        Ok(Self {
            workload,
            graph,
            fused,
            kernel: Choice::Best,
            params: Params::new(),
            swept: Vec::new(),
            rung: None,
            always: false,
            calls: None,
            name: None,
        })
    }

    /// The steps that it runs on `backend`. Only the default WGSL kernels get the fused ones.
    pub fn graph_on(&self, backend: Backend) -> &Arc<Graph> {
        let may_fuse = backend == Backend::Wgpu && matches!(self.kernel, Choice::Best);
        self.fused.as_ref().filter(|_| may_fuse).unwrap_or(&self.graph)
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
