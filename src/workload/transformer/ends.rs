//! The steps at the two ends of a whole model: from tokens to vectors, and from vectors to logits.

use super::{
    builder::{Builder, UNIT_RANGE, weight_range},
    cache::Span,
};
use crate::{
    format::Dtype,
    model::{Activation, Linear, Matrix, NormKind},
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

    /// `x` after the norm of these `weights`, if the model has it.
    fn outer_norm(&mut self, name: &str, weights: Option<&str>, x: View) -> View {
        weights.map_or(x, |weights| self.norm(name, &format!("{}{weights}", self.root), x))
    }

    /// The vectors of `tokens`, ready for the first layer.
    pub fn embed(&mut self, tokens: View, span: &Span) -> View {
        let (model, layout, table) = (self.model, self.model.layout, self.embeddings());
        let rows = if span.position.is_some() { 0..span.length } else { span.positions.clone() };
        let rows = layout.first_place + rows.start..layout.first_place + rows.end;
        let mut learned = |name, count, rows| self.table(name, self.dtype, count).values.narrow(View::ROW, rows);
        let places = layout.places.zip(model.positions).map(|(name, count)| learned(name, count, &rows));
        let segment = layout.segments.map(|name| learned(name, model.segments, &(0..1)));
        let scale =
            if layout.scales_embedding { (model.hidden as f32).sqrt() } else { 1.0 } * model.multipliers.embedding;
        let x = self.activation_in(self.dtype, "embedding", tokens.elements(), model.hidden);
        let (y, position) = (self.by_sequence(x), places.and(span.position));
        let step = EmbedStep { places, position, segment, ..EmbedStep::new(tokens, table, scale, y) };
        self.step("embedding", Step::Embed(step));
        self.outer_norm("embedding_norm", layout.embedding_norm, x)
    }

    /// What an encoder gives for all its tokens, from the last layer's `x`.
    pub fn hidden(&mut self, x: View) -> View {
        let hidden = self.outer_norm("final_norm", self.model.layout.final_norm, x);
        self.name("hidden", hidden, &[self.batch, x.rows() / self.batch, x.cols()]);
        hidden
    }

    /// Token `number` of each sequence among `x`.
    pub fn token_of_each(&self, x: View, number: u64) -> View {
        let one = self.by_sequence(x).narrow(View::ROW, &(number..number + 1));
        View { shape: [1, 1, self.batch, x.cols()], strides: [0, 0, one.strides[View::BATCH]], ..one }
    }

    /// The logits of the `tokens`. An encoder's have been through the final norm.
    pub fn head(&mut self, tokens: View) -> View {
        let (model, layout) = (self.model, self.model.layout);
        let mut x = self.outer_norm("final_norm", layout.final_norm.filter(|_| !layout.is_encoder), tokens);
        let vocabulary = model.vocabulary.unwrap_or(1);
        let linear = |name, outputs, bias| Linear { bias, ..Linear::new(name, Matrix::Head, [model.hidden, outputs]) };
        if let Some(names) = layout.head_transform {
            x = self.linear("head_dense", x, &linear(names.dense, model.hidden, layout.norm_kind == NormKind::Layer));
            x = self.pointwise("head_activation", Function::Activate(model.layers[0].ffn.activation), x, None);
            x = self.norm("head_norm", names.norm, x);
        }
        let own = linear(layout.head, vocabulary, false);
        let weights = if model.tied { self.embeddings() } else { self.weights(&own).0 };
        let mut logits = self.activation_in(Dtype::F32, "logits", tokens.rows(), vocabulary);
        self.step("head", Step::Gemm(self.product(x, weights, true, logits)));
        logits = self.scale("logit_scale", logits, model.multipliers.logits.recip());
        if let Some(names) = layout.head_transform {
            let (bias, of_head) = (self.bias(names.bias, &[vocabulary]), format!("{}.bias", layout.head));
            if !model.tied && of_head != names.bias {
                self.name(&of_head, bias, &[vocabulary]);
            }
            logits = self.add_bias("head", logits, bias);
        }
        if let Some(cap) = model.logit_cap {
            logits = self.pointwise("logit_cap", Function::Activate(Activation::SoftCap(cap)), logits, None);
        }
        logits
    }
}
