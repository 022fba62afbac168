//! The kernels of the synthetic loads: the peaks, the probes of `run arith`, and the clock watch.
//!
//! Each load computes whole numbers that the host knows beforehand, so it needs no reference kernel.

mod arithmetic;
mod divergence;
mod memory;
mod subnormal;

use std::sync::Arc;

use serde_json::{Value, json};

use self::arithmetic::Lanes;
pub use self::arithmetic::{CLOCK_WATCH, chain_flops};
use crate::{
    Error, Result,
    device::{Backend, Target},
    format::{Dtype, Precision},
    shader::{Args, Binding, Dispatch, Launch, hip, wgsl},
    workload::{Peak, Role, Synthetic, Tensor, TensorId, Tensors},
};

/// The slots of the kernels in `shaders/probe/` and `shaders/hip/probe/`.
const OUTPUT: u32 = 0;
const ARGS: u32 = 1;
const SOURCE: u32 = 2;
const RESULTS: u32 = 3;

/// A launch is sized to last about this long, so that the cost of starting it is lost in it.
const LAUNCH_MS: f64 = 6.0;

/// This many workgroups take about 4 ms on an H100. It bounds the results that the host must read.
pub const MAX_GROUPS: u32 = 1 << 14;

/// The launches that are timed, the work that one run of them does, and what they must leave behind.
pub struct Load {
    pub launches: Vec<Launch>,
    pub flops: f64,
    pub bytes: f64,
    pub answer: KnownAnswer,
}

#[derive(Clone)]
pub struct KnownAnswer {
    /// Launches that write the load's inputs.
    pub inputs: Vec<Launch>,
    /// The tensors that the load writes, apart from its results.
    pub outputs: Vec<TensorId>,
    /// Launches that turn those outputs into results.
    pub summaries: Vec<Launch>,
    /// Tensors of 32-bit words, each of which must hold `words`.
    pub results: Vec<TensorId>,
    pub words: Words,
}

/// Gives a word of the results from its index.
pub type Word = Arc<dyn Fn(u32) -> u32 + Send + Sync>;

#[derive(Clone)]
pub enum Words {
    Fixed(Word),
    /// A device may keep subnormal numbers or flush them to zero, but it must do the same everywhere.
    Subnormal {
        kept: Word,
        flushed: Word,
    },
    /// Each run adds one to the poison, which is −1 as an integer.
    CountOfRuns,
    /// The words are not on the device: they are those that the last download fetched.
    Downloaded(Word),
}

impl Load {
    /// One launch of `flops` that leaves `words` in `results`.
    fn computing(launch: Launch, flops: f64, results: TensorId, words: Words) -> Self {
        let answer = KnownAnswer {
            inputs: Vec::new(),
            outputs: Vec::new(),
            summaries: Vec::new(),
            results: vec![results],
            words,
        };
        Self { launches: vec![launch], flops, bytes: 0.0, answer }
    }
}

/// What a load is built for.
pub struct Builder<'a> {
    pub target: &'a Target,
    pub tensors: &'a mut Tensors,
    /// The device's f32 FMA rate, which sizes the grid.
    pub flops_per_ms: f64,
    /// Picks the input values.
    pub key: u32,
}

/// Whether `backend` has kernels for the loads.
pub fn runs_on(backend: Backend) -> bool {
    backend != Backend::Cpu
}

impl Builder<'_> {
    pub fn lower(&mut self, load: Synthetic, types: Precision) -> Result<Load> {
        if !runs_on(self.target.backend) {
            let why = format!("the {} back end has no `{}` kernel", self.target.backend, load.kernel());
            return Err(Error::Unsupported(why));
        }
        match load {
            Synthetic::Peak(Peak::Fma) if types.input == Dtype::F16 => self.fma_peak(Lanes::F16),
            Synthetic::Peak(Peak::Fma) => self.fma_peak(Lanes::F32),
            Synthetic::Peak(Peak::Int32) => self.fma_peak(Lanes::I32),
            Synthetic::Peak(Peak::Int8) => self.fma_peak(Lanes::I8),
            Synthetic::Peak(Peak::Matrix) => self.matrix(types),
            Synthetic::Peak(Peak::Launch) => self.tick(),
            Synthetic::Peak(peak) => self.moving(peak),
            Synthetic::Subnormal(numbers) => self.subnormal(numbers, types.input),
            Synthetic::Divergence(ways) => self.divergence(ways),
            Synthetic::Chains(chains) => self.chains(Lanes::F32, chains),
        }
    }

    /// One workgroup of `threads`, whose invocations each leave four words that say how large their subgroup is.
    pub fn subgroup_sizes(&mut self, threads: u32) -> Result<(Launch, TensorId)> {
        let results = self.words("results", 4 * u64::from(threads));
        Ok((self.launch("subgroup", json!({}), &[(OUTPUT, results)], &[], [1, threads])?, results))
    }

    /// One invocation, which leaves the two f16 of `word` as f32.
    pub fn unpacked_halves(&mut self, word: u32) -> Result<(Launch, TensorId)> {
        let results = self.words("results", 2);
        Ok((self.launch("halves", json!({"args": ARGS}), &[(OUTPUT, results)], &[word], [1, 1])?, results))
    }

    /// How many workgroups fill a launch, if each does `flops` at `speed` times the f32 FMA rate.
    fn groups(&self, flops: f64, speed: f64) -> u32 {
        (self.flops_per_ms * speed * LAUNCH_MS / flops).clamp(4.0, MAX_GROUPS.into()) as u32
    }

    fn words(&mut self, name: &str, count: u64) -> TensorId {
        self.tensors.add(Tensor::new(name, Dtype::F32, &[count], Role::Scratch)).tensor
    }

    /// A launch of the probe `name` in the target's language. Each tensor is bound whole, at its slot.
    /// The template sees the fields of `context`, and `threads`.
    fn launch(
        &self,
        name: &str,
        mut context: Value,
        tensors: &[(u32, TensorId)],
        args: &[u32],
        [groups, threads]: [u32; 2],
    ) -> Result<Launch> {
        context["threads"] = threads.into();
        if self.target.backend != Backend::Wgpu {
            let at = |slot| tensors.iter().find(|bound| bound.0 == slot).map(|&(_, tensor)| (tensor, 0));
            let given = ((OUTPUT..=RESULTS).map(at).collect(), args.iter().map(|&word| word.into()).collect());
            return hip::standalone(&format!("probe/{name}"), &context, given, [groups, threads]).map(Launch::Hip);
        }
        let bind = |&(slot, tensor): &(u32, TensorId)| Binding {
            group: 0,
            slot,
            tensor,
            bytes: 0..self.tensors[tensor].pitch(),
            written: slot != SOURCE,
        };
        Ok(Launch::Dispatch(Dispatch {
            program: wgsl::standalone(&format!("probe/{name}.wgsl"), &context)?,
            entry: "main".to_owned(),
            bindings: tensors.iter().map(bind).collect(),
            args: Vec::from_iter((!args.is_empty()).then(|| Args::uniform(ARGS, args.to_vec()))),
            grid: [groups, 1, 1],
        }))
    }
}
