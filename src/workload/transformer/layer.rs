//! The steps of one layer: its mixer and its FFN, each with its norms and its residual.

use super::{builder::Builder, cache::Span};
use crate::{
    model::{Mixer, NormPlace},
    workload::{Fill, Form, Function, View},
};

/// From a half up to 1, as trained ones are.
const SCALAR_FILL: Fill = Fill::Floats { top: 0, binades: 1, signed: false, one_in: 1 };

impl Builder<'_> {
    /// The name that a checkpoint has for `part` of the present layer.
    pub fn in_layer(&self, part: &str) -> String {
        format!("{}{}.{}.{part}", self.root, self.model.layout.layers, self.layer.unwrap_or(0))
    }

    /// Takes the tokens `x` through every layer. `inputs` are the layers' own, side by side, if they have any.
    pub fn layers(&mut self, mut x: View, inputs: Option<View>, span: &Span) -> View {
        for (number, layer) in self.model.layers.iter().enumerate() {
            self.layer = Some(number);
            self.take_matrices(self.layer);
            x = self.with_residual(0, "attention", x, |builder, normed| match &layer.mixer {
                Mixer::Attention(attention) => builder.attention(normed, attention, span),
                Mixer::DeltaNet(net) => builder.delta_net(normed, net, span),
            });
            x = self.with_residual(1, "ffn", x, |builder, normed| builder.ffn(normed, x, &layer.ffn));
            if let Some((inputs, width)) = inputs.zip(self.model.layer_inputs) {
                let first = number as u64 * width;
                x = self.take_input(x, inputs.narrow(View::COL, &(first..first + width)), &layer.ffn);
            }
            if let Some(name) = self.model.layout.layer_scalar {
                let scalar = self.parameter(&self.in_layer(name), &[1], SCALAR_FILL, Form::AsTheyAre);
                x = self.pointwise("scalar", Function::ScaleByOther, x, Some(scalar));
            }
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
        let is_normed = half == 0 && self.layer == Some(0) && layout.embedding_norm.is_some();
        let input = if is_after || is_normed { x } else { norm(self, "norm", layout.norms[half], x) };
        let mut output = block(self, input);
        if let NormPlace::Around(output_norms) = layout.norm_place {
            output = norm(self, "output_norm", output_norms[half], output);
        }
        output = self.scale(&format!("{name}_scale"), output, self.model.multipliers.residual);
        let sum = self.pointwise(&format!("{name}_residual"), Function::Add, output, Some(x));
        if is_after { norm(self, "norm", layout.norms[half], sum) } else { sum }
    }
}
