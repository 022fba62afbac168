//! Steps: single operations over views.

use std::ops::{Deref, Range};

use super::{
    AttentionStep, BlendStep, ClampedGateStep, ConvStep, DeltaRuleStep, EmbedStep, GemmStep, NormStep, PointwiseStep,
    QuantiseStep, RopeStep, Round, ShortConvStep, StoreBlocksStep, TopStep, View, rounds,
};
use crate::format::Precision;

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
    Quantise(QuantiseStep),
    ClampedGate(ClampedGateStep),
    ShortConv(ShortConvStep),
    DeltaRule(DeltaRuleStep),
    StoreBlocks(StoreBlocksStep),
}

impl Step {
    /// Replaces each of its views by what `moved` makes of it.
    pub fn move_views(&mut self, moved: impl Fn(View) -> View) {
        let (always, optional): (Vec<&mut View>, Vec<&mut Option<View>>) = match self {
            Self::Gemm(it) => (
                vec![&mut it.a, &mut it.b, &mut it.c],
                vec![&mut it.b_scales, &mut it.pick, &mut it.c_in, &mut it.carry, &mut it.epilogue.bias],
            ),
            Self::Attention(it) => {
                (vec![&mut it.q, &mut it.k, &mut it.v, &mut it.o], vec![&mut it.sinks, &mut it.carry, &mut it.position])
            }
            Self::Conv(it) => (vec![&mut it.images, &mut it.filters, &mut it.y], vec![&mut it.carry]),
            Self::Norm(it) => (vec![&mut it.x, &mut it.weight, &mut it.y], vec![&mut it.bias]),
            Self::Pointwise(it) => (vec![&mut it.x, &mut it.y], vec![&mut it.other]),
            Self::Rope(it) => (vec![&mut it.x, &mut it.y], vec![&mut it.weight, &mut it.position]),
            Self::Embed(it) => (
                vec![&mut it.tokens, &mut it.table.values, &mut it.y],
                vec![&mut it.table.scales, &mut it.places, &mut it.position, &mut it.segment, &mut it.carry],
            ),
            Self::Quantise(it) => (vec![&mut it.x, &mut it.y], vec![]),
            Self::StoreBlocks(it) => (vec![&mut it.x, &mut it.y], vec![&mut it.position]),
            Self::Top(it) => (vec![&mut it.x, &mut it.y], vec![]),
            Self::Blend(it) => (
                vec![&mut it.logits, &mut it.picks, &mut it.outputs, &mut it.y],
                vec![&mut it.biases, &mut it.scales, &mut it.shared_output, &mut it.shared_gate, &mut it.residual],
            ),
            Self::ClampedGate(it) => (vec![&mut it.x, &mut it.picks, &mut it.biases, &mut it.y], vec![]),
            Self::ShortConv(it) => {
                (vec![&mut it.x, &mut it.history, &mut it.weight, &mut it.y], vec![&mut it.position])
            }
            Self::DeltaRule(DeltaRuleStep { q, k, v, decays, strengths, rates, state, y, .. }) => {
                (vec![q, k, v, decays, strengths, rates, state, y], vec![])
            }
        };
        for view in always.into_iter().chain(optional.into_iter().flatten()) {
            *view = moved(*view);
        }
    }

    /// The step as it is at `position`, which is the same unless it reads its position from the device.
    pub fn placed_at(&self, position: u64) -> Self {
        self.at(position).unwrap_or_else(|| self.clone())
    }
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
            Self::Quantise(step) => step,
            Self::ClampedGate(step) => step,
            Self::ShortConv(step) => step,
            Self::DeltaRule(step) => step,
            Self::StoreBlocks(step) => step,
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

    /// The place of the input `name` among them, if the step has it.
    fn place_of(&self, name: &str) -> Option<usize> {
        self.inputs().iter().position(|(own, _)| *own == name)
    }

    fn output(&self) -> Operand;

    fn operands(&self) -> Vec<Operand> {
        self.inputs().into_iter().chain([self.output()]).collect()
    }

    fn precision(&self) -> Precision;

    fn flops(&self) -> f64;

    /// The least traffic there can be: it reads its inputs and writes its output once.
    fn bytes_moved(&self) -> f64 {
        self.operands().iter().map(|(_, view)| view.distinct_bytes()).sum()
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
