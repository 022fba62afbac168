//! What a whole model needs of a device's memory, worked out without a device and without a shader.

use serde::Serialize;

use super::{
    memory::{self, Sharing},
    room::band_bytes,
};
use crate::{
    Error, Result, Spec, Workload,
    device::Target,
    format::Dtype,
    kernel::fuse,
    units,
    workload::{Graph, Role, Whole},
};

/// The driver and the desktop need the rest of a device's memory.
const USABLE_MEMORY: f64 = 0.9;

/// Kernels keep partial sums and copies of their inputs. Those are allowed this many times the largest activation.
const SCRATCH_ACTIVATIONS: u64 = 4;

/// Attention keeps partial results for each run of keys, which are allowed this small a part of one layer's cache.
const SCRATCH_PARTS_OF_CACHE: u64 = 8;

/// The memory that a model may take. What is `None` is unknown, and sets no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Memory {
    /// In all.
    pub bytes: Option<u64>,
    /// In one buffer.
    pub buffer_bytes: Option<u64>,
}

impl Memory {
    pub(crate) fn of(target: &Target) -> Self {
        let bytes = target.memory_bytes.map(|bytes| (bytes as f64 * USABLE_MEMORY) as u64);
        Self { bytes, buffer_bytes: Some(target.limits.buffer_bytes) }
    }
}

/// Whether a model fits a [`Memory`]. It prints as a table, and is serialised as `wgbench model --fit --json` prints it.
///
/// ```
/// use wgbench::{Memory, Spec};
///
/// let spec = Spec::default().with("model", "llama3.1-8b").with("weights", "q4_k_m").with("context", 16384);
/// let fit = spec.fit(Memory { bytes: Some(8 << 30), buffer_bytes: None })?;
/// assert!(fit.fits && fit.max_context > 20_000);
/// # Ok::<(), wgbench::Error>(())
/// ```
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Fit {
    /// Those of the model's rows.
    pub ids: Vec<String>,
    /// The tokens of each sequence: the context, the prompt and those that are generated.
    pub tokens: u64,
    /// The weights, as they are stored.
    pub weights_bytes: u64,
    /// The keys and values of those tokens, and any recurrent state.
    pub kv_bytes: u64,
    /// The activations, the check, and an allowance for the kernels' scratch.
    pub working_bytes: u64,
    /// The largest single tensor. A matrix of weights that passes the limit on one buffer is spread over several.
    pub largest_buffer_bytes: u64,
    /// The most tokens of each sequence that fit, or 0 if the model does not fit even without them.
    pub max_context: u64,
    /// Whether `tokens` fit.
    pub fits: bool,
    /// The limit on all memory, if it is known.
    pub memory_bytes: Option<u64>,
    /// The limit on one buffer, if it is known.
    pub buffer_limit_bytes: Option<u64>,
    /// What the model has, and these figures leave out.
    pub not_modelled: Vec<String>,
    #[serde(skip)]
    is_quantised: bool,
}

/// What a row needs however long its sequences are.
#[derive(Clone, Copy, Default)]
struct Fixed {
    weights: u64,
    working: u64,
    largest_buffer: u64,
    /// The limit on one buffer below which even spreading its tables does not help.
    least_buffer: u64,
    is_quantised: bool,
}

impl Fixed {
    /// The activations of `plain` get their buffers as those of a plan do.
    fn of(mut plain: Graph) -> Self {
        // The names of thousands of experts would only be carried through the fusion.
        plain.named.retain(|named| plain.tensors[named.view.tensor].role == Role::Output);
        let graph = fuse::fuse(&plain, &|_| true);
        let (mut tensors, names) = (graph.tensors.clone(), graph.steps.iter().map(|(name, _)| name.as_str()));
        let lifetimes = memory::lifetimes(&graph, graph.steps.iter().map(|(_, step)| std::slice::from_ref(step)));
        Sharing::new(&mut tensors, &names.collect::<Vec<_>>(), &lifetimes);

        let sizes = || tensors.iter().map(|(_, it)| it).filter(|it| !it.is_cache());
        let own = sizes().filter(|it| it.home.is_none() && !matches!(it.role, Role::Input(_))).map(|it| it.pitch());
        let largest = sizes().filter(|it| it.role == Role::Output).map(|it| it.pitch()).max().unwrap_or(0);
        let more = [band_bytes(&graph, &tensors), largest.saturating_mul(SCRATCH_ACTIVATIONS)];
        Self {
            weights: graph.weights_bytes(),
            working: own.chain(more).fold(0, u64::saturating_add),
            largest_buffer: sizes().map(|it| it.pitch()).max().unwrap_or(0),
            least_buffer: sizes().map(memory::least_buffer_bytes).max().unwrap_or(0),
            is_quantised: sizes().any(|it| it.format.is_quantised()),
        }
    }

    /// The cache, the working memory and the largest tensor of the cache, for sequences of `length`.
    fn at(&self, model: &Whole, dtype: Dtype, length: u64) -> [u64; 3] {
        let sizes = model.cache_sizes(dtype, length);
        let (cache, largest) = sizes.fold((0u64, 0), |(sum, most), size| (sum.saturating_add(size), most.max(size)));
        // The matrix units are given a copy of bf16 keys and values.
        let copies = if dtype == Dtype::Bf16 { largest.saturating_mul(2) } else { 0 };
        let working = self.working.saturating_add(largest / SCRATCH_PARTS_OF_CACHE).saturating_add(copies);
        [cache, working, largest]
    }
}

impl Fit {
    /// For the `rows` of one model, as if their tokens followed one another.
    pub(super) fn of(rows: &[Workload], memory: Memory) -> Result<Self> {
        let models: Option<Vec<_>> = rows.iter().map(Workload::whole).collect();
        let Some(models @ [model, ..]) = models.as_deref() else {
            return Err(Error::Input("only a whole model has a fit; give `op` = model".to_owned()));
        };
        let (precision, mut fixed) = (rows[0].precision(), Fixed::default());
        for row in models {
            let own = Fixed::of(row.late_pass(precision)?);
            let [working, largest_buffer] =
                [own.working.max(fixed.working), own.largest_buffer.max(fixed.largest_buffer)];
            fixed = Fixed { working, largest_buffer, least_buffer: own.least_buffer.max(fixed.least_buffer), ..own };
        }
        let holds = |length| {
            let [cache, working, buffer] = fixed.at(model, precision.input, length);
            let all = fixed.weights.saturating_add(cache).saturating_add(working);
            memory.bytes.is_none_or(|limit| all <= limit)
                && memory.buffer_bytes.is_none_or(|limit| buffer.max(fixed.least_buffer) <= limit)
        };
        // Each bit is set if the length still fits with it.
        let bits = (0..=model.longest().max(1).ilog2()).rev().map(|bit| 1 << bit);
        let max_context = bits
            .fold(0, |most, bit| if most + bit <= model.longest() && holds(most + bit) { most + bit } else { most });
        let tokens = (model.context + models.iter().map(|row| row.tokens).sum::<u64>()).min(model.longest());
        let [kv_bytes, working_bytes, largest_of_cache] = fixed.at(model, precision.input, tokens);
        Ok(Self {
            ids: rows.iter().map(Workload::to_string).collect(),
            tokens,
            weights_bytes: fixed.weights,
            kv_bytes,
            working_bytes,
            largest_buffer_bytes: fixed.largest_buffer.max(largest_of_cache),
            max_context,
            fits: tokens <= max_context,
            memory_bytes: memory.bytes,
            buffer_limit_bytes: memory.buffer_bytes,
            not_modelled: rows[0].caveats(),
            is_quantised: fixed.is_quantised,
        })
    }

    /// The weights, the cache and the working memory together.
    pub fn total_bytes(&self) -> u64 {
        self.weights_bytes.saturating_add(self.kv_bytes).saturating_add(self.working_bytes)
    }

    /// What would help, if the model does not fit.
    pub(crate) fn remedy(&self) -> String {
        match () {
            () if self.max_context > 0 => {
                format!("{} tokens at most in each sequence, or a smaller --batch", self.max_context)
            }
            () if self.working_bytes > self.weights_bytes => "a smaller --batch or --prompt-chunk".to_owned(),
            () if self.is_quantised => "a smaller model, or fewer --layers".to_owned(),
            () => "--weights q4_0, or fewer --layers".to_owned(),
        }
    }

    /// The words with which a run is refused, if the model does not fit.
    pub(crate) fn why_not(&self) -> Option<String> {
        let sizes =
            [self.total_bytes(), self.weights_bytes, self.kv_bytes, self.working_bytes, self.largest_buffer_bytes];
        let [all, weights, cache, working, buffer] = sizes.map(units::bytes);
        let limit = match self.memory_bytes.filter(|&limit| self.total_bytes() > limit) {
            Some(limit) => format!("the device can spare {}", units::bytes(limit)),
            None => format!("the device's limit for one buffer is {}", units::bytes(self.buffer_limit_bytes?)),
        };
        let parts =
            format!("{weights} of weights, {cache} of cache and {working} to work in; its largest buffer is {buffer}");
        (!self.fits).then(|| format!("this model needs {all} of memory ({parts}), and {limit}; try {}", self.remedy()))
    }
}

impl Spec {
    /// What this whole model needs, and whether `memory` holds it. It runs nothing, and needs no device.
    pub fn fit(&self, memory: Memory) -> Result<Fit> {
        let spec = if self.fields().has("op") { self.clone() } else { self.clone().with("op", "model") };
        Fit::of(&spec.rows()?.iter().map(Workload::try_from).collect::<Result<Vec<_>>>()?, memory)
    }
}
