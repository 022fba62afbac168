//! One step on tensors of its own, so that several tilings of it can be compiled and timed side by side.
//!
//! Nothing here is checked, so these times only choose among tilings, and are never a figure.

use std::ops::Range;

use super::{MAX_COPIES, Setup, memory};
use crate::{
    Error, Result, Stop,
    backend::{Connection, Copies, Job},
    device::{Resources, Target, Timing},
    kernel::{Entry, Lowered, harness},
    shader::Params,
    workload::{Fill, Graph, Role, Step, Tensor, TensorId, Tensors, View},
};

/// Copies of the inputs fill this much, which is twice the largest cache of any GPU that we know.
const ROTATION_BYTES: u64 = 256 << 20;

pub struct Trial {
    step: Step,
    target: Target,
    job: Job,
    tilings: Vec<Entrant>,
    is_filled: bool,
}

struct Entrant {
    launches: Range<usize>,
    /// The one among them that does the work.
    main: usize,
}

impl Trial {
    /// For `step`, which is one of `graph`.
    pub fn new(
        connection: &Connection,
        graph: &Graph,
        step: &Step,
        target: &Target,
        setup: Setup,
        stop: &Stop,
    ) -> Self {
        let (step, mut tensors) = alone(graph, step);
        memory::spread_large_inputs(&mut tensors, target.limits.buffer_bytes);
        let is_stored = |it: &Tensor| matches!(it.role, Role::Input(_));
        let stored: Vec<_> = tensors.ids().filter(|&id| setup.cold && is_stored(&tensors[id])).collect();
        let pitches = || stored.iter().map(|&id| tensors[id].pitch());
        let room = ROTATION_BYTES.min(target.limits.buffer_bytes).min(target.memory_bytes.unwrap_or(u64::MAX) / 8);
        let copies = (room / pitches().sum::<u64>().max(1)).clamp(1, MAX_COPIES);
        stored.iter().for_each(|&id| tensors[id].copies = copies);
        let job = Job::new(connection, tensors, setup.checks, stop.clone());
        Self { step, target: target.clone(), job, tilings: Vec::new(), is_filled: false }
    }

    /// Compiles the step with each of `all`, side by side. Returns the number under which each tiling is known here, or
    /// `None` for one that does not fit the device.
    pub async fn add(&mut self, entry: &Entry<'_>, all: &[&Params]) -> Result<Vec<Option<usize>>> {
        let mut codes = Vec::new();
        for params in all {
            codes.push(
                match Lowered::with(entry, &self.step, params, &self.target, &mut self.job.tensors, f64::INFINITY) {
                    Err(Error::Unsupported(_) | Error::Input(_)) => None,
                    code => Some(code?),
                },
            );
        }
        let launches: Vec<_> = codes.iter().flatten().flat_map(|code| code.launches.clone()).collect();
        self.job.compile_ahead(&launches).await?;
        let mut numbers = Vec::new();
        for code in &codes {
            numbers.push(code.as_ref().map(|_| self.tilings.len()));
            if let Some(code) = code {
                let launches = self.job.prepare(&code.launches).await?.launches;
                self.tilings.push(Entrant { main: launches.start + code.main_launch(), launches });
            }
        }
        Ok(numbers)
    }

    /// What the compiler made of a tiling, where the driver tells.
    pub fn resources(&self, tiling: usize) -> Option<Resources> {
        self.job.inspect(self.tilings[tiling].main, false).map(|executable| executable.resources)
    }

    /// Gives the inputs their values, unless they have them.
    pub async fn fill(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_filled, true) {
            for id in self.job.tensors.ids() {
                if let Tensor { role: Role::Input(fill) | Role::State(fill), copies, .. } = self.job.tensors[id] {
                    let launches = harness::fill(&self.job.tensors, id, copies, fill, 0, &self.target)?;
                    self.job.run_once(&launches).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn run(&mut self, tiling: usize, repeats: u32) -> Result<Timing> {
        self.fill().await?;
        self.job.run(self.tilings[tiling].launches.clone(), repeats, Copies::Rotate).await
    }
}

/// `step` on new tensors, of which the inputs are all generated. Those that come from memory in `graph`, as weights and
/// a cache do, have the role of inputs. What an earlier step would just have written has that of state.
fn alone(graph: &Graph, step: &Step) -> (Step, Tensors) {
    let (mut tensors, mut old_ids) = (Tensors::default(), Vec::new());
    let any = Fill::Uniform { range: 1.0 };
    for (name, View { tensor: id, .. }) in step.operands() {
        if old_ids.contains(&id) {
            continue;
        }
        let role = match (name, graph.tensors[id].role, step) {
            ("pick", _, Step::Gemm(gemm)) => {
                Role::State(Fill::Indices { from: 0, below: gemm.b.shape[View::HEAD] as u32 })
            }
            ("position", ..) => {
                let from = graph.position_in((graph.passes() - 1) / 2) as u32;
                Role::State(Fill::Indices { from, below: from + 1 })
            }
            _ if name == step.output().0 => Role::Output,
            (_, Role::Input(fill), _) => Role::Input(fill),
            (_, Role::State(_), _) => Role::Input(any),
            _ => Role::State(any),
        };
        tensors.add(Tensor { role, home: None, ..graph.tensors[id].clone() });
        old_ids.push(id);
    }
    let mut step = step.clone();
    let new_id = |id| old_ids.iter().position(|&old| old == id).map_or(id, TensorId);
    step.move_views(|view| View { tensor: new_id(view.tensor), ..view });
    (step, tensors)
}
