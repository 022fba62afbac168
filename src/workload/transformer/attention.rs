//! The steps of a layer's attention.

use super::{
    builder::{Builder, by_head, joined_heads},
    cache::{Cache, Span},
};
use crate::{
    model::{Activation, Attention, AttentionExtra, KvSource, Matrix, NormKind},
    workload::{AttentionStep, Fill, Form, Function, PointwiseStep, RopeStep, Step, View},
};

const CACHES: [&str; 2] = ["keys", "values"];

/// Trained sinks are this large, and so take a good part of the softmax.
const SINK_RANGE: f32 = 4.0;

/// What a layer's products make of its tokens, head by head.
struct Projected {
    q: View,
    gates: Option<View>,
    /// A layer that reads an earlier one's cache has none.
    kv: Option<[View; 2]>,
}

impl Builder<'_> {
    pub fn attention(&mut self, x: View, attention: &Attention, span: &Span) -> View {
        let (layout, Projected { q, gates, kv }) = (self.model.layout, self.project(x, attention));
        let kv = kv.map(|[k, v]| [k, self.normed_values(v)]);
        let caches = kv.filter(|_| !layout.is_encoder).map(|_| CACHES.map(|name| self.cache(name, attention, span)));
        let q = self.prepare(0, q, None, attention, span);
        let own = kv.map(|kv| self.keys_and_values(kv, caches.as_ref(), attention, span));
        let latest = &mut self.latest_caches[usize::from(attention.is_local)];
        *latest = own.or(*latest);
        let [k, v] = latest.expect("a model is checked for a cache to share");

        let o = self.heads_like("attention", q);
        let plain = AttentionStep::new([q, k, v, o], !layout.is_encoder);
        // One token sees all that its layer's cache keeps.
        let window = attention.window.filter(|&window| window < k.rows());
        // An encoder's window reaches as far ahead as back.
        let ahead = window.filter(|_| layout.is_encoder).map(|window| window - 1);
        let step = AttentionStep {
            input: self.dtype,
            position: span.position,
            diagonal: ahead.map(|ahead| ahead as i64).or(plain.diagonal),
            window: window.map(|window| window + ahead.unwrap_or(0)),
            sinks: (layout.attention_extra == Some(AttentionExtra::Sinks)).then(|| self.sinks(attention.heads)),
            scale: attention.query_scalar.map_or(plain.scale, |scalar| f64::from(scalar).sqrt().recip()),
            soft_cap: attention.soft_cap,
            ..plain
        };
        self.step("attention", Step::Attention(step));
        for (name, cache) in CACHES.into_iter().zip(caches.iter().flatten()) {
            self.update_ring(name, cache, span);
        }
        let o = gates.map_or(o, |x| {
            let (function, y) = (Function::Gate(Activation::Sigmoid), self.heads_like("output_gate", o));
            self.step("output_gate", Step::Pointwise(PointwiseStep { function, x, other: Some(o), y }));
            y
        });
        self.through("out", joined_heads(o), Matrix::Out)
    }

    fn project(&mut self, x: View, attention: &Attention) -> Projected {
        let (size, [q, kv]) = (attention.head_dim, attention.widths());
        let (queries, others) = match attention.kv_source {
            _ if self.model.layout.qkv.len() == 1 => {
                let all = self.through("qkv", x, Matrix::Q);
                let [q, k, v] = [0..q, q..q + kv, q + kv..q + 2 * kv].map(|columns| all.narrow(View::COL, &columns));
                (q, Some([k, v]))
            }
            KvSource::OwnMatrices => (
                self.through("q", x, Matrix::Q),
                Some([self.through("k", x, Matrix::K), self.through("v", x, Matrix::V)]),
            ),
            KvSource::KeysAsValues => (self.through("q", x, Matrix::Q), Some([self.through("k", x, Matrix::K); 2])),
            KvSource::EarlierLayer => (self.through("q", x, Matrix::Q), None),
        };
        let heads = by_head(self.by_sequence(queries), queries.cols() / attention.heads);
        Projected {
            q: heads.narrow(View::COL, &(0..size)),
            gates: (heads.cols() > size).then(|| heads.narrow(View::COL, &(size..2 * size))),
            kv: others.map(|both| both.map(|view| by_head(self.by_sequence(view), size))),
        }
    }

    fn normed_values(&mut self, v: View) -> View {
        if self.model.layout.attention_extra != Some(AttentionExtra::ValueNorm) {
            return v;
        }
        let (ones, y) = (self.constant_row(1.0, v.cols()), self.heads_like("v_norm", v));
        self.rms_norm("v_norm", ones, v, y)
    }

    /// The keys and the values to attend over, once the new ones have gone into the `caches`, if there are any.
    fn keys_and_values(
        &mut self,
        [k, v]: [View; 2],
        caches: Option<&[Cache; 2]>,
        attention: &Attention,
        span: &Span,
    ) -> [View; 2] {
        let Some([keys, values]) = caches else { return [self.prepare(1, k, None, attention, span), v] };
        let heads = |view| by_head(view, attention.head_dim);
        self.prepare(1, k, Some(heads(keys.new)), attention, span);
        self.store("v_cache", v, heads(values.new), span);
        [keys.seen, values.seen].map(heads)
    }

    /// One score for each of `heads`.
    fn sinks(&mut self, heads: u64) -> View {
        let all = self.parameter(
            &self.in_layer("self_attn.sinks"),
            &[heads],
            Fill::Uniform { range: SINK_RANGE },
            Form::AsTheyAre,
        );
        by_head(all, 1)
    }

    /// Takes the queries or the keys, `which`, through their norm and RoPE, and leaves them in `cache` if there is one.
    fn prepare(&mut self, which: usize, mut x: View, cache: Option<View>, attention: &Attention, span: &Span) -> View {
        let (name, layout) = (["q", "k"][which], self.model.layout);
        if attention.qk_norm {
            let step = format!("{name}_norm");
            let kind = if layout.norm_kind == NormKind::RmsFromOne { layout.norm_kind } else { NormKind::Rms };
            let normed = self.heads_like(&step, x);
            self.norm_into(&step, &self.in_layer(layout.qk_norms[which]), kind, x, normed);
            x = normed;
        }
        let Some(rope) = &attention.rope else {
            cache.into_iter().for_each(|cache| self.store("k_cache", x, cache, span));
            return x;
        };
        let step = format!("{name}_rope");
        // RoPE writes a dense cache itself.
        let y = cache.filter(|it| !it.format.is_quantised()).unwrap_or_else(|| self.heads_like(&step, x));
        self.step(
            &step,
            Step::Rope(RopeStep { position: span.position, ..RopeStep::new(rope, x, y, span.positions.start) }),
        );
        cache.into_iter().filter(|&cache| cache != y).for_each(|cache| self.store("k_cache", y, cache, span));
        y
    }
}
