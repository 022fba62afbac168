//! A decoder layer's weights, under Hugging Face's names and layouts, and its steps.

use super::{
    builder::{Builder, Linear, Norm, UNIT_RANGE},
    model::{Decoder, Mlp},
};
use crate::workload::{AttentionStep, Fill, Function, Role, RopeStep, Step, View};

pub(super) struct MlpWeights {
    gate: Option<Linear>,
    up: Linear,
    down: Linear,
}

impl MlpWeights {
    pub fn new(builder: &mut Builder, mlp: &Mlp, prefix: &str) -> Self {
        let (widen, narrow) = ([mlp.hidden, mlp.intermediate], [mlp.intermediate, mlp.hidden]);
        let mut linear =
            |name, sizes| builder.linear_weights(&format!("{prefix}.mlp.{name}"), sizes, mlp.gated, mlp.bias);
        if mlp.gated {
            Self {
                gate: Some(linear("gate_proj", widen)),
                up: linear("up_proj", widen),
                down: linear("down_proj", narrow),
            }
        } else {
            Self { gate: None, up: linear("c_fc", widen), down: linear("c_proj", narrow) }
        }
    }

    pub fn apply(&self, builder: &mut Builder, x: View, residual: Option<View>) -> View {
        let gate = self.gate.map(|gate| builder.linear("gate", x, gate, None));
        let up = builder.linear("up", x, self.up, None);
        let active = match gate {
            Some(gate) => builder.pointwise("silu", Function::GatedSilu, gate, Some(up)),
            None => builder.pointwise("gelu", Function::Gelu, up, None),
        };
        builder.linear("down", active, self.down, residual)
    }
}

pub(super) struct Weights<'a> {
    decoder: &'a Decoder,
    layer: u64,
    /// Before the attention, and before the FFN.
    norms: [Norm; 2],
    qkv: [Linear; 3],
    qk_norms: [Option<Norm>; 2],
    out: Linear,
    mlp: MlpWeights,
}

impl<'a> Weights<'a> {
    pub fn new(builder: &mut Builder, decoder: &'a Decoder, layer: u64) -> Self {
        let Decoder { gpt2, head_dim, norm_eps, qkv_bias, .. } = *decoder;
        let (hidden, q, kv) = (decoder.mlp.hidden, decoder.heads * head_dim, decoder.kv_heads * head_dim);
        let (prefix, norms, out) = match gpt2 {
            true => (format!("h.{layer}"), ["ln_1", "ln_2"], "attn.c_proj"),
            false => (format!("layers.{layer}"), ["input_layernorm", "post_attention_layernorm"], "self_attn.o_proj"),
        };
        let named = |name: &str| format!("{prefix}.{name}");
        let qkv = if gpt2 {
            let all = builder.linear_weights(&named("attn.c_attn"), [hidden, q + 2 * kv], false, qkv_bias);
            [all.part(0, q), all.part(q, kv), all.part(q + kv, kv)]
        } else {
            [("q", q), ("k", kv), ("v", kv)].map(|(x, cols)| {
                builder.linear_weights(&named(&format!("self_attn.{x}_proj")), [hidden, cols], true, qkv_bias)
            })
        };
        let mut head_norm =
            |name| decoder.qk_norm.then(|| builder.norm_weights(&named(name), head_dim, false, norm_eps));
        Self {
            qk_norms: ["self_attn.q_norm", "self_attn.k_norm"].map(&mut head_norm),
            norms: norms.map(|name| builder.norm_weights(&named(name), hidden, gpt2, norm_eps)),
            out: builder.linear_weights(&named(out), [q, hidden], !gpt2, decoder.out_bias),
            mlp: MlpWeights::new(builder, &decoder.mlp, &prefix),
            decoder,
            layer,
            qkv,
        }
    }

    /// The layer's keys and values, each [batch, tokens, kv_heads · head_dim]. If `has_past`, the
    /// places of earlier tokens hold generated values as large as real ones.
    pub fn cache(&self, builder: &mut Builder, batch: u64, tokens: u64, has_past: bool) -> [View; 2] {
        let shape = [batch, tokens, self.decoder.kv_heads * self.decoder.head_dim];
        let role = Role::State(if has_past { Fill::Uniform { range: UNIT_RANGE } } else { Fill::Poison });
        ["keys", "values"].map(|name| builder.tensor(&format!("cache.{}.{name}", self.layer), &shape, role))
    }

    /// The columns of each token as heads.
    fn by_head(&self, view: View) -> View {
        let (head_dim, [batch, _, tokens, cols]) = (self.decoder.head_dim, view.shape);
        View {
            shape: [batch, cols / head_dim, tokens, head_dim],
            strides: [view.strides[0], head_dim, view.strides[2]],
            ..view
        }
    }

    /// Projects `x` to the queries or the keys, `which`, and leaves them in `into`, ready to attend.
    fn project(&self, builder: &mut Builder, which: usize, x: View, first_position: u64, into: View) {
        let (name, norm, rope) = (["q", "k"][which], self.qk_norms[which], !self.decoder.gpt2);
        let place = |builder: &mut Builder, step: &str, last: bool| {
            if last { into } else { builder.activation(step, x, into.cols()) }
        };
        let mut values = place(builder, name, norm.is_none() && !rope);
        builder.linear_into(name, x, self.qkv[which], None, values);
        if let Some(norm) = norm {
            let step = format!("{name}_norm");
            let normed = place(builder, &step, !rope);
            builder.norm_into(&step, self.by_head(values), norm, self.by_head(normed));
            values = normed;
        }
        if rope {
            let step = RopeStep {
                x: self.by_head(values),
                y: self.by_head(into),
                first_position,
                theta: self.decoder.rope_theta,
            };
            builder.step(&format!("{name}_rope"), Step::Rope(step));
        }
    }

    /// The layer's steps for the tokens `x`, which are the last ones of `cache`.
    pub fn apply(&self, builder: &mut Builder, x: View, [keys, values]: [View; 2]) -> View {
        let new = keys.rows() - x.rows()..keys.rows();
        let width = self.decoder.heads * self.decoder.head_dim;
        let normed = builder.norm("attention_norm", x, self.norms[0]);
        let queries = builder.activation("queries", x, width);
        self.project(builder, 0, normed, new.start, queries);
        self.project(builder, 1, normed, new.start, keys.narrow(View::ROW, &new));
        builder.linear_into("v", normed, self.qkv[2], None, values.narrow(View::ROW, &new));

        let attended = builder.activation("attention", x, width);
        let attention = AttentionStep::new([queries, keys, values, attended].map(|view| self.by_head(view)), true);
        builder.step("attention", Step::Attention(AttentionStep { input: builder.dtype, ..attention }));
        let x = builder.linear("out", attended, self.out, Some(x));

        let normed = builder.norm("ffn_norm", x, self.norms[1]);
        self.mlp.apply(builder, normed, Some(x))
    }
}
