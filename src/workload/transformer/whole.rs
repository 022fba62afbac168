//! `model`: a whole model, from tokens to the next token. A row either reads a prompt or generates.

use std::sync::Arc;

use super::{
    MAX_LAYERS,
    builder::{BIAS_RANGE, Builder, NormKind, UNIT_RANGE},
    family::Family,
    formats::{Formats, Matrix},
    layers::Layer,
    linear::{Linear, Stored},
    model::{self, Decoder},
};
use crate::{
    Result,
    fields::{Field, Fields, SpecError},
    format::{Dtype, Precision},
    units::decimal,
    workload::{
        Activation, EmbedStep, Epilogue, Fill, Graph, Items, Role, Shape, Spec, Step, Tensor, TopStep, Turns, View,
        Weights, attention,
    },
};

/// What llama-bench times unless told otherwise.
const USUAL_PROMPT: u64 = 512;
const USUAL_GENERATED: u64 = 128;

/// The spec with its preset, and with the types that the model is stored in, unless it gives others.
pub fn with_stored_types(spec: &Spec) -> Result<Spec, SpecError> {
    let mut spec = model::with_preset(&spec.fields())?;
    let stored = |spec: &Spec, key: &str| spec.fields().text(&format!("stored_{key}"));
    if !spec.0.contains_key("dtype") {
        spec = spec.clone().with("dtype", stored(&spec, "dtype").unwrap_or_else(|| Dtype::F16.to_string()));
    }
    if spec.0.contains_key("weights") {
        return Ok(spec.without("stored_note"));
    }
    Ok(["weights", "group_size", "mix"].into_iter().fold(spec, |spec, key| {
        let value = spec.fields().text(key).or(stored(&spec, key));
        spec.with(key, value)
    }))
}

impl Spec {
    /// For a `model`, the spec of each row: reading the prompt, and generating. A count of 0 leaves its row out, and
    /// one that is not given is llama-bench's. Any other spec is its own one row.
    pub(crate) fn rows(&self) -> Result<Vec<Self>, SpecError> {
        if !self.fields().text("op").is_some_and(|op| op.eq_ignore_ascii_case(super::MODEL.name)) {
            return Ok(vec![self.clone()]);
        }
        let whole = model::with_preset(&self.fields())?;
        let (fields, range) = (whole.fields(), || 0..=crate::fields::MAX_DIMENSION);
        let is_encoder = model::Mlp::parse(&fields)?.family == Family::Bert;
        let longest = fields.size("positions")?.unwrap_or(u64::MAX);
        let prompt = fields.count("prompt", range())?.unwrap_or(USUAL_PROMPT.min(longest));
        let generated =
            fields.count("generate", range())?.unwrap_or(if is_encoder { 0 } else { USUAL_GENERATED.min(longest) });
        let rows = [("prompt", prompt), ("generate", generated)].into_iter().filter(|&(_, count)| count > 0);
        let rows: Vec<_> =
            rows.map(|(key, count)| self.clone().without("prompt").without("generate").with(key, count)).collect();
        if rows.is_empty() {
            return Err(SpecError::new("prompt", "`prompt` and `generate` are both 0, which leaves nothing to run"));
        }
        Ok(rows)
    }
}

#[derive(Debug)]
pub(super) struct Model {
    batch: u64,
    /// The tokens of each sequence.
    tokens: u64,
    /// Whether they come one at a time, from an empty cache. Otherwise they are a prompt.
    generates: bool,
    layers: u64,
    vocabulary: u64,
    /// Whether the output head is the table of embeddings.
    tied: bool,
    /// The rows of the tables of learned positions and of BERT's segments.
    positions: Option<u64>,
    segments: Option<u64>,
    logit_cap: Option<f32>,
    decoder: Decoder,
    formats: Formats,
    caveats: Vec<String>,
}

impl Model {
    pub fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        super::check_types(precision, super::MODEL.name)?;
        if let Some(key) = ["seq", "kv_seq"].into_iter().find(|key| fields.text(key).is_some()) {
            return Err(SpecError::new(key, format!("`{key}` is for `forward`; a model has `prompt` or `generate`")));
        }
        let count = |key| Ok::<_, SpecError>(fields.count(key, 0..=crate::fields::MAX_DIMENSION)?.filter(|&it| it > 0));
        let (key, tokens) = match (count("prompt")?, count("generate")?) {
            (Some(tokens), None) => ("prompt", tokens),
            (None, Some(tokens)) => ("generate", tokens),
            _ => {
                return Err(SpecError::new("prompt", "one row of a model has either `prompt` or `generate`; give one"));
            }
        };
        let decoder = Decoder::parse(fields, tokens)?;
        let family = decoder.family();
        if family == Family::Bert && key == "generate" {
            return Err(SpecError::new(key, "BERT is an encoder and generates nothing; leave `generate` out"));
        }
        let positions =
            family.is_classic().then(|| fields.size("positions").map(|it| it.unwrap_or(tokens))).transpose()?;
        if let Some(limit) = positions.filter(|&limit| tokens > limit) {
            return Err(SpecError::new(
                key,
                format!("this model has {limit} positions, so `{key}` can be {limit} at most"),
            ));
        }
        let layers = fields.size_up_to("layers", MAX_LAYERS)?.or(fields.size_up_to("depth", MAX_LAYERS)?);
        let layers = layers.ok_or_else(|| SpecError::new("layers", "`layers` is missing; give it a size"))?;
        let formats = Formats::parse(fields)?;
        super::check_blocks(&formats, &decoder, layers)?;
        formats.check(&[Matrix::Embedding, Matrix::Head], 1, "hidden", decoder.mlp.hidden)?;
        Ok(Arc::new(Self {
            batch: fields.size("batch")?.unwrap_or(1),
            generates: key == "generate",
            vocabulary: fields.required_size("vocabulary")?,
            tied: fields.flag("tied")?,
            segments: (family == Family::Bert)
                .then(|| fields.size("segments").map(|it| it.unwrap_or(2)))
                .transpose()?,
            logit_cap: attention::parse_cap(fields, "logit_cap")?,
            caveats: ["not_modelled", "stored_note"].into_iter().filter_map(|key| fields.text(key)).collect(),
            tokens,
            layers,
            positions,
            decoder,
            formats,
        }))
    }

    fn key(&self) -> &'static str {
        if self.generates { "generate" } else { "prompt" }
    }

    /// The steps from `tokens` to their vectors, and the table that those come from.
    fn embed(&self, builder: &mut Builder, tokens: View, position: Option<View>) -> (View, Weights) {
        let (names, hidden) = (self.decoder.family().names(), self.decoder.mlp.hidden);
        let named = |name: &str| format!("{}{name}", names.root);
        // A table that is also the output head is as small as other weights, so that logits stay near 1.
        let range = if self.tied { UNIT_RANGE / (hidden as f32).sqrt() } else { UNIT_RANGE };
        let table = builder.matrix(
            &named(names.embedding),
            builder.format(Matrix::Embedding),
            &[self.vocabulary, hidden],
            range,
        );
        let mut learned = |name: &str, rows| builder.input(&format!("{}.weight", named(name)), &[rows, hidden], range);
        let places = names
            .places
            .zip(self.positions)
            .map(|(name, rows)| learned(name, rows).narrow(View::ROW, &(0..self.tokens)));
        let segment =
            self.segments.map(|rows| learned("embeddings.token_type_embeddings", rows).narrow(View::ROW, &(0..1)));
        let scale = if self.decoder.family() == Family::Gemma { (hidden as f32).sqrt() } else { 1.0 };
        let (y, position) = (builder.activation("embedding", tokens, hidden), places.and(position));
        let step = EmbedStep { tokens, table, first_token: 0, scale, places, position, segment, carry: None, y };
        builder.step("embedding", Step::Embed(step));
        (y, table)
    }

    /// The steps from each sequence's last vector to its logits.
    fn head(&self, builder: &mut Builder, mut x: View, table: Weights) -> View {
        let (hidden, is_bert) = (x.cols(), self.decoder.family() == Family::Bert);
        if is_bert {
            let stored =
                Stored { name: "cls.predictions.transform.dense".to_owned(), kind: Matrix::Head, outputs: hidden };
            let dense = builder.linear_weights(&stored, hidden, true, true).then(self.decoder.mlp.activation);
            let norm = builder.norm_weights(
                "cls.predictions.transform.LayerNorm",
                hidden,
                NormKind::Layer,
                self.decoder.norm_eps,
            );
            x = builder.linear("head_dense", x, dense, None);
            x = builder.norm("head_norm", x, norm);
        }
        let name = if is_bert { "cls.predictions.decoder" } else { "lm_head" }.to_owned();
        let own = Stored { name, kind: Matrix::Head, outputs: self.vocabulary };
        let weights = if self.tied { table } else { builder.linear_weights(&own, hidden, true, false).weights };
        let bias = is_bert.then(|| builder.input("cls.predictions.bias", &[self.vocabulary], BIAS_RANGE));
        if let Some(bias) = bias.filter(|_| !self.tied) {
            for name in ["cls.predictions.bias", "cls.predictions.decoder.bias"] {
                builder.dump_as(name.to_owned(), bias, &[self.vocabulary]);
            }
        }
        let epilogue = Epilogue { bias, activation: self.logit_cap.map(Activation::SoftCap), gated: false };
        let logits = builder.activation_in(Dtype::F32, "logits", x, self.vocabulary);
        builder.linear_into("head", x, Linear { weights, epilogue, transposed: true }, None, logits);
        builder.dump_as("logits".to_owned(), logits, &[self.batch, self.vocabulary]);
        logits
    }
}

impl Shape for Model {
    fn fields(&self) -> Vec<Field> {
        let first = [
            Field::unless("batch", self.batch, 1),
            Field::always(self.key(), self.tokens),
            Field::always("layers", self.layers),
        ];
        let last = [
            Some(Field::always("vocabulary", self.vocabulary)),
            Some(Field::unless("tied", self.tied, false)),
            self.positions.map(|rows| Field::always("positions", rows)),
            self.segments.map(|rows| Field::unless("segments", rows, 2)),
            self.logit_cap.map(|cap| Field::always("logit_cap", decimal(cap))),
        ];
        first
            .into_iter()
            .chain(self.decoder.fields())
            .chain(last.into_iter().flatten())
            .chain(self.formats.fields())
            .collect()
    }

    fn label(&self) -> String {
        let batch = if self.batch == 1 { String::new() } else { format!(" batch={}", self.batch) };
        format!(
            "{} ×{}{}{batch} {}={}",
            self.decoder.label(),
            self.layers,
            self.formats.label(),
            self.key(),
            self.tokens
        )
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.batch * self.tokens))
    }

    fn caveats(&self) -> Vec<String> {
        self.caveats.clone()
    }

    fn graph(&self, precision: Precision, _: f32) -> Result<Graph> {
        let mut builder = Builder::new(precision.input, &self.formats, true);
        let (names, at_once) = (self.decoder.family().names(), if self.generates { 1 } else { self.tokens });
        let mut numbers = |name: &str, shape: &[u64], from: u64, below: u64| {
            let fill = Fill::Indices { from: from as u32, below: below as u32 };
            builder.graph.tensors.add(Tensor::new(name, Dtype::F32, shape, Role::State(fill)))
        };
        let tokens = numbers("tokens", &[self.batch, at_once, 1], 0, self.vocabulary);
        // It starts at the last position, where a step that runs alone is checked and timed.
        let position = self.generates.then(|| numbers("position", &[1], self.tokens - 1, self.tokens));

        let (mut x, table) = self.embed(&mut builder, tokens, position);
        let name = format!("{}{}", names.root, names.norm);
        let norm = builder.norm_weights(&name, x.cols(), self.decoder.norm_kind(), self.decoder.norm_eps);
        let is_bert = self.decoder.family() == Family::Bert;
        if is_bert {
            x = builder.norm("embedding_norm", x, norm);
        }
        for number in 0..self.layers {
            builder.layer = Some(number);
            let layer = Layer::new(&mut builder, &self.decoder, names.root, number);
            let cache = layer.cache(&mut builder, self.batch, self.tokens, self.generates);
            x = layer.apply(&mut builder, x, cache.map(|cache| cache.at(position)));
        }
        builder.layer = None;
        builder.graph.dumped.retain(|dumped| !dumped.name.starts_with("cache."));

        let last = x.narrow(View::ROW, &(at_once - 1..at_once));
        let last = if is_bert { last } else { builder.norm("final_norm", last, norm) };
        let logits = self.head(&mut builder, last, table);
        let next = builder.activation_in(Dtype::F32, "next_token", logits, 1);
        builder.step("next_token", Step::Top(TopStep { x: logits, y: next }));
        let (count, position) = (self.tokens / at_once, position.map(|view| view.tensor));
        Ok(Graph { turns: Some(Turns { count, tokens: tokens.tensor, next: next.tensor, position }), ..builder.graph })
    }
}
