//! From a workload and a kernel to tensors and launches. A row's cost and memory are read from its plan.

pub mod dump;
mod fill;
mod loaded;
mod lowerings;
mod request;
mod speeds;
mod tokens;

use std::sync::Arc;

use self::lowerings::Lowerings;
pub use self::{
    loaded::{FirstRun, Loaded, Setup},
    request::Request,
    speeds::Speeds,
};
use crate::{
    Error, Result,
    device::Target,
    kernel::{
        Entry, Lowered,
        harness::BAND_ELEMENTS,
        synthetic::{Builder, KnownAnswer, Load},
    },
    shader::Launch,
    units,
    workload::{Graph, Role, Step, Tensors, tensor_key},
};

/// Copies of the inputs fill this much, several times any GPU's last-level cache.
const ROTATION_BYTES: u64 = 512 << 20;

/// A software adapter would take longer to fill that much than to run the row.
const SOFTWARE_ROTATION_BYTES: u64 = 4 << 20;

/// Inputs so small that this many stay in the cache are timed by launch latency anyway.
const MAX_COPIES: u64 = 2048;

/// The driver and the desktop need the rest of a device's memory.
const USABLE_MEMORY: f64 = 0.9;

#[derive(Clone)]
pub struct Plan {
    pub graph: Arc<Graph>,
    pub target: Target,
    /// The graph's tensors, followed by the kernels' scratch.
    pub tensors: Tensors,
    pub steps: Vec<PlannedStep>,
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
}

/// How the verifier learns what a step should have written.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every step is of the large kind")]
pub enum Answer {
    /// It computes the step again with a reference kernel.
    Computed(Step),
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
        let (Request { workload, kernel, params, .. }, graph) = (request, request.graph_on(target.backend));
        // This comes before lowering, which would cut an absurd size into countless pieces.
        let fits = |tensors: &Tensors| spare_memory(tensors, target).map_err(|error| with_remedy(error, graph));
        fits(&graph.tensors)?;
        let (mut tensors, mut steps) = (graph.tensors.clone(), Vec::new());
        let mut earlier = Lowerings::default();
        for (name, step) in &graph.steps {
            let flops_per_launch = |entry: &Entry| {
                sizing.map_or(f64::INFINITY, |it| {
                    it.share * it.speeds.flops_per_launch(step.name(), entry.name, entry.least_efficiency)
                })
            };
            let code =
                earlier.reuse_or(step, || kernel.lower(step, params, target, &mut tensors, &flops_per_launch))?;
            // A step whose position moves on costs what it does half way, and is checked at the end.
            let at = |position| step.at(position).unwrap_or_else(|| step.clone());
            let (usual, last) = (at((graph.passes() - 1) / 2), at(graph.passes() - 1));
            let (flops, bytes, answer) = (usual.flops(), usual.bytes_moved(), Answer::Computed(last));
            steps.push(PlannedStep { name: name.clone(), op: step.name(), flops, bytes, code, answer });
        }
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
            });
        }
        fits(&tensors)?;
        Ok(Self { graph: graph.clone(), target: target.clone(), tensors, steps })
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
        let room = wanted.min(spare_memory(&tensors, target)? / 2);
        let copies = pitches()
            .map(|pitch| target.limits.buffer_bytes / pitch)
            .fold(room / pitches().sum::<u64>().max(1), u64::min);
        for &id in &inputs {
            tensors[id].copies = copies.clamp(1, MAX_COPIES);
        }
        Ok(tensors)
    }
}

/// For a whole model that does not fit, says what would make it.
fn with_remedy(error: Error, graph: &Graph) -> Error {
    let (Error::TooLarge(why), Some(_)) = (&error, graph.turns) else { return error };
    let is_quantised = graph.tensors.iter().any(|(_, tensor)| tensor.format.is_quantised());
    let weights = if is_quantised { "a smaller model" } else { "--weights q4_0" };
    let why = why.replace("this size", "this model");
    Error::TooLarge(
        why.replace(
            "choose a smaller one",
            &format!("try {weights}, fewer --layers, or a smaller --prompt or --batch"),
        ),
    )
}

/// The memory left when the device holds `tensors` and the verifier's band.
fn spare_memory(tensors: &Tensors, target: &Target) -> Result<u64> {
    let outputs = tensors.iter().filter(|(_, tensor)| tensor.role == Role::Output);
    let band = outputs.map(|(_, tensor)| 4 * tensor.rows().saturating_mul(tensor.cols()).min(BAND_ELEMENTS)).max();
    let needed = tensors.bytes().saturating_add(band.unwrap_or(0));
    let too_large = |limit: String| {
        let amount = format!("{}{}", if needed == u64::MAX { "over " } else { "" }, units::bytes(needed));
        Err(Error::TooLarge(format!("this size needs {amount} of memory, {limit}; choose a smaller one")))
    };
    let usable = target.memory_bytes.map_or(u64::MAX, |bytes| (bytes as f64 * USABLE_MEMORY) as u64);
    if needed > usable {
        return too_large(format!("and the device can spare {}", units::bytes(usable)));
    }
    for (_, tensor) in tensors.iter() {
        if tensor.pitch() > target.limits.buffer_bytes {
            let (size, limit) = (units::bytes(tensor.bytes()), units::bytes(target.limits.buffer_bytes));
            return too_large(format!(
                "of which {size} for `{}`, and the device's limit for one buffer is {limit}",
                tensor.name
            ));
        }
        if tensor.rows() >= u32::MAX.into() {
            return too_large(format!("and `{}` has more rows than the limit of {}", tensor.name, u32::MAX));
        }
    }
    Ok(usable - needed)
}
