//! Steps: single operations over views. A workload is a list of them.

use std::{
    collections::HashMap,
    ops::{Deref, Range, RangeInclusive},
};

use super::{
    AttentionStep, BlendStep, ConvStep, EmbedStep, GemmStep, NormStep, PointwiseStep, Role, RopeStep, Round, TensorId,
    Tensors, TopStep, View, rounds,
};
use crate::format::Precision;

/// The tensors of a workload, and the steps over them in order.
#[derive(Debug, Clone, Default)]
pub struct Graph {
    pub tensors: Tensors,
    pub steps: Vec<(String, Step)>,
    /// Parts of tensors under the names that a checkpoint has for them. A dump holds these in place of their tensors.
    pub dumped: Vec<Dumped>,
    pub turns: Option<Turns>,
}

#[derive(Debug, Clone)]
pub struct Dumped {
    pub name: String,
    pub view: View,
    /// As the dump gives it, in elements.
    pub shape: Vec<u64>,
    /// Gemma's checkpoints hold a norm's weights less 1.
    pub less_one: bool,
}

/// How the host drives a whole model. In each turn it sends tokens, submits the steps, and reads the next tokens back.
#[derive(Debug, Clone, Copy)]
pub struct Turns {
    /// One for a prompt. When generating, each turn gets the tokens that the last one chose.
    pub count: u64,
    pub tokens: TensorId,
    pub next: TensorId,
    /// Where the host puts the number of the turn.
    pub position: Option<TensorId>,
}

impl Graph {
    /// How many times one run goes through the steps.
    pub fn passes(&self) -> u64 {
        self.turns.map_or(1, |turns| turns.count)
    }

    /// For each tensor, the steps from the one that first touches it to the one that last does.
    fn lifetimes(&self) -> HashMap<TensorId, RangeInclusive<usize>> {
        let mut lifetimes = HashMap::new();
        for (index, (_, step)) in self.steps.iter().enumerate() {
            for (_, view) in step.operands() {
                lifetimes
                    .entry(view.tensor)
                    .and_modify(|life: &mut RangeInclusive<_>| *life = *life.start()..=index)
                    .or_insert(index..=index);
            }
        }
        lifetimes
    }

    /// Whether a tensor only passes values from step to step.
    pub fn is_intermediate(&self, id: TensorId) -> bool {
        self.tensors[id].role == Role::Output
            && self.steps.iter().any(|(_, step)| step.inputs().iter().any(|(_, view)| view.tensor == id))
    }

    /// The most memory in use at once, if each activation were freed after its last use. The
    /// harness keeps them all, to check each step.
    pub fn peak_bytes(&self) -> u64 {
        let (mut change, mut always) = (vec![0i128; self.steps.len() + 1], 0);
        for (id, life) in self.lifetimes() {
            let bytes = i128::from(self.tensors[id].bytes());
            if self.tensors[id].role == Role::Output {
                change[*life.start()] += bytes;
                change[life.end() + 1] -= bytes;
            } else {
                always += bytes;
            }
        }
        let (_, peak) =
            change.into_iter().fold((always, always), |(live, peak), change| (live + change, peak.max(live + change)));
        peak.try_into().unwrap_or(u64::MAX)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Gemm(GemmStep),
    Attention(AttentionStep),
    Conv(ConvStep),
    Norm(NormStep),
    Pointwise(PointwiseStep),
    Rope(RopeStep),
    Embed(EmbedStep),
    Top(TopStep),
    Blend(BlendStep),
}

impl Deref for Step {
    type Target = dyn Operation;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Gemm(step) => step,
            Self::Attention(step) => step,
            Self::Conv(step) => step,
            Self::Norm(step) => step,
            Self::Pointwise(step) => step,
            Self::Rope(step) => step,
            Self::Embed(step) => step,
            Self::Top(step) => step,
            Self::Blend(step) => step,
        }
    }
}

/// A view under the name by which shaders know it.
pub type Operand = (&'static str, View);

/// A value that shaders see as a `const`.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Constant {
    Size(u64),
    Signed(i64),
    Real(f32),
    Flag(bool),
}

impl Constant {
    /// The two outer sizes of `view`; shaders get its rows and columns with the operand.
    pub(super) fn outer(view: &View) -> [(&'static str, Self); 2] {
        [("BATCH", Self::Size(view.shape[View::BATCH])), ("HEADS", Self::Size(view.shape[View::HEAD]))]
    }
}

/// Reads an input's element at [batch, head, row, column] on the host.
pub type HostInput = Box<dyn Fn([u64; 4]) -> f32>;

/// A step's answer in f64.
#[derive(Debug, Clone, Default)]
pub struct Exact {
    /// In the order of [`View::positions`].
    pub values: Vec<f64>,
    /// The RMS that outputs have when their terms do not happen to cancel.
    pub magnitude: f64,
    /// By how much the step magnifies rounding errors: the size of attention's scores, or how far a
    /// norm stretches its row. 0 if it does not.
    pub gain: f64,
}

impl Exact {
    /// From each value, and the size that it would have without cancelling.
    pub(super) fn of_elements(elements: impl Iterator<Item = (f64, f64)>) -> Self {
        let (values, sizes): (Vec<f64>, Vec<f64>) = elements.unzip();
        let magnitude = (sizes.iter().map(|size| size * size).sum::<f64>() / sizes.len() as f64).sqrt();
        Self { values, magnitude, gain: 0.0 }
    }
}

/// What the planner and the verifier need to know of any step. No step writes a tensor that it reads.
pub trait Operation {
    fn name(&self) -> &'static str;

    fn inputs(&self) -> Vec<Operand>;

    fn output(&self) -> Operand;

    fn operands(&self) -> Vec<Operand> {
        self.inputs().into_iter().chain([self.output()]).collect()
    }

    fn precision(&self) -> Precision;

    fn flops(&self) -> f64;

    /// The least traffic there can be: it reads its inputs and writes its output once.
    fn bytes_moved(&self) -> f64 {
        self.operands().iter().map(|(_, view)| view.format.bytes(view.distinct_elements()) as f64).sum()
    }

    /// What it has that only the built-in WGSL kernels compute, if anything.
    fn extra(&self) -> Option<&'static str> {
        None
    }

    /// Values that shaders find in the uniform `args`.
    fn args(&self) -> Vec<u32> {
        Vec::new()
    }

    /// For a step that reads its position from the device, the step that it is at `position`.
    fn at(&self, _position: u64) -> Option<Step> {
        None
    }

    /// The sizes and options that shaders see.
    fn constants(&self) -> Vec<(&'static str, Constant)>;

    /// The step that computes only `range` of the output's dimension `dim`, if it can be cut there.
    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step>;

    /// How many terms each output sums, where that sum can be split.
    fn depth(&self) -> u64 {
        1
    }

    /// The sum can be split only at multiples of this.
    fn depth_granule(&self) -> u64 {
        1
    }

    /// Two steps that sum the terms before `at` and the rest. The first hands its partial result to
    /// the second through the f32 view that `carry` provides, given its shape.
    fn split_depth(&self, _at: u64, _carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        None
    }

    /// The same step in f32 arithmetic, writing to `output`.
    fn as_reference(&self, output: View) -> Step;

    /// Inputs on which a faulty kernel cannot hide behind rounding, or behind the mildness of the timed ones.
    fn rounds(&self) -> Vec<Round> {
        rounds::for_elements(self.inputs().len())
    }

    /// The answer in f64, from `inputs` in the order of [`Self::inputs`].
    fn exact(&self, inputs: &[HostInput]) -> Exact;
}
