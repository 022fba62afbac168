//! The step between the two products of one of gpt-oss's experts.

use std::ops::Range;

use super::{Constant, Exact, Fill, HostInput, Operand, Operation, Round, Step, View};
use crate::format::{Dtype, Precision};

/// The gate is clamped above at this, and the value on both sides.
const LIMIT: f32 = 7.0;

/// With this slope, gate · sigmoid(slope · gate) is close to GELU.
const SLOPE: f32 = 1.702;

/// y = gate · sigmoid(SLOPE · gate) · (value + 1), once each has its expert's bias and has been clamped.
#[derive(Debug, Clone, PartialEq)]
pub struct ClampedGateStep {
    /// A row for each pair of a token and an expert, in which gates and values alternate.
    pub x: View,
    /// The expert of each row.
    pub picks: View,
    /// A row for each expert.
    pub biases: View,
    pub y: View,
}

impl Operation for ClampedGateStep {
    fn name(&self) -> &'static str {
        "clamped_gate"
    }

    fn inputs(&self) -> Vec<Operand> {
        vec![("x", self.x), ("picks", self.picks), ("biases", self.biases)]
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        2.0 * self.x.elements() as f64
    }

    fn bytes_moved(&self) -> f64 {
        let biases = self.biases.distinct_bytes().min(self.x.distinct_bytes());
        biases + [self.x, self.picks, self.y].iter().map(View::distinct_bytes).sum::<f64>()
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        vec![("LIMIT", Constant::Real(LIMIT)), ("SLOPE", Constant::Real(SLOPE))]
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let (cut, pairs) = (|view: View| view.narrow(dim, range), 2 * range.start..2 * range.end);
        Some(Step::ClampedGate(match dim {
            View::COL => {
                Self { x: self.x.narrow(dim, &pairs), biases: self.biases.narrow(dim, &pairs), y: cut(self.y), ..*self }
            }
            _ => Self { x: cut(self.x), picks: cut(self.picks), y: cut(self.y), ..*self },
        }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::ClampedGate(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        let (values, picks) =
            (Fill::Uniform { range: LIMIT }, Fill::Indices { from: 0, below: self.biases.rows() as u32 });
        vec![Round::ordinary("values past the clamps", vec![values, picks, values])]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let limit = f64::from(LIMIT);
        Exact::of_elements(self.y.positions().map(|[_, _, row, col]| {
            let expert = inputs[1]([0, 0, row, 0]) as u64;
            let [gate, value] = [2 * col, 2 * col + 1]
                .map(|col| f64::from(inputs[0]([0, 0, row, col])) + f64::from(inputs[2]([0, 0, expert, col])));
            let (gate, value) = (gate.min(limit), value.clamp(-limit, limit));
            (gate / (1.0 + (-f64::from(SLOPE) * gate).exp()) * (value + 1.0), gate * value.hypot(1.0))
        }))
    }
}
