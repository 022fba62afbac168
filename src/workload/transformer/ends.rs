//! The steps at the two ends of a whole model: from tokens to vectors, and from vectors to logits.

use super::{
    builder::{Builder, UNIT_RANGE, weight_range},
    cache::Span,
};
use crate::{
    format::Dtype,
    model::{Activation, Linear, Matrix, NormPlace},
    workload::{EmbedStep, Function, Step, View, Weights},
};

impl Builder<'_> {
    /// A table that is also the output head is as small as other weights, so that logits stay near 1.
    fn table_range(&self) -> f32 {
        if self.model.tied { weight_range(self.model.hidden) } else { UNIT_RANGE }
    }

    fn table(&mut self, name: &str, format: impl Into<crate::format::Format>, rows: u64) -> Weights {
        self.matrix(
            &format!("{}{name}.weight", self.root),
            format.into(),
            [rows, self.model.hidden],
            self.table_range(),
        )
    }

    fn embeddings(&mut self) -> Weights {
        self.table(self.model.layout.embedding, self.format(Matrix::Embedding), self.model.vocabulary.unwrap_or(1))
    }

    fn outer_norm(&mut self, name: &str, x: View) -> View {
        self.norm(name, &format!("{}{}", self.root, self.model.layout.norm), x)
    }

    /// The vectors of `tokens`, ready for the first layer.
    pub fn embed(&mut self, tokens: View, span: &Span) -> View {
        let (model, layout, table) = (self.model, self.model.layout, self.embeddings());
        let rows = if span.position.is_some() { 0..span.length } else { span.positions.clone() };
        let mut learned = |name, count, rows| self.table(name, self.dtype, count).values.narrow(View::ROW, rows);
        let places = layout.places.zip(model.positions).map(|(name, count)| learned(name, count, &rows));
        let segment = layout.segments.map(|name| learned(name, model.segments, &(0..1)));
        let scale = if layout.scales_embedding { (model.hidden as f32).sqrt() } else { 1.0 };
        let x = self.activation_in(self.dtype, "embedding", tokens.elements(), model.hidden);
        let (y, position) = (self.by_sequence(x), places.and(span.position));
        let step = EmbedStep { tokens, table, first_token: 0, scale, places, position, segment, carry: None, y };
        self.step("embedding", Step::Embed(step));
        if layout.norm_place == NormPlace::After { self.outer_norm("embedding_norm", x) } else { x }
    }

    /// The logits of each sequence's last token among `x`.
    pub fn head(&mut self, x: View) -> View {
        let (model, layout, each) = (self.model, self.model.layout, self.by_sequence(x));
        let last = each.narrow(View::ROW, &(each.rows() - 1..each.rows()));
        let mut x =
            View { shape: [1, 1, self.batch, model.hidden], strides: [0, 0, each.strides[View::BATCH]], ..last };
        if layout.norm_place != NormPlace::After {
            x = self.outer_norm("final_norm", x);
        }
        let vocabulary = model.vocabulary.unwrap_or(1);
        let linear = |name, outputs, bias| Linear { bias, ..Linear::new(name, Matrix::Head, [model.hidden, outputs]) };
        if let Some(prefix) = layout.head_transform {
            x = self.linear("head_dense", x, &linear(format!("{prefix}.transform.dense"), model.hidden, true));
            x = self.pointwise("head_activation", Function::Activate(model.layers[0].ffn.activation), x, None);
            x = self.norm("head_norm", &format!("{prefix}.transform.LayerNorm"), x);
        }
        let own = linear(layout.head.to_owned(), vocabulary, false);
        let weights = if model.tied { self.embeddings() } else { self.weights(&own).0 };
        let mut logits = self.activation_in(Dtype::F32, "logits", self.batch, vocabulary);
        self.step("head", Step::Gemm(self.product(x, weights, true, logits)));
        if let Some(prefix) = layout.head_transform {
            let bias = self.bias(&format!("{prefix}.bias"), vocabulary);
            if !model.tied {
                self.name(&format!("{}.bias", layout.head), bias, &[vocabulary]);
            }
            logits = self.add_bias("head", logits, bias);
        }
        if let Some(cap) = model.logit_cap {
            logits = self.pointwise("logit_cap", Function::Activate(Activation::SoftCap(cap)), logits, None);
        }
        self.name("logits", logits, &[self.batch, vocabulary]);
        logits
    }
}
