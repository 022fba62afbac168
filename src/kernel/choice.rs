//! From what the user asked for to one kernel, its parameters and its launches.

use std::sync::Arc;

use super::{Arithmetic, Kernel, Launch, Params, UserKernel, plan::Planner, ranked};
use crate::{
    Error, Result,
    device::Target,
    workload::{Graph, Step, Tensors},
};

/// No tile is near this large, and it keeps a template from unrolling without end.
const MAX_PARAM: u32 = 1024;

#[derive(Debug, Clone, Default)]
pub enum Choice {
    /// The first supported kernel of the ranked list.
    #[default]
    Best,
    Named(String),
    User(Arc<UserKernel>),
}

/// A step with its kernel chosen.
#[derive(Debug, Clone)]
pub struct Lowered {
    pub kernel: String,
    pub params: Params,
    pub arithmetic: Option<Arithmetic>,
    pub least_efficiency: f64,
    pub launches: Vec<Launch>,
}

/// The built-in kernels that could run some step of `graph`, fastest first.
pub fn names(graph: &Graph) -> Vec<&'static str> {
    let mut names = Vec::new();
    for kernel in graph.steps.iter().flat_map(|(_, step)| ranked(step.name())) {
        if !names.contains(&kernel.name()) {
            names.push(kernel.name());
        }
    }
    names
}

impl Choice {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Best => None,
            Self::Named(name) => Some(name),
            Self::User(kernel) => Some(kernel.name()),
        }
    }

    /// The kernel that this choice names for `step`, if it names one.
    fn named(&self, step: &Step) -> Option<&dyn Kernel> {
        match self {
            Self::Best => None,
            Self::Named(name) => ranked(step.name()).iter().copied().find(|kernel| kernel.name() == name),
            Self::User(kernel) => kernel.computes(step).then_some(&**kernel as &dyn Kernel),
        }
    }

    /// Whether the choice bears on some step of `graph`.
    pub fn applies_to(&self, graph: &Graph) -> bool {
        matches!(self, Self::Best) || graph.steps.iter().any(|(_, step)| self.named(step).is_some())
    }

    /// Lowers `step` with the named kernel, or with the best if the choice is for another operation.
    /// `flops_per_launch` says how much work one launch of a kernel may hold.
    pub fn lower(
        &self,
        step: &Step,
        overrides: &Params,
        target: &Target,
        tensors: &mut Tensors,
        flops_per_launch: &dyn Fn(&dyn Kernel) -> f64,
    ) -> Result<Lowered> {
        let mut with =
            |kernel, overrides| lower_with(kernel, step, overrides, target, tensors, flops_per_launch(kernel));
        if let Some(kernel) = self.named(step) {
            return with(kernel, overrides);
        }
        let none = Params::new();
        let overrides = if matches!(self, Self::Best) { overrides } else { &none };
        first_supported(
            ranked(step.name()).iter().filter(|kernel| kernel.suits(step)).map(|&kernel| with(kernel, overrides)),
        )
    }
}

/// Lowers `step` with the first of the kernel's candidates that fits the device.
pub(super) fn lower_with(
    kernel: &dyn Kernel,
    step: &Step,
    overrides: &Params,
    target: &Target,
    tensors: &mut Tensors,
    flops_per_launch: f64,
) -> Result<Lowered> {
    let name = kernel.name();
    let attempt = |mut params: Params| {
        for (key, &value) in overrides {
            if params.insert(key.clone(), value).is_none() {
                params.remove(key);
                return Err(Error::unknown(&format!("parameter of `{name}`,"), key, params.keys()));
            }
            if !(1..=MAX_PARAM).contains(&value) {
                return Err(Error::Input(format!("parameter `{key}` must be from 1 to {MAX_PARAM}, not {value}")));
            }
        }
        let mut trial = tensors.clone();
        let launches = Planner { kernel, params: &params, target, flops_per_launch }.lower(step, &mut trial)?;
        *tensors = trial;
        let (arithmetic, least_efficiency) = (kernel.arithmetic(step), kernel.least_efficiency());
        Ok(Lowered { kernel: name.to_owned(), params, arithmetic, least_efficiency, launches })
    };
    let lowered = kernel.candidates(step, target).and_then(|all| first_supported(all.into_iter().map(attempt)));
    lowered.map_err(|error| match error {
        Error::Unsupported(why) => Error::Unsupported(format!("`{name}` {why}")),
        other => other,
    })
}

/// The first attempt that is not [`Error::Unsupported`]; failing that the last, which asked least.
fn first_supported(attempts: impl Iterator<Item = Result<Lowered>>) -> Result<Lowered> {
    let mut last = Err(Error::Unsupported("has no variant for this shape on this device".to_owned()));
    for attempt in attempts {
        last = attempt;
        if !matches!(last, Err(Error::Unsupported(_))) {
            break;
        }
    }
    last
}
