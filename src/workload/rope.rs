//! Rotary position embedding, as Hugging Face's Llama has it: column i turns with column i + half.
//!
//! Angles are whole numbers of 2⁻³² turns. A float would lose the angle at a large position, and
//! differently on each device.

use std::{f64::consts::TAU, ops::Range, sync::Arc};

use super::{Constant, Exact, HostInput, Operand, Operation, Step, View};
use crate::format::{Dtype, Precision};

const TURN: f64 = (1u64 << 32) as f64;

#[derive(Debug, Clone, PartialEq)]
pub struct RopeStep {
    /// As [batch, head, position, column], with an even number of columns.
    pub x: View,
    pub y: View,
    pub first_position: u64,
    /// Above 1.
    pub theta: f32,
    /// In place of `theta`, how far each pair turns for each position. Columns past the last pair are copied.
    pub speeds: Option<Arc<[u32]>>,
    /// What the turned columns are multiplied by.
    pub gain: f32,
    /// More heads, which are copied to `y` after those of `x`. That is how the values get into the cache with the keys.
    pub rest: Option<View>,
    /// Holds the first position on the device. If `y` has more rows than `x` it is a cache, and is written from there.
    pub position: Option<View>,
}

/// An angle in radians as a number of 2⁻³² turns.
pub fn in_turns(radians: f64) -> u32 {
    (radians / TAU * TURN).round() as u32
}

impl RopeStep {
    /// The step that only copies `x` to `y`.
    pub fn copy(x: View, y: View) -> Self {
        Self { x, y, first_position: 0, theta: 2.0, speeds: Some(Arc::new([])), gain: 1.0, rest: None, position: None }
    }

    /// How many pairs of columns turn.
    fn half(&self) -> u64 {
        self.speeds.as_ref().map_or(self.x.cols() / 2, |speeds| speeds.len() as u64)
    }

    /// Each pair of columns turns this much slower than the one before, in units of 2⁻³².
    fn ratio(&self) -> u32 {
        (f64::from(self.theta).powf(-1.0 / self.half() as f64) * TURN).round() as u32
    }

    /// How far `pair` turns for each position: one radian times ratio^pair, by squaring.
    /// `shaders/common/rope.wgsl` is the device's twin.
    fn speed(&self, pair: u64) -> u32 {
        if let Some(speeds) = &self.speeds {
            return speeds[pair as usize];
        }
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
        let optional = [("rest", self.rest), ("position", self.position)];
        [("x", self.x)].into_iter().chain(optional.into_iter().filter_map(|(name, view)| Some((name, view?)))).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        3.0 * self.x.elements() as f64
    }

    fn extra(&self) -> Option<&'static str> {
        (self.speeds.is_some() || self.rest.is_some() || self.position.is_some()).then_some("a fused or scaled RoPE")
    }

    fn args(&self) -> Vec<u32> {
        let mut speeds = self.speeds.as_deref().unwrap_or_default().to_vec();
        speeds.resize(speeds.len().next_multiple_of(4), 0);
        speeds
    }

    fn at(&self, position: u64) -> Option<Step> {
        let first = if self.y.rows() > self.x.rows() { position } else { 0 };
        let y = self.y.narrow(View::ROW, &(first..first + self.x.rows()));
        self.position.map(|_| Step::Rope(Self { y, first_position: position, position: None, ..self.clone() }))
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let own =
            [("FIRST_POSITION", Constant::Size(self.first_position)), ("RATIO", Constant::Size(self.ratio().into()))];
        let listed = [("LISTED", Constant::Size(self.half())), ("GAIN", Constant::Real(self.gain))];
        let with_rest = [("TURNED_HEADS", Constant::Size(self.x.shape[View::HEAD]))];
        let rare = [self.speeds.as_ref().map(|_| &listed[..]), self.rest.map(|_| &with_rest[..])];
        [&Constant::outer(&self.y)[..], &own].into_iter().chain(rare.into_iter().flatten()).flatten().copied().collect()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let first_position = self.first_position + if dim == View::ROW { range.start } else { 0 };
        let cut = |view: View| view.narrow(dim, range);
        let is_whole = [false, self.rest.is_some(), self.position.is_some(), true][dim];
        (!is_whole).then(|| {
            Step::Rope(Self {
                x: cut(self.x),
                rest: self.rest.map(cut),
                y: cut(self.y),
                first_position,
                ..self.clone()
            })
        })
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Rope(Self { y: output, ..self.clone() })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let half = self.half();
        let speeds: Vec<u32> = (0..half).map(|pair| self.speed(pair)).collect();
        Exact::of_elements(self.y.positions().map(|[batch, head, row, col]| {
            let turned_heads = self.x.shape[View::HEAD];
            if head >= turned_heads || col >= 2 * half {
                let (input, head) = head.checked_sub(turned_heads).map_or((0, head), |head| (1, head));
                let value = f64::from(inputs[input]([batch, head, row, col]));
                return (value, value.abs());
            }
            let [low, high] = [0, half]
                .map(|side| f64::from(self.gain) * f64::from(inputs[0]([batch, head, row, col % half + side])));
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
            let step =
                RopeStep { x, y: x, first_position: 0, theta, speeds: None, gain: 1.0, rest: None, position: None };
            for pair in 0..head_dim / 2 {
                let radians = f64::from(theta).powf(-2.0 * pair as f64 / head_dim as f64);
                assert!((f64::from(step.speed(pair)) / TURN * TAU - radians).abs() < 1e-8, "pair {pair} of {head_dim}");
            }
        }
    }
}
