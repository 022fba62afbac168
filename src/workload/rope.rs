//! Rotary position embedding, as Hugging Face's Llama has it: column i turns with column i + half.
//!
//! Angles are whole numbers of 2⁻³² turns. A float would lose the angle at a large position, and
//! differently on each device.

use std::{f64::consts::TAU, ops::Range, sync::Arc};

use super::{Constant, Exact, HostInput, Operand, Operation, Step, View};
use crate::{
    format::{Dtype, Precision},
    model::Rope,
};

const TURN: f64 = (1u64 << 32) as f64;

/// The speeds of this many columns can be worked out from theta alone.
const MAX_PLAIN_COLUMNS: u64 = 256;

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
    /// With this, each head first goes through an RMSNorm of this weight and `eps`.
    pub weight: Option<View>,
    pub eps: f32,
    /// Holds the first position on the device. If `y` has more rows than `x` it is a cache, which is written from
    /// there, and from its start again when it is full.
    pub position: Option<View>,
}

impl RopeStep {
    /// The step that turns `x` by `rope`.
    pub fn new(rope: &Rope, x: View, y: View, first_position: u64) -> Self {
        let (gain, speeds) = rope.speeds(x.cols());
        let is_listed = !rope.is_plain() || x.cols() > MAX_PLAIN_COLUMNS;
        let speeds =
            is_listed.then(|| speeds.into_iter().map(|radians| (radians / TAU * TURN).round() as u32).collect());
        Self { first_position, theta: rope.theta, speeds, gain, ..Self::copy(x, y) }
    }

    /// The step that only copies `x` to `y`.
    pub fn copy(x: View, y: View) -> Self {
        Self {
            x,
            y,
            first_position: 0,
            theta: 2.0,
            speeds: Some(Arc::new([])),
            gain: 1.0,
            weight: None,
            eps: 0.0,
            position: None,
        }
    }

    /// How many pairs of columns turn.
    pub fn half(&self) -> u64 {
        self.speeds.as_ref().map_or(self.x.cols() / 2, |speeds| speeds.len() as u64)
    }

    /// Each pair of columns turns this much slower than the one before, in units of 2⁻³².
    fn ratio(&self) -> u32 {
        (f64::from(self.theta).powf(-1.0 / self.half() as f64) * TURN).round() as u32
    }

    /// How far `pair` turns for each position: one radian times ratio^pair, by squaring.
    /// `shaders/hip/common/rope.hip` is its twin.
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
        let optional = [("weight", self.weight), ("position", self.position)];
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
        (self.speeds.is_some() || self.weight.is_some() || self.position.is_some()).then_some("a fused or scaled RoPE")
    }

    fn args(&self) -> Vec<u32> {
        let mut speeds: Vec<_> = (0..self.half()).map(|pair| self.speed(pair)).collect();
        speeds.resize(speeds.len().max(1).next_multiple_of(4), 0);
        speeds
    }

    fn at(&self, position: u64) -> Option<Step> {
        let first = if self.y.rows() > self.x.rows() { position % self.y.rows() } else { 0 };
        let y = self.y.narrow(View::ROW, &(first..first + self.x.rows()));
        self.position.map(|_| Step::Rope(Self { y, first_position: position, position: None, ..self.clone() }))
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let own = [
            ("FIRST_POSITION", Constant::Size(self.first_position)),
            ("RATIO", Constant::Size(self.ratio().into())),
            ("TURNED_PAIRS", Constant::Size(self.half())),
            ("GAIN", Constant::Real(self.gain)),
            ("EPS", Constant::Real(self.eps)),
        ];
        [&Constant::outer(&self.y)[..], &own].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let first_position = self.first_position + if dim == View::ROW { range.start } else { 0 };
        let cut = |view: View| view.narrow(dim, range);
        let is_whole = [false, false, self.position.is_some(), true][dim];
        (!is_whole).then(|| Step::Rope(Self { x: cut(self.x), y: cut(self.y), first_position, ..self.clone() }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Rope(Self { y: output, ..self.clone() })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let half = self.half();
        let speeds: Vec<u32> = (0..half).map(|pair| self.speed(pair)).collect();
        let mut elements = Vec::new();
        for [batch, head, row, _] in self.x.narrow(View::COL, &(0..1)).positions() {
            let mut x: Vec<f64> = (0..self.x.cols()).map(|col| inputs[0]([batch, head, row, col]).into()).collect();
            if self.weight.is_some() {
                let deviation = (x.iter().map(|x| x * x).sum::<f64>() / x.len() as f64 + f64::from(self.eps)).sqrt();
                (0..).zip(&mut x).for_each(|(col, x)| *x *= f64::from(inputs[1]([0, 0, 0, col])) / deviation);
            }
            elements.extend((0..self.x.cols()).map(|col| {
                if col >= 2 * half {
                    return (x[col as usize], x[col as usize].abs());
                }
                let [low, high] = [0, half].map(|side| f64::from(self.gain) * x[(col % half + side) as usize]);
                let turned = speeds[(col % half) as usize].wrapping_mul((self.first_position + row) as u32);
                let (sin, cos) = (f64::from(turned) / TURN * TAU).sin_cos();
                (
                    if col < half { low * cos - high * sin } else { high * cos + low * sin },
                    low.hypot(high) / 2f64.sqrt(),
                )
            }));
        }
        Exact::of_elements(elements.into_iter())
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
            let step = RopeStep { theta, speeds: None, ..RopeStep::copy(x, x) };
            for pair in 0..head_dim / 2 {
                let radians = f64::from(theta).powf(-2.0 * pair as f64 / head_dim as f64);
                assert!((f64::from(step.speed(pair)) / TURN * TAU - radians).abs() < 1e-8, "pair {pair} of {head_dim}");
            }
        }
    }
}
