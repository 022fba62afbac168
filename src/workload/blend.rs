//! The step that adds up what a token's experts gave.

use std::ops::Range;

use super::{Constant, Exact, Fill, HostInput, Operand, Operation, Round, Step, View};
use crate::{
    format::{Dtype, Precision},
    model::Activation,
};

/// y = residual + sigmoid(shared_gate) · shared_output + Σ weight · scale · (output + bias), over the experts that were
/// picked. The weights are a softmax of the `logits`.
#[derive(Debug, Clone, PartialEq)]
pub struct BlendStep {
    /// The router's score for each token and expert.
    pub logits: View,
    /// Each token's experts, as whole numbers in f32.
    pub picks: View,
    /// A head for each column of `picks`.
    pub outputs: View,
    /// A row for each expert.
    pub biases: Option<View>,
    /// One row, with a column for each expert.
    pub scales: Option<View>,
    /// What the shared expert gave, and one column that says how much of it each token takes. They come together.
    pub shared_output: Option<View>,
    pub shared_gate: Option<View>,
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
        let optional = [
            ("biases", self.biases),
            ("scales", self.scales),
            ("shared_output", self.shared_output),
            ("shared_gate", self.shared_gate),
            ("residual", self.residual),
        ];
        always.into_iter().chain(optional.into_iter().filter_map(|(name, view)| Some((name, view?)))).collect()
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
        let [shared_output, residual] = [self.shared_output, self.residual].map(|view| view.map(cut));
        let part = Self { outputs: cut(self.outputs), shared_output, residual, y: cut(self.y), ..*self };
        Some(Step::Blend(match dim {
            View::HEAD => return None,
            View::COL => Self { biases: self.biases.map(cut), ..part },
            _ => Self {
                logits: cut(self.logits),
                picks: cut(self.picks),
                shared_gate: self.shared_gate.map(cut),
                ..part
            },
        }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Blend(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        let fill = |(name, _): &Operand| match *name {
            "picks" => Fill::Indices { from: 0, below: self.logits.cols() as u32 },
            "logits" | "scales" | "shared_gate" => Fill::Uniform { range: 2.0 },
            _ => Fill::Uniform { range: 128.0 },
        };
        vec![Round::ordinary("values up to 128", self.inputs().iter().map(fill).collect())]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let [biases, scales, shared_output, shared_gate, residual] =
            ["biases", "scales", "shared_output", "shared_gate", "residual"].map(|name| self.place_of(name));
        let read = |place: Option<usize>, at, otherwise| place.map_or(otherwise, |place| f64::from(inputs[place](at)));
        let mut elements = Vec::new();
        for [batch, _, row, _] in self.y.narrow(View::COL, &(0..1)).positions() {
            let power = |expert: u64| f64::from(inputs[0]([batch, 0, row, expert])).exp();
            let picked: Vec<_> = (0..self.picks.cols()).map(|slot| inputs[1]([batch, 0, row, slot]) as u64).collect();
            let total: f64 = if self.over_all {
                (0..self.logits.cols()).map(power).sum()
            } else {
                picked.iter().copied().map(power).sum()
            };
            let share = Activation::Sigmoid.of(read(shared_gate, [batch, 0, row, 0], 0.0));
            for col in 0..self.y.cols() {
                let blended = (0..).zip(&picked).map(|(slot, &expert)| {
                    let output = f64::from(inputs[2]([batch, slot, row, col])) + read(biases, [0, 0, expert, col], 0.0);
                    power(expert) / total * read(scales, [0, 0, 0, expert], 1.0) * output
                });
                let at = [batch, 0, row, col];
                let terms = blended.chain([share * read(shared_output, at, 0.0), read(residual, at, 0.0)]);
                let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term));
                elements.push((sum, f64::sqrt(squares)));
            }
        }
        Exact::of_elements(elements.into_iter())
    }
}
