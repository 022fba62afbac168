//! Steps in which each output depends on the inputs at its own place alone.

use std::ops::Range;

use super::{Constant, Exact, HostInput, Operand, Operation, Step, View};
use crate::format::{Dtype, Precision};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    /// silu(x) · other
    GatedSilu,
    /// GELU by its tanh approximation, as GPT-2 has it.
    Gelu,
    /// x + other
    Add,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PointwiseStep {
    pub function: Function,
    pub x: View,
    pub other: Option<View>,
    pub y: View,
}

impl Operation for PointwiseStep {
    fn name(&self) -> &'static str {
        "pointwise"
    }

    fn inputs(&self) -> Vec<Operand> {
        [("x", self.x)].into_iter().chain(self.other.map(|view| ("other", view))).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        self.y.elements() as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let is = |function| Constant::Flag(self.function == function);
        [Constant::outer(&self.y), [("GATED_SILU", is(Function::GatedSilu)), ("GELU", is(Function::Gelu))]].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        Some(Step::Pointwise(Self { x: cut(self.x), other: self.other.map(cut), y: cut(self.y), ..*self }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Pointwise(Self { y: output, ..*self })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        Exact::of_elements(self.y.positions().map(|at| {
            let (x, other) = (f64::from(inputs[0](at)), inputs.get(1).map_or(0.0, |other| f64::from(other(at))));
            let value = match self.function {
                Function::GatedSilu => x / (1.0 + (-x).exp()) * other,
                Function::Gelu => {
                    0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
                }
                Function::Add => x + other,
            };
            (value, if self.function == Function::GatedSilu { x * other } else { x.hypot(other) })
        }))
    }
}
