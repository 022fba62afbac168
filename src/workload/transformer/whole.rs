//! `model`: a whole model, from tokens to the next token. A row either reads a prompt or generates.

use std::sync::Arc;

use super::{
    Kind,
    builder::{Builder, flat},
    cache::{self, Span},
    kv_type_of, name_of,
};
use crate::{
    Result,
    fields::{Field, Fields, MAX_DIMENSION, SpecError},
    format::{Dtype, Precision},
    model::{Layer, Matrix, Mixer, Model},
    workload::{
        Fill, Given, Graph, Items, KvType, Role, Shape, Spec, Step, Stored, Tensor, TopStep, Turns, View,
        stored::{SOURCE, Sources},
    },
};

pub(super) const KIND: Kind = Kind {
    name: "model",
    keys: &["prompt", "generate", "context", "prompt_chunk", KvType::KEY, SOURCE],
    dtype: Dtype::F16,
    parse: Whole::parse,
};

/// What llama-bench times unless told otherwise.
const USUAL_PROMPT: u64 = 512;
const USUAL_GENERATED: u64 = 128;

/// A product gains no speed from more rows than this.
const MAX_CHUNK: u64 = 2048;

/// A prompt is read in chunks so small that the activations of one layer's plain steps fit in this.
const LAYER_BYTES: u64 = 384 << 20;

/// The logits of this many tokens take 256 MiB in the largest vocabularies.
const SCORED_CHUNK: u64 = 256;

/// Each chunk has steps of its own, so a graph of more would take minutes to plan.
const MAX_LAYER_PASSES: u64 = 1 << 14;

fn count(fields: &Fields, key: &str) -> Result<Option<u64>, SpecError> {
    fields.count(key, 0..=MAX_DIMENSION)
}

impl Spec {
    /// For a `model`, the spec of each row: reading the prompt, and generating. A count of 0 leaves its row out, and
    /// one that is not given is llama-bench's. Any other spec is its own one row.
    pub(crate) fn rows(&self) -> Result<Vec<Self>, SpecError> {
        let fields = self.fields();
        if !fields.text("op").is_some_and(|op| op.eq_ignore_ascii_case(KIND.name)) {
            return Ok(vec![self.clone()]);
        }
        let model = self.model()?;
        let longest = model.longest().unwrap_or(u64::MAX);
        let prompt = count(&fields, "prompt")?.unwrap_or(USUAL_PROMPT.min(longest));
        let usual = if model.layout.is_encoder { 0 } else { USUAL_GENERATED.min(longest) };
        let rows = [("prompt", prompt), ("generate", count(&fields, "generate")?.unwrap_or(usual))];
        let row =
            |(key, count)| (count > 0).then(|| self.clone().without("prompt").without("generate").with(key, count));
        let rows: Vec<_> = rows.into_iter().filter_map(row).collect();
        if rows.is_empty() {
            return Err(SpecError::new("prompt", "`prompt` and `generate` are both 0, which leaves nothing to run"));
        }
        Ok(rows)
    }
}

#[derive(Debug, Clone)]
pub struct Whole {
    /// As it runs at this length, and as it was given.
    model: Model,
    given: Model,
    batch: u64,
    /// The tokens of each sequence that are in the cache already.
    pub context: u64,
    /// The new tokens of each sequence.
    pub tokens: u64,
    /// Whether they come one at a time. Otherwise they are a prompt.
    generates: bool,
    /// The most tokens of a prompt to read at once, if the user has chosen.
    prompt_chunk: Option<u64>,
    kv_type: KvType,
    /// The hash of the weights, if those are not generated. An id has only that.
    source: Option<String>,
    stored: Option<Arc<Stored>>,
    /// The length of the windows in which the scored tokens are read.
    window: u64,
    /// Whether every token gets its logits, and not only the last.
    scores: bool,
}

impl Whole {
    fn parse(spec: &Spec, model: Model, dtype: Dtype) -> Result<Arc<dyn Shape>, SpecError> {
        let (fields, stored) = (&spec.fields(), spec.2.clone());
        let given = |key| Ok::<_, SpecError>(count(fields, key)?.filter(|&count| count > 0));
        let (key, tokens) = match (given("prompt")?, given("generate")?) {
            (Some(tokens), None) => ("prompt", tokens),
            (None, Some(tokens)) => ("generate", tokens),
            _ => {
                return Err(SpecError::new("prompt", "one row of a model has either `prompt` or `generate`; give one"));
            }
        };
        let (context, prompt_chunk) = (given("context")?.unwrap_or(0), fields.size("prompt_chunk")?);
        let (window, own_tokens) = (tokens, stored.as_ref().map_or(0, |it| it.prompt.len() as u64));
        stored.iter().try_for_each(|stored| stored.check(&model, context))?;
        // The last token of a prompt is the first that a generating row takes.
        let (context, tokens) = match (own_tokens, key) {
            (0, _) => (context, tokens),
            (_, "prompt") => (0, own_tokens),
            _ => (own_tokens - 1, tokens),
        };
        let (given, mut model) = (model.clone(), model.at_length(context + tokens));
        model.check()?;
        model.check_formats(Matrix::ALL)?;
        model.vocabulary.ok_or_else(|| SpecError::missing("vocabulary"))?;
        if model.depth.is_none() && !fields.has("layers") {
            return Err(SpecError::missing("layers"));
        }
        let needs_cache =
            [("generate", key == "generate"), ("context", context > 0), ("prompt_chunk", prompt_chunk.is_some())];
        if let Some((key, _)) = needs_cache.into_iter().find(|it| it.1 && model.layout.is_encoder) {
            return Err(SpecError::new(key, format!("this model is an encoder and has no cache; leave `{key}` out")));
        }
        if context + tokens > MAX_DIMENSION {
            return Err(SpecError::new(
                "context",
                format!("`context` and `{key}` pass the limit of {MAX_DIMENSION} tokens"),
            ));
        }
        model.positions =
            model.layout.places.map(|_| model.positions.unwrap_or(model.layout.first_place + context + tokens));
        if let Some(limit) = model.longest().filter(|&limit| context + tokens > limit) {
            let room = limit.saturating_sub(context);
            return Err(SpecError::new(
                key,
                format!("this model has {limit} positions, so `{key}` can be {room} at most"),
            ));
        }
        let batch = super::batch_of(fields, tokens)?;
        Ok(Arc::new(Self {
            kv_type: kv_type_of(fields, &model, dtype)?,
            model,
            given,
            batch,
            context,
            tokens,
            generates: key == "generate",
            prompt_chunk,
            source: stored.as_ref().map(|it| it.checkpoint.hash.clone()).or(fields.text(SOURCE)),
            stored,
            window,
            scores: false,
        }))
    }

    fn key(&self) -> &'static str {
        if self.generates { "generate" } else { "prompt" }
    }

    fn length(&self) -> u64 {
        self.context + self.tokens
    }

    /// The model's preset or its main figures, and the format of its weights if they are quantised.
    pub fn names(&self) -> [String; 2] {
        [name_of(&self.model, self.length()), self.model.format_label(Matrix::ALL).trim().to_owned()]
    }

    /// The work of reading one window of the scored tokens, if this row reads a prompt and there are any.
    pub(in crate::workload) fn for_perplexity(&self) -> Option<Self> {
        let scored = self.stored.as_ref().map(|it| it.scored.len() as u64).filter(|&it| it > 0 && !self.generates)?;
        let tokens = self.window.min(scored).min(self.longest());
        let model = Model { positions: self.model.positions, ..self.given.clone().at_length(tokens) };
        let prompt_chunk = Some(self.prompt_chunk.unwrap_or(SCORED_CHUNK));
        Some(Self { model, batch: 1, context: 0, tokens, prompt_chunk, scores: true, ..self.clone() })
    }

    /// The most tokens that a sequence can have, whatever the memory.
    pub fn longest(&self) -> u64 {
        self.given.longest().unwrap_or(MAX_DIMENSION)
    }

    /// The size of each tensor of the cache, for sequences of `length`.
    pub fn cache_sizes(&self, dtype: Dtype, length: u64) -> impl Iterator<Item = u64> {
        let layers = self.given.layers.iter().filter(|_| !self.given.layout.is_encoder);
        layers
            .flat_map(move |layer| cache::sizes(layer, dtype, self.kv_type.or(dtype), length))
            .map(|bytes| bytes.saturating_mul(self.batch))
    }

    /// The graph of one chunk or token that comes when every window is full. No other needs more memory to work in.
    pub fn late_pass(&self, precision: Precision) -> Result<Graph> {
        let windows = self.given.attentions().filter_map(|attention| attention.window);
        let (context, tokens) =
            (windows.filter(|_| !self.given.layout.is_encoder).max().unwrap_or(0), self.chunk(precision.input));
        let model = Model { positions: self.model.positions, ..self.given.clone().at_length(context + tokens) };
        let context = context.min(model.longest().map_or(context, |longest| longest - tokens));
        Self { model, context, tokens, source: None, stored: None, ..self.clone() }.graph(precision, 1.0)
    }

    /// Adds the steps after the last layer's `x`. Returns what a run ends in, and what the host reads back.
    fn end(&self, builder: &mut Builder, x: View, tokens: View) -> [View; 2] {
        let x = if self.model.layout.is_encoder { builder.hidden(x) } else { x };
        if !self.model.has_head {
            let first = builder.activation_in(Dtype::F32, "sentences", self.batch, x.cols());
            builder.copy("sentences", builder.token_of_each(x, 0), first);
            return [x, first];
        }
        let logits = builder.head(if self.scores { x } else { builder.token_of_each(x, x.rows() / self.batch - 1) });
        // When generating, the next token takes the place of the last one, where the next turn finds it.
        let next = if self.generates {
            flat(tokens)
        } else {
            builder.activation_in(Dtype::F32, "next_token", logits.rows(), 1)
        };
        if !self.scores {
            builder.name("logits", logits, &[self.batch, logits.cols()]);
        }
        builder.step(Turns::CHOOSING, Step::Top(TopStep { x: logits, y: next }));
        [logits, next]
    }

    /// How many tokens of each sequence go through the layers at once.
    fn chunk(&self, dtype: Dtype) -> u64 {
        let columns = |Layer { mixer, ffn, .. }: &Layer| {
            let of_mixer = match mixer {
                Mixer::Attention(attention) => 4 * attention.widths()[0] + 3 * attention.widths()[1],
                Mixer::DeltaNet(net) => 2 * net.channels() + 5 * net.widths()[1],
            };
            let (hidden, own) = (self.model.hidden, 3 * ffn.intermediate);
            let of_ffn = ffn.experts.map_or(own, |it| it.active * (own + 2 * hidden) + 3 * it.shared.unwrap_or(0));
            7 * hidden + of_mixer + of_ffn + 2 * self.model.layer_inputs.unwrap_or(0) * self.model.layers.len() as u64
        };
        let for_a_token = self.model.layers.iter().map(columns).max().unwrap_or(1) * dtype.bytes();
        let fitting = 1 << (LAYER_BYTES / for_a_token / self.batch).clamp(1, MAX_CHUNK).ilog2();
        match () {
            () if self.generates => 1,
            () if self.model.layout.is_encoder => self.tokens,
            () => self.prompt_chunk.unwrap_or(fitting).min(self.tokens),
        }
    }
}

impl Shape for Whole {
    fn fields(&self) -> Vec<Field> {
        let first = [
            Field::unless("batch", self.batch, 1),
            Field::always(self.key(), self.tokens),
            Field::unless("context", self.context, 0),
            Field::always("layers", self.model.layers.len()),
        ];
        let depth = self.model.depth.or_else(|| Some(self.model.as_preset(self.length())?.1));
        let depth = depth.map(|depth| Field { in_id: false, ..Field::always("depth", depth) });
        let source = self.source.clone().map(|hash| Field::always(SOURCE, hash));
        first.into_iter().chain(self.kv_type.field()).chain(self.model.fields()).chain(depth).chain(source).collect()
    }

    fn label(&self) -> String {
        let unless =
            |key: &str, value: u64, usual| if value == usual { String::new() } else { format!(" {key}={value}") };
        let (name, layers) = (name_of(&self.model, self.length()), self.model.layers.len());
        let (batch, context) =
            (unless("batch", self.batch, 1), unless("context", self.context, 0) + &self.kv_type.label());
        format!(
            "{name} ×{layers}{}{batch} {}={}{context}",
            self.model.format_label(Matrix::ALL),
            self.key(),
            self.tokens
        )
    }

    fn items(&self) -> Option<Items> {
        let tokens = self.batch * self.tokens;
        Some(if self.model.layout.is_encoder {
            Items::Sentences { count: self.batch, tokens }
        } else {
            Items::Tokens(tokens)
        })
    }

    fn whole(&self) -> Option<&Whole> {
        Some(self)
    }

    fn caveats(&self) -> Vec<String> {
        self.model.caveats()
    }

    fn graph(&self, precision: Precision, _: f32) -> Result<Graph> {
        let (model, chunk) = (&self.model, self.chunk(precision.input));
        let at_once = if self.generates { 1 } else { self.tokens };
        if at_once.div_ceil(chunk) * model.layers.len() as u64 > MAX_LAYER_PASSES {
            return Err(crate::Error::TooLarge(format!(
                "in chunks of {chunk} tokens, this prompt passes the limit of {MAX_LAYER_PASSES} layers run in all; \
                 try a smaller --prompt or --batch, with --context for the earlier tokens"
            )));
        }
        if self.source.is_some() && self.stored.is_none() {
            let why =
                "an id with `source` names stored weights; run `wgbench model FILE --load`, or leave `source` out";
            return Err(crate::Error::Input(why.to_owned()));
        }
        let mut builder = Builder::new(model, precision.input, self.batch, model.layout.root);
        let mut numbers = |name: &str, shape: &[u64], from: u64, below: u64| {
            let fill = Fill::Indices { from: from as u32, below: below as u32 };
            builder.graph.tensors.add(Tensor::new(name, Dtype::F32, shape, Role::State(fill)))
        };
        let vocabulary = model.vocabulary.unwrap_or(1);
        let tokens =
            numbers("tokens", &[self.batch, at_once, 1], model.layout.first_place.min(vocabulary - 1), vocabulary);
        // It starts at the last position, where a step that runs alone is checked and timed.
        let position = self.generates.then(|| numbers("position", &[1], self.length() - 1, self.length()));

        let (has_past, mut x, mut ends) = (self.generates || self.context > 0, tokens, None);
        for first in (0..at_once).step_by(chunk as usize) {
            let rows = first..at_once.min(first + chunk);
            let positions = self.context + rows.start..self.context + rows.end;
            let format = self.kv_type.or(precision.input);
            let span = Span { format, positions, position, length: self.length(), has_past, is_whole_model: true };
            let tokens = tokens.narrow(View::ROW, &rows);
            x = builder.embed(tokens, &span);
            let inputs = model.layer_inputs.map(|width| builder.layer_inputs(tokens, x, width));
            x = builder.layers(x, inputs, &span);
            ends = self.scores.then(|| self.end(&mut builder, x, tokens));
        }
        let [logits, next] = ends.unwrap_or_else(|| self.end(&mut builder, x, tokens));
        builder.consumed.extend(self.generates.then_some(next.tensor));
        let turns = Turns {
            count: self.tokens / at_once,
            tokens: tokens.tensor,
            next: next.tensor,
            logits: logits.tensor,
            position: position.map(|view| view.tensor),
            first_position: self.context,
            consumed: builder.consumed,
            prompt_chunk: (!self.generates).then_some(chunk),
        };
        let given = self.stored.clone().map(|stored| {
            Sources::new(&builder.graph, model, &stored.checkpoint).map(|sources| Arc::new(Given { sources, stored }))
        });
        Ok(Graph { turns: Some(turns), given: given.transpose()?, ..builder.graph })
    }
}
