//! Rotary position embedding, as Hugging Face's Llama has it: column i turns with column i + half.
//!
//! Angles are whole numbers of 2⁻³² turns. A float would lose the angle at a large position, and
//! differently on each device.

use std::{f64::consts::TAU, ops::Range};

use super::{Constant, Dtype, Exact, HostInput, Operand, Operation, Precision, Step, View};

const TURN: f64 = (1u64 << 32) as f64;

#[derive(Debug, Clone)]
pub struct RopeStep {
    /// As [batch, head, position, column], with an even number of columns.
    pub x: View,
    pub y: View,
    pub first_position: u64,
    /// Above 1.
    pub theta: f32,
}

impl RopeStep {
    fn half(&self) -> u64 {
        self.x.cols() / 2
    }

    /// Each pair of columns turns this much slower than the one before, in units of 2⁻³².
    fn ratio(&self) -> u32 {
        (f64::from(self.theta).powf(-1.0 / self.half() as f64) * TURN).round() as u32
    }

    /// How far `pair` turns for each position: one radian times ratio^pair, by squaring.
    /// `shaders/common/rope.wgsl` is the device's twin.
    fn speed(&self, pair: u64) -> u32 {
        let times = |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32;
        let start = ((TURN / TAU).round() as u32, self.ratio());
        let step =
            |(speed, power), bit| (if pair >> bit & 1 == 1 { times(speed, power) } else { speed }, times(power, power));
        (0..7u32).fold(start, step).0
    }
}

impl Operation for RopeStep {
    fn name(&self) -> &'static str {
        "rope"
    }

    fn inputs(&self) -> Vec<Operand> {
        vec![("x", self.x)]
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        3.0 * self.y.elements() as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let own =
            [("FIRST_POSITION", Constant::Size(self.first_position)), ("RATIO", Constant::Size(self.ratio().into()))];
        [Constant::outer(&self.y), own].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let first_position = self.first_position + if dim == View::ROW { range.start } else { 0 };
        let (x, y) = (self.x.narrow(dim, range), self.y.narrow(dim, range));
        (dim != View::COL).then_some(Step::Rope(Self { x, y, first_position, ..*self }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Rope(Self { y: output, ..*self })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let half = self.half();
        let speeds: Vec<u32> = (0..half).map(|pair| self.speed(pair)).collect();
        Exact::of_elements(self.y.positions().map(|[batch, head, row, col]| {
            let [low, high] = [0, half].map(|side| f64::from(inputs[0]([batch, head, row, col % half + side])));
            let turned = speeds[(col % half) as usize].wrapping_mul((self.first_position + row) as u32);
            let (sin, cos) = (f64::from(turned) / TURN * TAU).sin_cos();
            (if col < half { low * cos - high * sin } else { high * cos + low * sin }, low.hypot(high) / 2f64.sqrt())
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Tensors;

    #[test]
    fn whole_number_speeds_are_the_textbook_frequencies() {
        for (head_dim, theta) in [(128, 1e4), (256, 1e6), (2, 1e4)] {
            let x = Tensors::default().scratch("x", [1, 1, 1, head_dim]);
            let step = RopeStep { x, y: x, first_position: 0, theta };
            for pair in 0..head_dim / 2 {
                let radians = f64::from(theta).powf(-2.0 * pair as f64 / head_dim as f64);
                assert!((f64::from(step.speed(pair)) / TURN * TAU - radians).abs() < 1e-8, "pair {pair} of {head_dim}");
            }
        }
    }
}
