//! From what the user asked for to one kernel, its parameters and its launches.

use std::sync::Arc;

use super::{Arithmetic, Kernel, Launch, Params, UserKernel, native, plan::Planner, ranked, tuned};
use crate::{
    Error, Result,
    device::{Runtime, Target},
    workload::{Graph, Step, Tensors},
};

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
    /// Whether `params` came from `wgbench tune`.
    pub tuned: bool,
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

/// Those of [`names`] that a run would choose unasked.
pub fn default_names(graph: &Graph) -> Vec<&'static str> {
    let suits = |name: &&str| {
        graph
            .steps
            .iter()
            .any(|(_, step)| ranked(step.name()).iter().any(|kernel| kernel.name() == *name && kernel.suits(step)))
    };
    names(graph).into_iter().filter(suits).collect()
}

/// The vendor's library of `runtime`, if it computes every step of `graph`.
pub fn library_for(graph: &Graph, runtime: Runtime) -> Option<&'static str> {
    let libraries = graph.steps.iter().map(|(_, step)| native::library(step.name(), runtime));
    Some(libraries.collect::<Option<Vec<_>>>()?.first()?.name())
}

fn ranked_on(step: &Step, runtime: Runtime) -> &'static [&'static dyn Kernel] {
    if runtime == Runtime::Wgpu { ranked(step.name()) } else { native::ranked(step.name(), runtime) }
}

impl Choice {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Best => None,
            Self::Named(name) => Some(name),
            Self::User(kernel) => Some(kernel.name()),
        }
    }

    pub fn is_users(&self) -> bool {
        matches!(self, Self::User(_))
    }

    /// The parameter `name` as the kernel spells it.
    pub fn spelling(&self, name: &str) -> String {
        if let Self::User(kernel) = self { kernel.spelling(name).to_owned() } else { name.to_lowercase() }
    }

    /// The kernel that this choice names for `step`, if it names one.
    fn named(&self, step: &Step, runtime: Runtime) -> Option<&dyn Kernel> {
        match self {
            Self::Best => None,
            Self::Named(name) => {
                let kernels = ranked_on(step, runtime).iter().copied();
                kernels.chain(native::library(step.name(), runtime)).find(|kernel| kernel.name() == name)
            }
            Self::User(kernel) => {
                (kernel.runs_on(runtime) && kernel.computes(step)).then_some(&**kernel as &dyn Kernel)
            }
        }
    }

    /// Whether it names a kernel for `step` on any back end.
    fn is_for(&self, step: &Step) -> bool {
        let runtimes = [Runtime::Wgpu, Runtime::Hip, Runtime::Cuda, Runtime::Cpu];
        runtimes.into_iter().any(|runtime| self.named(step, runtime).is_some())
    }

    /// Whether the choice bears on some step of `graph`.
    pub fn applies_to(&self, graph: &Graph) -> bool {
        matches!(self, Self::Best) || graph.steps.iter().any(|(_, step)| self.is_for(step))
    }

    /// Whether `runtime` has the named kernel, and some kernel for every step of `graph`.
    pub fn runs_on(&self, graph: &Graph, runtime: Runtime) -> bool {
        let steps = || graph.steps.iter().map(|(_, step)| step);
        steps().all(|step| !ranked_on(step, runtime).is_empty())
            && (matches!(self, Self::Best) || steps().any(|step| self.named(step, runtime).is_some()))
    }

    pub fn is_library(&self) -> bool {
        self.name().is_some_and(|name| native::LIBRARIES.contains(&name))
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
        if let Some(kernel) = self.named(step, target.runtime) {
            return with(kernel, overrides);
        }
        let kernels = ranked_on(step, target.runtime);
        if kernels.is_empty() || self.is_for(step) {
            let name = self.name().map(|name| format!(" `{name}`")).unwrap_or_default();
            let why = format!("the {} back end has no kernel{name} for {}", target.runtime, step.name());
            return Err(Error::Unsupported(why));
        }
        let none = Params::new();
        let overrides = if matches!(self, Self::Best) { overrides } else { &none };
        first_supported(kernels.iter().filter(|kernel| kernel.suits(step)).map(|&kernel| with(kernel, overrides)))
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
    let mut attempt = |mut params: Params, overrides: &Params, tuned: bool| {
        for (key, &value) in overrides {
            if params.insert(key.clone(), value).is_none() {
                params.remove(key);
                return Err(if params.is_empty() {
                    Error::Input(format!(
                        "`{name}` has no `{key}`, nor any other constant that is set to a plain number"
                    ))
                } else {
                    Error::unknown(&format!("parameter of `{name}`,"), key, params.keys())
                });
            }
            let range = kernel.range_of(key);
            if !range.contains(&value) {
                let (low, high) = range.into_inner();
                return Err(Error::Input(format!("parameter `{key}` must be from {low} to {high}, not {value}")));
            }
        }
        let mut trial = tensors.clone();
        let launches = Planner { kernel, params: &params, target, flops_per_launch }.lower(step, &mut trial)?;
        *tensors = trial;
        let (arithmetic, least_efficiency) = (kernel.arithmetic(step), kernel.least_efficiency());
        Ok(Lowered { kernel: name.to_owned(), params, tuned, arithmetic, least_efficiency, launches })
    };
    let lowered = kernel.candidates(step, target).and_then(|all| {
        // Tuned parameters that do not suit this shape give way to the built-in ones.
        let tuned = target.tuned.get(&tuned::class(step, name, target)).filter(|_| overrides.is_empty());
        match tuned.zip(all.first()).map(|(tuned, first)| attempt(first.clone(), tuned, true)) {
            Some(Ok(lowered)) => Ok(lowered),
            _ => first_supported(all.into_iter().map(|params| attempt(params, overrides, false))),
        }
    });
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
