//! Steps in which each output depends on the inputs at its own place alone.

use std::ops::Range;

use super::{Constant, Exact, HostInput, Operand, Operation, Step, View};
use crate::{
    format::{Dtype, Precision},
    model::Activation,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    Copy,
    /// x + other
    Add,
    /// x times a number.
    Scale(f32),
    /// x times the one element of other.
    ScaleByOther,
    Activate(Activation),
    /// activation(x) · other
    Gate(Activation),
}

#[derive(Debug, Clone, PartialEq)]
pub struct PointwiseStep {
    pub function: Function,
    pub x: View,
    pub other: Option<View>,
    pub y: View,
}

impl PointwiseStep {
    /// The step that only copies `x` to `y`.
    pub fn copy(x: View, y: View) -> Self {
        Self { function: Function::Copy, x, other: None, y }
    }
}

impl Operation for PointwiseStep {
    fn name(&self) -> &'static str {
        "pointwise"
    }

    fn inputs(&self) -> Vec<Operand> {
        let name = if self.function == Function::ScaleByOther { "factor" } else { "other" };
        [("x", self.x)].into_iter().chain(self.other.map(|view| (name, view))).collect()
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

    fn extra(&self) -> Option<&'static str> {
        use Activation::{GeluTanh, Silu};
        let is_common = matches!(
            self.function,
            Function::Copy | Function::Add | Function::Gate(Silu) | Function::Activate(GeluTanh)
        );
        (!is_common).then_some("this activation")
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let (activation, is_gate) = match self.function {
            Function::Copy | Function::Add | Function::Scale(_) | Function::ScaleByOther => (None, false),
            Function::Activate(activation) => (Some(activation), false),
            Function::Gate(activation) => (Some(activation), true),
        };
        let own = Constant::outer(&self.y).into_iter().chain([("IS_GATE", Constant::Flag(is_gate))]);
        let scale = if let Function::Scale(by) = self.function { Some(("SCALE", Constant::Real(by))) } else { None };
        own.chain(scale).chain(activation.into_iter().flat_map(Activation::constants)).collect()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let other = if self.function == Function::ScaleByOther { self.other } else { self.other.map(cut) };
        Some(Step::Pointwise(Self { x: cut(self.x), other, y: cut(self.y), ..*self }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Pointwise(Self { y: output, ..*self })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        Exact::of_elements(self.y.positions().map(|at| {
            let of_other = if self.function == Function::ScaleByOther { [0; 4] } else { at };
            let (x, other) = (f64::from(inputs[0](at)), inputs.get(1).map_or(0.0, |other| f64::from(other(of_other))));
            match self.function {
                Function::Copy | Function::Add => (x + other, x.hypot(other)),
                Function::Scale(by) => (x * f64::from(by), x * f64::from(by)),
                Function::ScaleByOther => (x * other, x * other),
                Function::Activate(activation) => (activation.of(x), x),
                Function::Gate(activation) => (activation.of(x) * other, x * other),
            }
        }))
    }
}
