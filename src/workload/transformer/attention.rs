//! The steps of a layer's attention.

use super::{
    builder::{Builder, by_head},
    cache::Span,
};
use crate::{
    model::{Attention, Matrix, NormKind},
    workload::{AttentionStep, RopeStep, Step, View},
};

const CACHES: [&str; 2] = ["keys", "values"];

impl Builder<'_> {
    pub fn attention(&mut self, x: View, attention: &Attention, span: &Span) -> View {
        let (layout, [width, _]) = (self.model.layout, attention.widths());
        let heads = |view| by_head(view, attention.head_dim);
        let [q, k, v] = self.project(x, attention).map(|view| heads(self.by_sequence(view)));
        let caches = (!layout.is_encoder).then(|| CACHES.map(|name| self.cache(name, attention, span)));
        let q = self.prepare(0, q, None, attention, span);
        let [k, v] = match &caches {
            Some([keys, values]) => {
                self.prepare(1, k, Some(heads(keys.new)), attention, span);
                self.store("v_cache", v, heads(values.new), span);
                [keys.seen, values.seen].map(heads)
            }
            None => [self.prepare(1, k, None, attention, span), v],
        };

        let attended = self.activation("attention", x, width);
        let plain = AttentionStep::new([q, k, v, heads(self.by_sequence(attended))], !layout.is_encoder);
        let step = AttentionStep {
            input: self.dtype,
            position: span.position,
            // One token sees all that its layer's cache keeps.
            window: attention.window.filter(|&window| window < k.rows()),
            scale: attention.query_scalar.map_or(plain.scale, |scalar| f64::from(scalar).sqrt().recip()),
            soft_cap: attention.soft_cap,
            ..plain
        };
        self.step("attention", Step::Attention(step));
        for (name, cache) in CACHES.into_iter().zip(caches.iter().flatten()) {
            self.update_ring(name, cache, span);
        }
        self.through("out", attended, Matrix::Out)
    }

    /// The queries, the keys and the values of the tokens `x`.
    fn project(&mut self, x: View, attention: &Attention) -> [View; 3] {
        if self.linears.contains_key(&Matrix::K) {
            return [("q", Matrix::Q), ("k", Matrix::K), ("v", Matrix::V)].map(|(step, it)| self.through(step, x, it));
        }
        let (all, [q, kv]) = (self.through("qkv", x, Matrix::Q), attention.widths());
        [0..q, q..q + kv, q + kv..q + 2 * kv].map(|columns| all.narrow(View::COL, &columns))
    }

    /// Takes the queries or the keys, `which`, through their norm and RoPE, and leaves them in `cache` if there is one.
    fn prepare(&mut self, which: usize, mut x: View, cache: Option<View>, attention: &Attention, span: &Span) -> View {
        let (name, layout) = (["q", "k"][which], self.model.layout);
        let like = |builder: &mut Self, step: &str, x: View| {
            let [batch, heads, rows, cols] = x.shape;
            let all = builder.activation_in(builder.dtype, step, batch * rows, heads * cols);
            by_head(builder.by_sequence(all), cols)
        };
        if attention.qk_norm {
            let step = format!("{name}_norm");
            let kind = if layout.norm_kind == NormKind::Layer { NormKind::Rms } else { layout.norm_kind };
            let normed = like(self, &step, x);
            self.norm_into(&step, &self.in_layer(layout.qk_norms[which]), kind, x, normed);
            x = normed;
        }
        let Some(rope) = &attention.rope else {
            cache.into_iter().for_each(|cache| self.store("k_cache", x, cache, span));
            return x;
        };
        let step = format!("{name}_rope");
        let y = cache.unwrap_or_else(|| like(self, &step, x));
        self.step(
            &step,
            Step::Rope(RopeStep { position: span.position, ..RopeStep::new(rope, x, y, span.positions.start) }),
        );
        y
    }

    /// Copies `x` to its place in a `cache`.
    fn store(&mut self, name: &str, x: View, cache: View, span: &Span) {
        match span.position {
            Some(_) => self.step(name, Step::Rope(RopeStep { position: span.position, ..RopeStep::copy(x, cache) })),
            None => self.copy(name, x, cache),
        }
    }
}
