//! Steps: single operations over views. A workload is a list of them.

use std::ops::{Deref, Range};

use super::{AttentionStep, Fill, GemmStep, Precision, Tensors, View};

/// The tensors of a workload, and the steps over them in order.
#[derive(Debug, Clone, Default)]
pub struct Graph {
    pub tensors: Tensors,
    pub steps: Vec<(String, Step)>,
}

impl Graph {
    pub fn flops(&self) -> f64 {
        self.steps.iter().map(|(_, step)| step.flops()).sum()
    }

    /// The least traffic there can be: each step reads its inputs and writes its output once.
    pub fn bytes_moved(&self) -> f64 {
        let operands = self.steps.iter().flat_map(|(_, step)| step.operands());
        operands.map(|(_, view)| view.elements() as f64 * view.dtype.bytes() as f64).sum()
    }
}

#[derive(Debug, Clone)]
pub enum Step {
    Gemm(GemmStep),
    Attention(AttentionStep),
}

impl Deref for Step {
    type Target = dyn Operation;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Gemm(step) => step,
            Self::Attention(step) => step,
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

/// Reads an input's element at [batch, head, row, column] on the host.
pub type HostInput = Box<dyn Fn([u64; 4]) -> f32>;

/// A step's answer in f64.
#[derive(Debug, Clone, Default)]
pub struct Exact {
    /// In the order of [`View::positions`].
    pub values: Vec<f64>,
    /// The RMS that outputs have when their terms do not happen to cancel.
    pub magnitude: f64,
    /// The size of values that are exponentiated, by which their rounding errors grow. 0 if none are.
    pub exponent: f64,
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

    /// The sizes and options that shaders see.
    fn constants(&self) -> Vec<(&'static str, Constant)>;

    /// The step that computes only `range` of the output's dimension `dim`, if it can be cut there.
    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step>;

    /// How many terms each output sums.
    fn depth(&self) -> u64;

    /// Two steps that sum the terms before `at` and the rest. The first hands its partial result to
    /// the second through the f32 view that `carry` provides, given its shape.
    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]>;

    /// The same step in f32 arithmetic, writing to `output`.
    fn as_reference(&self, output: View) -> Step;

    /// For each input, values on which a faulty kernel cannot hide behind rounding.
    fn discriminating_inputs(&self) -> Vec<Fill>;

    /// The answer in f64, from `inputs` in the order of [`Self::inputs`].
    fn exact(&self, inputs: &[HostInput]) -> Exact;
}
