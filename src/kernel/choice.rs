//! From what the user asked for to one kernel, its parameters and its launches.

use std::sync::Arc;

use super::{
    Entry, Origin, Supplied,
    planner::{Planner, Split},
    registry::kernels_for,
    tuned,
};
use crate::{
    Error, Result,
    device::{Backend, Chosen, ChosenBy, Target},
    shader::{Arithmetic, Launch, Params},
    workload::{Graph, Step, Tensors},
};

#[derive(Debug, Clone, Default)]
pub enum Choice {
    /// The kernel of the lowest rank that suits the shape and that the device supports.
    #[default]
    Best,
    Named(String),
    User(Arc<dyn Supplied>),
}

/// The launches of one step, and the kernel that they came from.
#[derive(Debug, Clone, Default)]
pub struct Lowered {
    pub kernel: String,
    pub params: Params,
    /// How it got `params`, unless the kernel is a user's or a library's.
    pub chosen_by: Option<ChosenBy>,
    pub arithmetic: Option<Arithmetic>,
    pub least_efficiency: f64,
    pub launches: Vec<Launch>,
    /// Why the step was cut into pieces, if the kernel is a user's.
    pub splits: Vec<Split>,
}

impl Lowered {
    /// Lowers `step` with just these `params`. Its scratch is added to `tensors` only if that succeeds.
    pub fn with(
        entry: &Entry,
        step: &Step,
        params: &Params,
        target: &Target,
        tensors: &mut Tensors,
        flops_per_launch: f64,
    ) -> Result<Self> {
        let (Entry { name, kernel, least_efficiency, .. }, step) = (*entry, &entry.given(step));
        let mut trial = tensors.clone();
        let planner = Planner { kernel, params, target, flops_per_launch };
        let launches = planner.lower(step, &mut trial)?;
        let splits =
            if entry.origin == Origin::User && launches.len() > 1 { planner.splits(step, tensors) } else { Vec::new() };
        *tensors = trial;
        let (kernel, params, arithmetic) = (name.to_owned(), params.clone(), entry.arithmetic(step));
        let chosen_by = (entry.origin == Origin::BuiltIn).then_some(ChosenBy::Model);
        Ok(Self { kernel, params, chosen_by, arithmetic, least_efficiency, launches, splits })
    }

    /// The `launches` of a kernel that computes several steps at once, in f32.
    pub(super) fn joint(kernel: &str, params: Params, launches: Vec<Launch>) -> Self {
        let (kernel, arithmetic) = (kernel.to_owned(), Some(Arithmetic::F32));
        Self {
            kernel,
            params,
            chosen_by: Some(ChosenBy::Model),
            arithmetic,
            least_efficiency: 0.005,
            launches,
            splits: Vec::new(),
        }
    }

    /// Whether some of its launches are a user's kernel, and others copy that kernel's operands.
    pub fn copies_for_user(&self) -> bool {
        let has = |built_in| self.launches.iter().filter_map(Launch::code).any(|(it, _)| it.built_in == built_in);
        has(true) && has(false)
    }

    /// The place of the launch that does the work. Copies of the operands may come before it.
    pub fn main_launch(&self) -> usize {
        let is_copy = |launch: &Launch| launch.code().is_some_and(|(program, _)| program.label.starts_with("ops/"));
        self.launches.iter().position(|launch| !is_copy(launch)).unwrap_or(0)
    }
}

/// The names of the WGSL kernels that `keep` accepts for some step of `graph`, by rank.
fn names_where(graph: &Graph, keep: fn(&Entry, &Step) -> bool) -> Vec<&'static str> {
    let mut names = Vec::new();
    for (_, step) in &graph.steps {
        for entry in kernels_for(step, Backend::Wgpu) {
            if keep(&entry, step) && !names.contains(&entry.name) {
                names.push(entry.name);
            }
        }
    }
    names
}

/// The built-in kernels that could run some step of `graph`, in the order in which `--kernel all` runs them:
/// from the slowest default to the fastest, and then those that run only by name.
pub fn names(graph: &Graph) -> Vec<&'static str> {
    let ranked = names_where(graph, |entry, _| entry.rank.is_some()).into_iter().rev();
    ranked.chain(names_where(graph, |entry, _| entry.rank.is_none())).collect()
}

/// The kernels that a run might choose unasked for some step of `graph`, by rank.
pub fn default_names(graph: &Graph) -> Vec<&'static str> {
    names_where(graph, |entry, step| entry.is_default_for(step))
}

/// The vendor's libraries of `backend` that compute and suit every step of `graph`, in the order of their names.
pub fn vendors_for(graph: &Graph, backend: Backend) -> Vec<Choice> {
    let takes_all = |entry: &Entry| {
        let takes =
            |step: &Step| entry.kernel.suits(step) && (step.extra().is_none() || entry.kernel.takes_extra(step));
        graph.steps.iter().all(|(_, it)| entry.computes(it, backend) && takes(it))
    };
    let entries = graph.steps.iter().take(1).flat_map(|(_, step)| kernels_for(step, backend));
    let libraries = entries.filter(|entry| entry.origin == Origin::Vendor && takes_all(entry));
    libraries.map(|entry| Choice::Named(entry.name.to_owned())).collect()
}

impl Choice {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Best => None,
            Self::Named(name) => Some(name),
            Self::User(kernel) => Some(kernel.entry().name),
        }
    }

    pub fn origin(&self) -> Origin {
        match self {
            Self::Best => Origin::BuiltIn,
            Self::Named(name) => super::registry::origin_of(name).unwrap_or(Origin::BuiltIn),
            Self::User(_) => Origin::User,
        }
    }

    pub fn is_users(&self) -> bool {
        self.origin() == Origin::User
    }

    /// The parameter `name` as the kernel spells it.
    pub fn spelling(&self, name: &str) -> String {
        if let Self::User(kernel) = self { kernel.spelling(name).to_owned() } else { name.to_lowercase() }
    }

    /// The kernel that this choice names for `step`, if it names one.
    fn named(&self, step: &Step, backend: Backend) -> Option<Entry<'_>> {
        match self {
            Self::Best => None,
            Self::Named(name) => kernels_for(step, backend).into_iter().find(|entry| entry.name == name),
            Self::User(kernel) => {
                Some(kernel.entry()).filter(|it| it.backends.contains(&backend) && kernel.computes(step))
            }
        }
    }

    /// Whether it names a kernel for `step` on any back end.
    pub fn is_for(&self, step: &Step) -> bool {
        let backends = [Backend::Wgpu, Backend::Hip, Backend::Cuda, Backend::Cpu];
        backends.into_iter().any(|backend| self.named(step, backend).is_some())
    }

    /// Whether the choice bears on some step of `graph`.
    pub fn applies_to(&self, graph: &Graph) -> bool {
        matches!(self, Self::Best) || graph.steps.iter().any(|(_, step)| self.is_for(step))
    }

    /// Why a user's kernel gets no step of `graph`, though some are of its operation.
    pub fn why_idle(&self, graph: &Graph) -> Option<String> {
        let Self::User(kernel) = self else { return None };
        let own = graph.steps.iter().filter(|(_, step)| kernel.is_for(step));
        let reasons: Vec<_> = own.map(|(_, step)| kernel.why_not_given(step)).collect::<Option<_>>()?;
        Some(format!("`{}` can take no step of this row: {}", kernel.entry().name, reasons.first()?))
    }

    /// Whether `backend` has the named kernel, and some kernel for every step of `graph`.
    pub fn runs_on(&self, graph: &Graph, backend: Backend) -> bool {
        let steps = || graph.steps.iter().map(|(_, step)| step);
        steps().all(|step| !kernels_for(step, backend).is_empty())
            && (matches!(self, Self::Best) || steps().any(|step| self.named(step, backend).is_some()))
    }

    /// Whether the kernel that would run the plain `step` on `backend` accepts it fused with others.
    pub fn fuses(&self, step: &Step, backend: Backend) -> bool {
        let default = || kernels_for(step, backend).into_iter().next();
        self.named(step, backend).or_else(default).is_some_and(|entry| entry.fuses)
    }

    /// The kernels to try for `step`, in order: the named one, or the defaults if the choice is for another operation.
    pub fn entries(&self, step: &Step, target: &Target) -> Vec<Entry<'_>> {
        match self.named(step, target.backend) {
            Some(entry) => vec![entry],
            None if self.is_for(step) => Vec::new(),
            None => {
                let mut defaults = kernels_for(step, target.backend);
                defaults.retain(|entry| entry.is_default_for(step) && !entry.kernel.gives_way(step, target));
                defaults
            }
        }
    }

    /// The name under which the choice for `step` is remembered.
    pub fn key(&self, step: &Step, target: &Target) -> String {
        tuned::key(step, self.name().filter(|_| self.is_for(step)), target)
    }

    /// Lowers `step` with the kernel that was chosen for it, or else the first of [`Self::entries`] that the device supports.
    /// `flops_per_launch` says how much work one launch of a kernel may hold.
    pub fn lower(
        &self,
        step: &Step,
        overrides: &Params,
        target: &Target,
        tensors: &mut Tensors,
        flops_per_launch: &dyn Fn(&Entry) -> f64,
    ) -> Result<Lowered> {
        let (mut entries, none) = (self.entries(step, target), Params::new());
        if entries.is_empty() {
            let name = self.name().map(|name| format!(" `{name}`")).unwrap_or_default();
            let why = format!("the {} back end has no kernel{name} for {}", target.backend, step.name());
            return Err(Error::Unsupported(why));
        }
        let overrides = if matches!(self, Self::Best) || self.is_for(step) { overrides } else { &none };
        let chosen = target.chosen.0.get(&self.key(step, target)).filter(|_| overrides.is_empty());
        let is_tuned = |entry: &Entry| target.tuned.contains_key(&tuned::class(step, entry.name, target));
        if let Some(chosen) = chosen.filter(|_| !entries.iter().any(is_tuned)) {
            entries.sort_by_key(|entry| entry.name != chosen.kernel);
        }
        let mut lower = |it: &Entry| lower_with(it, step, overrides, chosen, target, tensors, flops_per_launch(it));
        first_supported(entries.iter().map(&mut lower))
    }
}

/// Lowers `step` with what was tuned or `chosen` for it, or else the first of the kernel's candidates that fits the device.
fn lower_with(
    entry: &Entry,
    step: &Step,
    overrides: &Params,
    chosen: Option<&Chosen>,
    target: &Target,
    tensors: &mut Tensors,
    flops_per_launch: f64,
) -> Result<Lowered> {
    let (Entry { name, kernel, .. }, step) = (*entry, &entry.given(step));
    let mut attempt = |mut params: Params, overrides: &Params, by: ChosenBy| {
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
        let code = Lowered::with(entry, step, &params, target, tensors, flops_per_launch)?;
        Ok(Lowered { chosen_by: code.chosen_by.and(Some(by)), ..code })
    };
    let lowered = entry.check_needs(step, target).and_then(|()| kernel.candidates(step, target)).and_then(|all| {
        // Tuned parameters that do not suit this shape give way to the built-in ones.
        let tuned = target.tuned.get(&tuned::class(step, name, target)).filter(|_| overrides.is_empty());
        if let Some(Ok(code)) = tuned.zip(all.first()).map(|(it, first)| attempt(first.clone(), it, ChosenBy::Tune)) {
            return Ok(code);
        }
        // A choice comes from a file, so it counts only if the kernel still lists it.
        let chosen = chosen.filter(|it| it.kernel == name && all.contains(&it.params));
        let by = if overrides.is_empty() { ChosenBy::Model } else { ChosenBy::User };
        let listed = chosen.map(|it| (it.params.clone(), it.by)).into_iter().chain(all.into_iter().map(|it| (it, by)));
        first_supported(listed.map(|(params, by)| attempt(params, overrides, by)))
    });
    lowered.map_err(|error| match error {
        Error::Unsupported(why) => Error::Unsupported(format!("`{name}` {why}")),
        other => other,
    })
}

/// The first attempt that is not [`Error::Unsupported`]; failing that the last, which asked least.
pub(super) fn first_supported(attempts: impl Iterator<Item = Result<Lowered>>) -> Result<Lowered> {
    let mut last = Err(Error::Unsupported("has no variant for this shape on this device".to_owned()));
    for attempt in attempts {
        last = attempt;
        if !matches!(last, Err(Error::Unsupported(_))) {
            break;
        }
    }
    last
}
