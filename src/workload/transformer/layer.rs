//! The steps of one layer: its attention and its FFN, each with its norms and its residual.

use super::{builder::Builder, cache::Span};
use crate::{
    model::NormPlace,
    workload::{Function, View},
};

impl Builder<'_> {
    /// The name that a checkpoint has for `part` of the present layer.
    pub fn in_layer(&self, part: &str) -> String {
        format!("{}{}.{}.{part}", self.root, self.model.layout.layers, self.layer.unwrap_or(0))
    }

    /// Takes the tokens `x` through every layer.
    pub fn layers(&mut self, mut x: View, span: &Span) -> View {
        for (number, layer) in self.model.layers.iter().enumerate() {
            self.layer = Some(number);
            self.take_matrices(self.layer);
            x = self.with_residual(0, "attention", x, |builder, x| builder.attention(x, &layer.attention, span));
            x = self.with_residual(1, "ffn", x, |builder, x| builder.ffn(x, &layer.ffn));
        }
        self.layer = None;
        self.take_matrices(None);
        x
    }

    /// x + `block`(x), with the norms of that `half` of the layer.
    fn with_residual(&mut self, half: usize, name: &str, x: View, block: impl FnOnce(&mut Self, View) -> View) -> View {
        let layout = self.model.layout;
        let norm = |builder: &mut Self, step: &str, weights: &str, x| {
            builder.norm(&format!("{name}_{step}"), &builder.in_layer(weights), x)
        };
        let is_after = layout.norm_place == NormPlace::After;
        let input = if is_after { x } else { norm(self, "norm", layout.norms[half], x) };
        let mut output = block(self, input);
        if let NormPlace::Around(output_norms) = layout.norm_place {
            output = norm(self, "output_norm", output_norms[half], output);
        }
        let sum = self.pointwise(&format!("{name}_residual"), Function::Add, output, Some(x));
        if is_after { norm(self, "norm", layout.norms[half], sum) } else { sum }
    }
}
