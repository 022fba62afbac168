//! What a fused product does to its sums before it writes them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI};

use super::{Constant, View};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Silu,
    /// GELU by its tanh approximation, as GPT-2 and Gemma have it.
    GeluTanh,
    /// GELU by the error function, as BERT has it.
    GeluErf,
    /// cap · tanh(x / cap), which keeps Gemma 2's logits within ±cap.
    SoftCap(f32),
}

impl Activation {
    pub fn of(self, x: f64) -> f64 {
        match self {
            Self::Silu => x / (1.0 + (-x).exp()),
            Self::GeluTanh => 0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
            Self::GeluErf => 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2)),
            Self::SoftCap(cap) => f64::from(cap) * (x / f64::from(cap)).tanh(),
        }
    }

    /// How `shaders/common/activations.wgsl` is told of it.
    fn constants(self) -> Vec<(&'static str, Constant)> {
        let number = |number| ("ACTIVATION", Constant::Size(number));
        match self {
            Self::Silu => vec![number(1)],
            Self::GeluTanh => vec![number(2)],
            Self::GeluErf => vec![number(3)],
            Self::SoftCap(cap) => vec![number(4), ("SOFT_CAP", Constant::Real(cap))],
        }
    }
}

/// The error function, from a series whose terms all have one sign. Beyond ±6 it is ±1 in f64.
fn erf(x: f64) -> f64 {
    let x = x.clamp(-6.0, 6.0);
    let terms = (1..200).scan(x, |term, n| Some(std::mem::replace(term, *term * 2.0 * x * x / f64::from(2 * n + 1))));
    FRAC_2_SQRT_PI * (-x * x).exp() * terms.sum::<f64>()
}

/// The bias is added first, and the activation follows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Epilogue {
    /// One row, with a value for each column of B.
    pub bias: Option<View>,
    pub activation: Option<Activation>,
    /// The columns of B alternate between a gate and a value. Each such pair gives one output: activation(gate) · value.
    pub gated: bool,
}

impl Epilogue {
    pub fn is_empty(&self) -> bool {
        self.bias.is_none() && self.activation.is_none()
    }

    /// How many sums make one output.
    pub fn sums(&self) -> u64 {
        1 + u64::from(self.gated)
    }

    /// An empty epilogue has none, so that their names cannot clash with a user's.
    pub(super) fn constants(&self) -> Vec<(&'static str, Constant)> {
        let gated = self.gated.then_some(("GATED", Constant::Flag(true)));
        self.activation.into_iter().flat_map(Activation::constants).chain(gated).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_error_function_has_its_tabulated_values() {
        for (x, tabulated) in [(0.5, 0.520_499_877_813_046_5), (-2.0, -0.995_322_265_018_952_7), (40.0, 1.0)] {
            assert!((super::erf(x) - tabulated).abs() < 1e-13, "{x}");
        }
    }
}
