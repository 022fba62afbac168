//! The step that mixes each column of a token with that column of the few tokens before it, as a DeltaNet begins.

use std::ops::Range;

use super::{Constant, Exact, Fill, HostInput, Operand, Operation, Round, Step, View};
use crate::{
    format::{Dtype, Precision},
    model::Activation,
};

/// y = SiLU(Σ weight · x), over a token and those before it. Before a sequence's first token there are zeros.
#[derive(Debug, Clone, PartialEq)]
pub struct ShortConvStep {
    pub x: View,
    /// The tokens before `x`, in a ring: position p has row p modulo the number of rows.
    pub history: View,
    /// A row for each column of `x`. Its last tap is for the token itself.
    pub weight: View,
    pub y: View,
    pub first_position: u64,
    /// Holds the first position on the device, in place of `first_position`.
    pub position: Option<View>,
}

impl Operation for ShortConvStep {
    fn name(&self) -> &'static str {
        "short_conv"
    }

    fn inputs(&self) -> Vec<Operand> {
        let always = [("x", self.x), ("history", self.history), ("weight", self.weight)];
        always.into_iter().chain(self.position.map(|view| ("position", view))).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        2.0 * self.y.elements() as f64 * self.weight.cols() as f64
    }

    fn at(&self, position: u64) -> Option<Step> {
        self.position.map(|_| Step::ShortConv(Self { first_position: position, position: None, ..*self }))
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        // Once the ring is full only the place in it matters, so that few shaders serve all chunks of a prompt.
        let (first, kept) = (self.first_position, self.history.rows());
        let own = [("FIRST_POSITION", Constant::Size(first.min(kept + first % kept)))];
        [&Constant::outer(&self.y)[..], &own, &Activation::Silu.constants()].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let weight = match dim {
            View::ROW => return None,
            View::COL => self.weight.narrow(View::ROW, range),
            _ => self.weight,
        };
        Some(Step::ShortConv(Self { x: cut(self.x), history: cut(self.history), weight, y: cut(self.y), ..*self }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::ShortConv(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        // A sum of eight such products still fits f16.
        vec![Round::ordinary("values up to 64", vec![Fill::Uniform { range: 64.0 }; 3])]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let kept = self.history.rows();
        Exact::of_elements(self.y.positions().map(|[batch, _, row, col]| {
            let term = |back: u64| {
                let value = match (row.checked_sub(back), (self.first_position + row).checked_sub(back)) {
                    (Some(row), _) => inputs[0]([batch, 0, row, col]),
                    (_, Some(position)) => inputs[1]([batch, 0, position % kept, col]),
                    _ => 0.0,
                };
                f64::from(value) * f64::from(inputs[2]([0, 0, col, kept - back]))
            };
            let (sum, squares) =
                (0..=kept).map(term).fold((0.0, 0.0), |(sum, squares), it| (sum + it, squares + it * it));
            (Activation::Silu.of(sum), f64::sqrt(squares))
        }))
    }
}
