//! From a workload and a kernel to tensors and launches. A row's cost and memory are read from its plan.

pub mod dump;
mod fill;
mod fit;
mod given;
mod loaded;
mod lowerings;
pub mod memory;
mod request;
mod room;
mod speeds;
mod tokens;
mod trial;

use std::{collections::HashSet, sync::Arc};

pub use self::{
    fit::{Fit, Memory},
    loaded::{FirstRun, Loaded, Setup},
    lowerings::Lowerings,
    request::Request,
    room::band_elements,
    speeds::Speeds,
    tokens::{Produced, USUAL_IN_FLIGHT},
    trial::Trial,
};
use self::{memory::Sharing, room::spare_memory};
use crate::{
    Error, Result,
    device::Target,
    kernel::{
        Entry, Lowered,
        fuse::{self, JOINTS, Joint},
        synthetic::{Builder, KnownAnswer, Load},
    },
    shader::Launch,
    workload::{Graph, Role, Step, Tensors, tensor_key},
};

/// Copies of the inputs fill this much, several times any GPU's last-level cache.
const ROTATION_BYTES: u64 = 512 << 20;

/// A software adapter would take longer to fill that much than to run the row.
const SOFTWARE_ROTATION_BYTES: u64 = 4 << 20;

/// Inputs so small that this many stay in the cache are timed by launch latency anyway.
const MAX_COPIES: u64 = 2048;

#[derive(Clone)]
pub struct Plan {
    /// The request's, as far fused as its kernels accept.
    pub graph: Arc<Graph>,
    pub target: Target,
    /// The graph's tensors, followed by the kernels' scratch.
    pub tensors: Tensors,
    pub steps: Vec<PlannedStep>,
    /// It is empty unless the plan is a whole model's.
    pub sharing: Arc<Sharing>,
}

#[derive(Clone)]
pub struct PlannedStep {
    pub name: String,
    pub op: &'static str,
    pub flops: f64,
    /// The least traffic that the step can make.
    pub bytes: f64,
    pub code: Lowered,
    pub answer: Answer,
    /// Whether it is the first of the steps that run the same code, as a model's layers do. It stands for them all.
    pub is_distinct: bool,
}

impl PlannedStep {
    /// What its launches compute.
    pub fn parts(&self) -> &[Step] {
        if let Answer::Computed(parts) = &self.answer { parts } else { &[] }
    }
}

/// How the verifier learns what a step should have written.
#[derive(Clone)]
pub enum Answer {
    /// It computes these again with a reference kernel. There are several where one launch computes them together.
    Computed(Vec<Step>),
    Known(KnownAnswer),
}

/// Sizes a plan's launches to the speed of an open device.
#[derive(Clone, Copy)]
pub struct Sizing<'a> {
    pub speeds: &'a Speeds,
    /// The share of the usual work that one launch may hold.
    pub share: f64,
    /// Picks a synthetic load's inputs.
    pub seed: u64,
}

impl Plan {
    /// Work is split to fit the device's limits. With a `sizing` it is also split so that no launch takes too long.
    pub fn new(request: &Request, target: &Target, sizing: Option<Sizing>) -> Result<Self> {
        request.kernel.why_idle(&request.graph).map_or(Ok(()), |why| Err(Error::Unsupported(why)))?;
        let (workload, accepts) = (&request.workload, |step: &Step| request.fuses(step, target.backend));
        let graph = if request.graph.steps.len() > 1 {
            Arc::new(fuse::fuse(&request.graph, &accepts))
        } else {
            request.graph.clone()
        };
        // This comes before lowering, which would cut an absurd size into countless pieces.
        room::check_roughly(workload, &graph, target)?;
        let mut tensors = graph.tensors.clone();
        if graph.turns.is_some() {
            memory::spread_large_inputs(&mut tensors, target.limits.buffer_bytes);
        }
        let mut steps = lower(request, &graph, target, sizing, &mut tensors)?;
        if let Some(load) = workload.synthetic() {
            let (flops_per_ms, seed) = sizing.map_or((0.0, 0), |it| (it.share * it.speeds.fma_flops_per_ms, it.seed));
            let mut builder = Builder { target, tensors: &mut tensors, flops_per_ms, key: tensor_key(seed, "peak") };
            let Load { launches, flops, bytes, answer } = builder.lower(load, workload.precision())?;
            let code = Lowered { kernel: load.kernel(), launches, least_efficiency: 1.0, ..Lowered::default() };
            steps.push(PlannedStep {
                name: load.kernel(),
                op: workload.op(),
                flops,
                bytes,
                code,
                answer: Answer::Known(answer),
                is_distinct: true,
            });
        }
        let mut sharing = Sharing::default();
        if graph.turns.is_some() {
            memory::pack_small_inputs(&mut tensors, target.limits.buffer_bytes);
            let names: Vec<_> = steps.iter().map(|step| step.name.as_str()).collect();
            sharing =
                Sharing::new(&mut tensors, &names, &memory::lifetimes(&graph, steps.iter().map(PlannedStep::parts)));
        }
        spare_memory(&graph, &tensors, target)?;
        Ok(Self { graph, target: target.clone(), tensors, steps, sharing: sharing.into() })
    }

    pub fn is_synthetic(&self) -> bool {
        self.graph.steps.is_empty()
    }

    /// Whether a plan that was made with no sizing can run as it is, on a device of these `speeds`.
    pub fn suits(&self, speeds: &Speeds) -> bool {
        let fits = |step: &PlannedStep| {
            step.flops <= speeds.flops_per_launch(step.op, &step.code.kernel, step.code.least_efficiency)
        };
        !self.is_synthetic() && self.steps.iter().all(fits)
    }

    /// The time that each step is expected to take.
    pub fn expected_ms(&self, speeds: &Speeds) -> Vec<f64> {
        self.steps.iter().map(|it| it.flops / speeds.rate(it.op, &it.code.kernel, it.code.least_efficiency)).collect()
    }

    pub fn launches(&self) -> Vec<Launch> {
        self.steps.iter().flat_map(|step| step.code.launches.iter().cloned()).collect()
    }

    /// The kernels' working memory.
    pub fn scratch_bytes(&self) -> u64 {
        self.tensors.iter().filter(|(_, it)| it.role == Role::Scratch).map(|(_, it)| it.bytes()).sum()
    }

    pub fn flops(&self) -> f64 {
        self.graph.passes() as f64 * self.steps.iter().map(|step| step.flops).sum::<f64>()
    }

    pub fn bytes(&self) -> f64 {
        self.graph.passes() as f64 * self.steps.iter().map(|step| step.bytes).sum::<f64>()
    }

    /// The tensors, with as many copies of the inputs as keep them out of the cache.
    pub fn rotating(&self) -> Result<Tensors> {
        let (mut tensors, target) = (self.tensors.clone(), &self.target);
        let inputs: Vec<_> = tensors.ids().filter(|&id| matches!(tensors[id].role, Role::Input(_))).collect();
        let pitches = || inputs.iter().map(|&id| self.tensors[id].pitch());
        let wanted = if target.is_software() { SOFTWARE_ROTATION_BYTES } else { ROTATION_BYTES };
        let room = wanted.min(spare_memory(&self.graph, &tensors, target)? / 2);
        let copies = pitches()
            .map(|pitch| target.limits.buffer_bytes / pitch)
            .fold(room / pitches().sum::<u64>().max(1), u64::min);
        for &id in &inputs {
            tensors[id].copies = copies.clamp(1, MAX_COPIES);
        }
        Ok(tensors)
    }
}

/// The launches of every step of `graph`. Their scratch is added to `tensors`.
fn lower(
    request: &Request,
    graph: &Graph,
    target: &Target,
    sizing: Option<Sizing>,
    tensors: &mut Tensors,
) -> Result<Vec<PlannedStep>> {
    let (Request { kernel, params, .. }, mut rest) = (request, &graph.steps[..]);
    let (mut planned, mut earlier, mut seen) = (Vec::new(), Lowerings::default(), HashSet::new());
    while let Some((_, step)) = rest.first() {
        let first = |count| Some(rest.get(..count)?.iter().map(|(_, step)| step).collect::<Vec<_>>());
        // A kernel that was named, or given parameters, runs its steps itself.
        let is_free = |step: &&Step| request.fuses(step, target.backend) && !kernel.is_for(step) && params.is_empty();
        let suited = |joint: &'static Joint| {
            Some((joint, first(joint.count).filter(|it| it.iter().all(is_free) && (joint.suits)(it, target))?))
        };
        let mut joined = JOINTS.iter().filter_map(suited).map(|(joint, parts)| {
            earlier.reuse_or(&parts, || joint.launches(&parts, target, tensors)).map(|code| (joint.name, parts, code))
        });
        let (name, parts, code) = match joined.find(|it| !matches!(it, Err(Error::Unsupported(_)))) {
            Some(joined) => joined?,
            None => {
                let flops_per_launch = |entry: &Entry| {
                    sizing.map_or(f64::INFINITY, |it| {
                        it.share * it.speeds.flops_per_launch(step.name(), entry.name, entry.least_efficiency)
                    })
                };
                (
                    None,
                    vec![step],
                    earlier.reuse_or(&[step], || kernel.lower(step, params, target, tensors, &flops_per_launch))?,
                )
            }
        };
        let (own_name, last) = &rest[parts.len() - 1];
        let layer = &own_name[..own_name.find('.').map_or(0, |dot| dot + 1)];
        // A step whose position moves on costs what it does half way.
        let usual: Vec<_> =
            parts.iter().map(|part| part.placed_at(graph.position_in((graph.passes() - 1) / 2))).collect();
        planned.push(PlannedStep {
            name: name.map_or_else(|| own_name.clone(), |name| format!("{layer}{name}")),
            op: last.name(),
            flops: usual.iter().map(|part| part.flops()).sum(),
            bytes: usual.iter().map(|part| part.bytes_moved()).sum(),
            is_distinct: seen.insert(lowerings::signature(&parts).1),
            answer: Answer::Computed(parts.iter().copied().cloned().collect()),
            code,
        });
        rest = &rest[parts.len()..];
    }
    Ok(planned)
}
