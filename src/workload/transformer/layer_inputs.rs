//! The input that each layer of the small Gemma 4 has of its own.

use std::f32::consts::FRAC_1_SQRT_2;

use super::builder::{Builder, by_head, joined_heads, weight_range};
use crate::{
    model::{Ffn, Matrix},
    workload::{EmbedStep, Function, Step, View},
};

impl Builder<'_> {
    /// The inputs of all layers side by side, each of `width`. They come from the `tokens` and from their embeddings `x`.
    pub fn layer_inputs(&mut self, tokens: View, x: View, width: u64) -> View {
        let (linear, root) = (self.linears[&Matrix::InputTable].clone(), self.root);
        let projected = self.dense("inputs_projection", x, &format!("{root}per_layer_model_projection"), linear.inputs);
        let projected = self.scale("inputs_projection_scale", projected, (x.cols() as f32).sqrt().recip());
        let each = by_head(self.by_sequence(projected), width);
        let normed = self.heads_like("inputs_norm", each);
        self.norm_into(
            "inputs_norm",
            &format!("{root}per_layer_projection_norm"),
            self.model.layout.norm_kind,
            each,
            normed,
        );

        let (name, format) = (self.name_of(&linear, "weight"), self.format(Matrix::InputTable));
        let table = self.matrix(&name, format, [linear.outputs, linear.inputs], weight_range(width));
        let looked_up = self.activation("inputs_embedding", x, linear.inputs);
        let step = EmbedStep::new(tokens, table, (width as f32).sqrt(), self.by_sequence(looked_up));
        self.step("inputs_embedding", Step::Embed(step));
        let sum = self.pointwise("inputs_sum", Function::Add, looked_up, Some(joined_heads(normed)));
        self.scale("inputs", sum, FRAC_1_SQRT_2)
    }

    /// `x`, with what the layer makes of its own `input`.
    pub fn take_input(&mut self, x: View, input: View, ffn: &Ffn) -> View {
        let gate = self.through("input_gate", x, Matrix::InputGate);
        let gated = self.pointwise("input_activation", Function::Gate(ffn.activation), gate, Some(input));
        let output = self.through("input_out", gated, Matrix::InputOut);
        let normed = self.norm("input_norm", &self.in_layer("post_per_layer_input_norm"), output);
        self.pointwise("input_residual", Function::Add, normed, Some(x))
    }
}
