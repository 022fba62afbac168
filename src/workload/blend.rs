//! The step that adds up what a token's experts gave.

use std::ops::Range;

use super::{Constant, Exact, Fill, HostInput, Inputs, Operand, Operation, Round, Step, View};
use crate::format::{Dtype, Precision};

/// y = residual + Σ weight · outputs, over the experts that were picked. The weights are a softmax of the `logits`.
#[derive(Debug, Clone, PartialEq)]
pub struct BlendStep {
    /// The router's score for each token and expert.
    pub logits: View,
    /// Each token's experts, as whole numbers in f32.
    pub picks: View,
    /// A head for each column of `picks`.
    pub outputs: View,
    pub residual: Option<View>,
    pub y: View,
    /// Whether the softmax is over all experts, so that the weights add up to less than 1.
    pub over_all: bool,
}

impl Operation for BlendStep {
    fn name(&self) -> &'static str {
        "blend"
    }

    fn inputs(&self) -> Vec<Operand> {
        let always = [("logits", self.logits), ("picks", self.picks), ("outputs", self.outputs)];
        always.into_iter().chain(self.residual.map(|view| ("residual", view))).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.outputs.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        2.0 * self.outputs.elements() as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        [&Constant::outer(&self.y)[..], &[("OVER_ALL", Constant::Flag(self.over_all))]].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let (logits, picks) = match dim {
            View::HEAD => return None,
            View::COL => (self.logits, self.picks),
            _ => (cut(self.logits), cut(self.picks)),
        };
        let (outputs, residual) = (cut(self.outputs), self.residual.map(cut));
        Some(Step::Blend(Self { logits, picks, outputs, residual, y: cut(self.y), ..*self }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Blend(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        let (picks, values) =
            (Fill::Indices { from: 0, below: self.logits.cols() as u32 }, Fill::Uniform { range: 128.0 });
        let fills = vec![Fill::Uniform { range: 2.0 }, picks, values, values];
        vec![Round { name: "values up to 128", fills, inputs: Inputs::Ordinary }]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let mut elements = Vec::new();
        for [batch, _, row, _] in self.y.narrow(View::COL, &(0..1)).positions() {
            let power = |expert: u64| f64::from(inputs[0]([batch, 0, row, expert])).exp();
            let picked: Vec<_> =
                (0..self.picks.cols()).map(|slot| power(inputs[1]([batch, 0, row, slot]) as u64)).collect();
            let total: f64 = if self.over_all { (0..self.logits.cols()).map(power).sum() } else { picked.iter().sum() };
            for col in 0..self.y.cols() {
                let blended =
                    (0..).zip(&picked).map(|(slot, it)| it / total * f64::from(inputs[2]([batch, slot, row, col])));
                let terms = blended.chain(inputs.get(3).map(|residual| residual([batch, 0, row, col]).into()));
                let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term));
                elements.push((sum, f64::sqrt(squares)));
            }
        }
        Exact::of_elements(elements.into_iter())
    }
}
