//! The step that finds the largest values of each row: the next token, or a token's experts.

use std::ops::Range;

use super::{Constant, Exact, Fill, HostInput, Inputs, Operand, Operation, Round, Step, View};
use crate::format::{Dtype, Precision};

/// Each row of `y` gets the columns of the largest values in that row of `x`, the largest first. Of equal values, the
/// earlier comes first.
#[derive(Debug, Clone, PartialEq)]
pub struct TopStep {
    pub x: View,
    /// Whole numbers in f32.
    pub y: View,
}

impl Operation for TopStep {
    fn name(&self) -> &'static str {
        "top"
    }

    fn inputs(&self) -> Vec<Operand> {
        vec![("x", self.x)]
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: Dtype::F32 }
    }

    fn flops(&self) -> f64 {
        (self.x.elements() * self.y.cols()) as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        Constant::outer(&self.y).to_vec()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        (dim != View::COL).then(|| Step::Top(Self { x: self.x.narrow(dim, range), y: self.y.narrow(dim, range) }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Top(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        let round = |name, fill| Round { name, fills: vec![fill], inputs: Inputs::Ordinary };
        vec![round("values up to 128", Fill::Uniform { range: 128.0 }), round("many equal values", Fill::Ternary)]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let best = |[batch, head, row, _]: [u64; 4]| {
            // Adding zero makes −0 and 0 equal.
            let mut ranked: Vec<_> =
                (0..self.x.cols()).map(|col| (inputs[0]([batch, head, row, col]) + 0.0, col)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked.into_iter().take(self.y.cols() as usize).map(|(_, col)| (col as f64, 1.0))
        };
        Exact::of_elements(self.x.narrow(View::COL, &(0..1)).positions().flat_map(best))
    }
}
