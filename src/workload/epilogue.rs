//! What a fused product does to its sums before it writes them.

use super::{Constant, View};
use crate::model::Activation;

impl Activation {
    /// How `shaders/common/activations.wgsl` is told of it.
    pub(super) fn constants(self) -> Vec<(&'static str, Constant)> {
        let number = |number| ("ACTIVATION", Constant::Size(number));
        match self {
            Self::Silu => vec![number(1)],
            Self::GeluTanh => vec![number(2)],
            Self::GeluErf => vec![number(3)],
            Self::SoftCap(cap) => vec![number(4), ("SOFT_CAP", Constant::Real(cap))],
            Self::Sigmoid => vec![number(6)],
            Self::Relu => vec![number(5)],
        }
    }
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
