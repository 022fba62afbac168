//! The functions that a model applies to single values.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum Activation {
    #[strum(to_string = "ReLU")]
    Relu,
    #[strum(to_string = "SiLU")]
    Silu,
    /// GELU by its tanh approximation, as GPT-2 and Gemma have it.
    #[strum(to_string = "GELU's tanh form")]
    GeluTanh,
    /// GELU by the error function, as BERT has it.
    #[strum(to_string = "GELU")]
    GeluErf,
    Sigmoid,
    /// cap · tanh(x / cap), which keeps Gemma 2's logits within ±cap.
    SoftCap(f32),
}

impl Activation {
    pub fn of(self, x: f64) -> f64 {
        match self {
            Self::Relu => x.max(0.0),
            Self::Silu => x / (1.0 + (-x).exp()),
            Self::GeluTanh => 0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
            Self::GeluErf => 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2)),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::SoftCap(cap) => f64::from(cap) * (x / f64::from(cap)).tanh(),
        }
    }
}

/// The error function, from a series whose terms all have one sign. Beyond ±6 it is ±1 in f64.
fn erf(x: f64) -> f64 {
    let x = x.clamp(-6.0, 6.0);
    let terms = (1..200).scan(x, |term, n| Some(std::mem::replace(term, *term * 2.0 * x * x / f64::from(2 * n + 1))));
    FRAC_2_SQRT_PI * (-x * x).exp() * terms.sum::<f64>()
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
