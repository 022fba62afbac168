//! The steps of a layer's gated DeltaNet.

use super::{
    builder::{Builder, UNIT_FILL, by_head, flat, joined_heads, weight_range},
    cache::{Cache, Span},
};
use crate::{
    format::Dtype,
    model::{Activation, DeltaNet, Matrix, NormKind},
    workload::{DeltaRuleStep, Fill, Form, Function, Named, Role, ShortConvStep, Step, Tensor, View},
};

/// With rates and biases in this range, some heads forget at once and others over hundreds of tokens, as trained ones do.
const RATE_RANGE: f32 = 4.0;

/// About as large as the state of a head that has seen many tokens.
const STATE_RANGE: f32 = 0.25;

impl Builder<'_> {
    pub fn delta_net(&mut self, x: View, net: &DeltaNet, span: &Span) -> View {
        let [qkv, gate, strengths, decays] = [
            ("qkv", Matrix::DeltaQkv),
            ("z", Matrix::DeltaGate),
            ("beta", Matrix::DeltaBeta),
            ("alpha", Matrix::DeltaAlpha),
        ]
        .map(|(step, matrix)| self.through(step, x, matrix));
        let mixed = self.short_conv(qkv, net, span);

        let [keys, values] = net.widths();
        let heads = |columns, size| by_head(mixed.narrow(View::COL, &columns), size);
        let (tokens, fill) =
            (mixed.rows(), if span.positions.start > 0 { Fill::Uniform { range: STATE_RANGE } } else { Fill::Zero });
        let with_rows = |rows| [self.batch, net.heads, rows, net.value_dim];
        let (of_state, of_both) = (with_rows(net.key_dim), with_rows(tokens + net.key_dim));
        let [state, next_state] =
            self.before_and_after(Tensor::new("state", Dtype::F32, &of_state, Role::State(fill)), span);
        let y = self.graph.tensors.add(Tensor::new(&self.qualified("delta_rule"), Dtype::F32, &of_both, Role::Output));
        let step = DeltaRuleStep {
            q: heads(0..keys, net.key_dim),
            k: heads(keys..2 * keys, net.key_dim),
            v: heads(2 * keys..2 * keys + values, net.value_dim),
            decays: by_head(self.by_sequence(decays), 1),
            strengths: by_head(self.by_sequence(strengths), 1),
            rates: self.rates(net.heads),
            state,
            y,
            group: if net.takes_keys_in_turn { 1 } else { net.heads / net.key_heads },
            first_head: 0,
        };
        self.step("delta_rule", Step::DeltaRule(step));
        self.copy("keep_state", y.narrow(View::ROW, &(tokens..tokens + net.key_dim)), next_state);

        let outputs = y.narrow(View::ROW, &(0..tokens));
        let normed = self.heads_like("delta_norm", outputs);
        self.norm_into("delta_norm", &self.in_layer("linear_attn.norm"), NormKind::Rms, outputs, normed);
        let gated = self.pointwise("output_gate", Function::Gate(Activation::Silu), gate, Some(joined_heads(normed)));
        self.through("out", gated, Matrix::DeltaOut)
    }

    /// Where the layer reads what `tensor` remembers, and where it then writes that. In a whole model the two are one.
    /// A slice is checked after its last step, which must not have changed what an earlier one read.
    fn before_and_after(&mut self, tensor: Tensor, span: &Span) -> [View; 2] {
        let after = Tensor { name: format!("next_{}", tensor.name), role: Role::State(Fill::Poison), ..tensor.clone() };
        let before = self.remembered(tensor, true, span);
        [before, if span.is_whole_model { before } else { self.remembered(after, false, span) }]
    }

    /// Mixes each token of `x` with those just before it, and keeps the latest for the next tokens.
    fn short_conv(&mut self, x: View, net: &DeltaNet, span: &Span) -> View {
        let (channels, y) = (net.channels(), self.activation("conv", x, net.channels()));
        let tensor = Tensor::new("history", self.dtype, &[self.batch, net.taps - 1, channels], Role::State(UNIT_FILL));
        let [history, next] = self.before_and_after(tensor, span);
        let (name, fill) =
            (self.in_layer("linear_attn.conv1d.weight"), Fill::Uniform { range: weight_range(net.taps) });
        let taps = self.parameter(&name, &[channels, 1, net.taps], fill, Form::AsTheyAre);
        let [x, y] = [x, y].map(|view| self.by_sequence(view));
        let (weight, first_position) = (flat(taps), span.positions.start);
        self.step(
            "conv",
            Step::ShortConv(ShortConvStep { x, history, weight, y, first_position, position: span.position }),
        );
        match span.position {
            Some(_) => self.store("keep_history", x, next, span),
            None => self.update_ring("history", &Cache { seen: x, new: x, ring: Some(next) }, span),
        }
        y
    }

    /// Each head's rate of decay and the bias of its step, side by side so that they take one binding.
    fn rates(&mut self, heads: u64) -> View {
        let role = Role::Input(Fill::Uniform { range: RATE_RANGE });
        let both = self.keep(
            Tensor::new(&self.in_layer("linear_attn.rates"), self.dtype, &[1, heads, 1, 2], role),
            |builder, added| {
                for (name, col) in [("linear_attn.A_log", 0), ("linear_attn.dt_bias", 1)] {
                    let (name, view) = (builder.in_layer(name), added.values.narrow(View::COL, &(col..col + 1)));
                    builder.graph.named.push(Named { name, view, shape: vec![heads], form: Form::AsTheyAre });
                }
            },
        );
        both.values
    }
}
