//! A layer's weights, under Hugging Face's names and layouts, and its steps.

use super::{
    builder::{Builder, Norm, NormKind, UNIT_RANGE, by_head},
    family::Family,
    ffn::FfnWeights,
    formats::Matrix,
    linear::{Linear, Stored},
    model::Decoder,
};
use crate::workload::{AttentionStep, Fill, Function, Joined, Role, RopeStep, Step, View};

pub(super) struct Layer<'a> {
    decoder: &'a Decoder,
    number: u64,
    /// Of the attention, and of the FFN.
    norms: [Norm; 2],
    output_norms: Option<[Norm; 2]>,
    /// Together they give the queries, the keys and the values, in that order. Plain steps have one for each.
    qkv: Vec<Linear>,
    qk_norms: [Option<Norm>; 2],
    out: Linear,
    ffn: FfnWeights,
}

/// A layer's keys and values, each [batch, 1, tokens, kv_heads · head_dim].
#[derive(Clone, Copy)]
pub(super) struct Cache {
    keys: View,
    values: View,
    /// Holds the place of the new token, on the device. Otherwise the new tokens are the last ones.
    position: Option<View>,
}

impl Cache {
    pub fn at(self, position: Option<View>) -> Self {
        Self { position, ..self }
    }
}

impl Decoder {
    pub(super) fn norm_kind(&self) -> NormKind {
        match self.family() {
            family if family.is_classic() => NormKind::Layer,
            Family::Gemma => NormKind::RmsFromOne,
            _ => NormKind::Rms,
        }
    }
}

impl<'a> Layer<'a> {
    /// The names of its weights start with `root`.
    pub fn new(builder: &mut Builder, decoder: &'a Decoder, root: &str, number: u64) -> Self {
        let (&Decoder { head_dim, norm_eps, qkv_bias, .. }, names) = (decoder, decoder.family().names());
        let (hidden, q, kv) = (decoder.mlp.hidden, decoder.heads * head_dim, decoder.kv_heads * head_dim);
        let (prefix, transposed) = (format!("{root}{}.{number}", names.layers), decoder.family() != Family::Gpt2);
        let stored = |name: &str, kind, outputs| Stored { name: format!("{prefix}.{name}"), kind, outputs };
        let qkv = if let [name] = names.qkv {
            let all = builder.linear_weights(&stored(name, Matrix::Q, q + 2 * kv), hidden, transposed, qkv_bias);
            if builder.fused { vec![all] } else { vec![all.part(0, q), all.part(q, kv), all.part(q + kv, kv)] }
        } else {
            let kinds = [(Matrix::Q, q), (Matrix::K, kv), (Matrix::V, kv)];
            let parts: Vec<_> =
                names.qkv.iter().zip(kinds).map(|(name, (kind, outputs))| stored(name, kind, outputs)).collect();
            let groups: Vec<_> =
                parts.chunk_by(|a, b| builder.fused && builder.format(a.kind) == builder.format(b.kind)).collect();
            let layer = |group: &[Stored]| match group {
                [part] => builder.linear_weights(part, hidden, true, qkv_bias),
                _ => builder.stacked(group, hidden, qkv_bias),
            };
            groups.into_iter().map(layer).collect()
        };
        let mut norm = |name: &str, cols, kind| builder.norm_weights(&format!("{prefix}.{name}"), cols, kind, norm_eps);
        let of_heads = if decoder.family() == Family::Gemma { NormKind::RmsFromOne } else { NormKind::Rms };
        Self {
            qk_norms: ["self_attn.q_norm", "self_attn.k_norm"]
                .map(|name| decoder.qk_norm.then(|| norm(name, head_dim, of_heads))),
            norms: names.norms.map(|name| norm(name, hidden, decoder.norm_kind())),
            output_norms: names.output_norms.map(|both| both.map(|name| norm(name, hidden, decoder.norm_kind()))),
            out: builder.linear_weights(&stored(names.out, Matrix::Out, hidden), q, transposed, decoder.out_bias),
            ffn: FfnWeights::new(builder, &decoder.mlp, &prefix),
            decoder,
            number,
            qkv,
        }
    }

    /// If `has_past`, the cache starts with generated values as large as real ones. An encoder has none.
    pub fn cache(&self, builder: &mut Builder, batch: u64, tokens: u64, has_past: bool) -> Option<Cache> {
        let width = self.decoder.kv_heads * self.decoder.head_dim;
        let role = Role::State(if has_past { Fill::Uniform { range: UNIT_RANGE } } else { Fill::Poison });
        let names = ["keys", "values"].map(|name| format!("cache.{}.{name}", self.number));
        let [keys, values] = match self.decoder.family() {
            Family::Bert => return None,
            _ if !builder.fused => names.map(|name| builder.tensor(&name, &[batch, tokens, width], role)),
            _ => {
                // Each token's keys and values lie side by side, so that one step writes both.
                let both = builder.tensor(&format!("cache.{}", self.number), &[batch, tokens, 2 * width], role);
                let starts = [width as u32, u32::MAX];
                builder.graph.tensors[both.tensor].joined =
                    Some(Joined { names: names.to_vec(), by_cols: true, starts });
                let halves = [0, width].map(|first| both.narrow(View::COL, &(first..first + width)));
                names
                    .into_iter()
                    .zip(halves)
                    .for_each(|(name, half)| builder.dump_as(name, half, &[batch, tokens, width]));
                halves
            }
        };
        Some(Cache { keys, values, position: None })
    }

    fn heads(&self, view: View) -> View {
        by_head(view, self.decoder.head_dim)
    }

    /// In plain steps, projects `x` to the queries or the keys, `which`, and leaves them in `into`, ready to attend.
    fn project(&self, builder: &mut Builder, which: usize, x: View, first_position: u64, into: View) {
        let (name, norm, rotary) = (["q", "k"][which], self.qk_norms[which], self.decoder.rotary(self.number));
        let place = |builder: &mut Builder, step: &str, last: bool| {
            if last { into } else { builder.activation(step, x, into.cols()) }
        };
        let mut values = place(builder, name, norm.is_none() && rotary.is_none());
        builder.linear_into(name, x, self.qkv[which], None, values);
        if let Some(norm) = norm {
            let step = format!("{name}_norm");
            let normed = place(builder, &step, rotary.is_none());
            builder.norm_into(&step, self.heads(values), norm, self.heads(normed));
            values = normed;
        }
        if let Some(rotary) = rotary {
            builder.step(
                &format!("{name}_rope"),
                Step::Rope(rotary.step(self.heads(values), self.heads(into), first_position)),
            );
        }
    }

    /// The queries, keys and values that the tokens `x` attend with, by plain steps.
    fn plain_inputs(&self, builder: &mut Builder, x: View, Cache { keys, values, .. }: Cache) -> [View; 3] {
        let new = keys.rows() - x.rows()..keys.rows();
        let queries = builder.activation("queries", x, self.qkv[0].outputs());
        self.project(builder, 0, x, new.start, queries);
        self.project(builder, 1, x, new.start, keys.narrow(View::ROW, &new));
        builder.linear_into("v", x, self.qkv[2], None, values.narrow(View::ROW, &new));
        [queries, keys, values]
    }

    /// The same by fused steps: one product for all three, and one step that turns the keys and writes the cache.
    fn fused_inputs(&self, builder: &mut Builder, x: View, cache: Option<Cache>) -> [View; 3] {
        let [q, kv] = [self.decoder.heads, self.decoder.kv_heads].map(|heads| heads * self.decoder.head_dim);
        let all = builder.activation("qkv", x, q + 2 * kv);
        let columns = |first: u64, count: u64| all.narrow(View::COL, &(first..first + count));
        self.qkv.iter().fold(0, |first, &linear| {
            builder.linear_into("qkv", x, linear, None, columns(first, linear.outputs()));
            first + linear.outputs()
        });
        let [mut queries, keys] =
            [(0, "q_norm", columns(0, q)), (1, "k_norm", columns(q, kv))].map(|(which, name, values)| {
                self.qk_norms[which].map_or(values, |norm| {
                    let normed = builder.activation(name, x, values.cols());
                    builder.norm_into(name, self.heads(values), norm, self.heads(normed));
                    normed
                })
            });
        let Some(cache) = cache else { return [queries, keys, columns(q + kv, kv)] };

        let (rotary, position) = (self.decoder.rotary(self.number), cache.position);
        let first = if position.is_some() { 0 } else { cache.keys.rows() - x.rows() };
        let turn = |from: View, to: View| {
            let (from, to) = (self.heads(from), self.heads(to));
            RopeStep { position, ..rotary.map_or(RopeStep::copy(from, to), |rotary| rotary.step(from, to, first)) }
        };
        if rotary.is_some() {
            let turned = builder.activation("q_rope", x, q);
            builder.step("q_rope", Step::Rope(turn(queries, turned)));
            queries = turned;
        }
        let new = cache.keys.narrow(View::COL, &(0..2 * kv)).narrow(View::ROW, &(first..cache.keys.rows()));
        builder
            .step("kv_cache", Step::Rope(RopeStep { rest: Some(self.heads(columns(q + kv, kv))), ..turn(keys, new) }));
        [queries, cache.keys, cache.values]
    }

    fn attend(&self, builder: &mut Builder, x: View, cache: Option<Cache>, residual: Option<View>) -> View {
        let [q, k, v] = match cache {
            Some(cache) if !builder.fused => self.plain_inputs(builder, x, cache),
            _ => self.fused_inputs(builder, x, cache),
        };
        let attended = builder.activation("attention", x, q.cols());
        let plain = AttentionStep::new([q, k, v, attended].map(|view| self.heads(view)), cache.is_some());
        let step = AttentionStep {
            input: builder.dtype,
            position: cache.and_then(|cache| cache.position),
            scale: self.decoder.query_scalar.map_or(plain.scale, |scalar| f64::from(scalar).sqrt().recip()),
            soft_cap: self.decoder.soft_cap,
            ..plain
        };
        builder.step("attention", Step::Attention(step.within(self.decoder.window(self.number))));
        builder.linear("out", attended, self.out, residual)
    }

    /// The layer's steps for the tokens `x`.
    pub fn apply(&self, builder: &mut Builder, x: View, cache: Option<Cache>) -> View {
        ["attention", "ffn"].into_iter().enumerate().fold(x, |x, (half, name)| {
            let run = |builder: &mut Builder, input, residual| match half {
                0 => self.attend(builder, input, cache, residual),
                _ => self.ffn.apply(builder, input, residual),
            };
            if self.decoder.family() == Family::Bert {
                let sum = run(builder, x, Some(x));
                return builder.norm(&format!("{name}_norm"), sum, self.norms[half]);
            }
            let normed = builder.norm(&format!("{name}_norm"), x, self.norms[half]);
            let Some(output_norms) = self.output_norms else { return run(builder, normed, Some(x)) };
            let output = run(builder, normed, None);
            let output = builder.norm(&format!("{name}_output_norm"), output, output_norms[half]);
            builder.pointwise(&format!("{name}_residual"), Function::Add, output, Some(x))
        })
    }
}
