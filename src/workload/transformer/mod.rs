//! `ffn`, `forward` and `model`: lists of steps over the kernels that are benchmarked alone.

mod builder;
mod config;
mod family;
mod ffn;
mod formats;
mod gguf;
mod layers;
mod linear;
mod model;
mod rotary;
mod whole;

use std::sync::Arc;

use self::{
    builder::Builder,
    ffn::FfnWeights,
    formats::{Formats, Matrix},
    layers::Layer,
    model::{Decoder, Mlp},
};
pub use self::{model::preset_names, whole::with_stored_types};
use super::{Graph, Items, Kind, Shape, Spec};
use crate::{
    Error, Result,
    fields::{Field, Fields, SpecError},
    format::Precision,
};

/// All three take all of these, so that any model's figures suit each. `docs/models.md` explains them.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "model", "batch", "seq", "kv_seq", "prompt", "generate", "layers", "weights", "group_size", "mix",
    "hidden", "intermediate", "heads", "kv_heads", "head_dim", "activation", "family", "norm_eps",
    "qkv_bias", "out_bias", "mlp_bias", "qk_norm", "query_scalar", "soft_cap", "sliding_window", "full_layers",
    "rope_theta", "local_rope_theta", "rope_scaling", "rotary_dim", "experts", "active_experts", "softmax_all",
    "depth", "vocabulary", "tied", "positions", "segments", "logit_cap", "not_modelled",
    "stored_dtype", "stored_weights", "stored_group_size", "stored_mix", "stored_note",
];

pub(super) const FFN: Kind = Kind { name: "ffn", keys: KEYS, parse: Ffn::parse };
pub(super) const FORWARD: Kind = Kind { name: "forward", keys: KEYS, parse: Forward::parse };

pub(super) const MODEL: Kind = Kind { name: "model", keys: KEYS, parse: whole::Model::parse };

/// Several times the deepest real model.
const MAX_LAYERS: u64 = 512;

/// A gated FFN squares its inputs. Past this they would overflow f16.
const MAX_INPUT_RANGE: f32 = 16.0;

fn check_types(precision: Precision, op: &str) -> Result<(), SpecError> {
    precision.require_f32_acc(op)?;
    if precision.output != precision.input.stored() {
        return Err(SpecError::new("out_dtype", format!("{op} keeps one type throughout; leave `out_dtype` out")));
    }
    Ok(())
}

fn check_ffn_blocks(formats: &Formats, mlp: &Mlp, layers: u64) -> Result<(), SpecError> {
    formats.check(&[Matrix::Gate, Matrix::Up], layers, "hidden", mlp.hidden)?;
    formats.check(&[Matrix::Down], layers, "intermediate", mlp.intermediate)
}

/// Refuses a layer that has a matrix whose rows are not whole blocks.
fn check_blocks(formats: &Formats, decoder: &Decoder, layers: u64) -> Result<(), SpecError> {
    check_ffn_blocks(formats, &decoder.mlp, layers)?;
    formats.check(&[Matrix::Q, Matrix::K, Matrix::V], layers, "hidden", decoder.mlp.hidden)?;
    formats.check(&[Matrix::Out], layers, "heads × head_dim", decoder.heads * decoder.head_dim)
}

/// What `forward` leaves out of a Llama or a GPT-2, so that their configs keep the ids that they were released with.
const LEFT_TO_MODEL: [&str; 4] = ["rope_scaling", "rotary_dim", "sliding_window", "full_layers"];

fn as_first_released(spec: &Spec) -> Spec {
    let is_plain = Mlp::parse(&spec.fields()).is_ok_and(|mlp| mlp.is_plain());
    LEFT_TO_MODEL.into_iter().filter(|_| is_plain).fold(spec.clone(), Spec::without)
}

/// What the model does and an `ffn` or a `forward` of the spec `kept` does not, when a query has `kv_seq` keys.
fn caveats(fields: &Fields, kept: &Spec, kv_seq: u64) -> Result<Vec<String>, SpecError> {
    let is_left_out = |key: &str| kv_seq > 0 && !kept.0.contains_key(key);
    let scaling = fields.text("rope_scaling").filter(|_| is_left_out("rope_scaling"));
    let window = fields.size("sliding_window")?.filter(|&window| window < kv_seq && is_left_out("sliding_window"));
    let quantised = fields.text("stored_weights").filter(|_| fields.text("weights").is_none());
    let left_out = [
        scaling.map(|it| {
            format!("scaled RoPE of type `{}` (plain RoPE runs in its place)", it.split(':').next().unwrap_or_default())
        }),
        fields
            .text("rotary_dim")
            .filter(|_| is_left_out("rotary_dim"))
            .map(|_| "partial RoPE (whole heads are turned)".to_owned()),
        window.map(|window| format!("a sliding window of {window} (attention here sees all {kv_seq} keys)")),
        quantised
            .map(|it| format!("its `quantization_config` (the weights here are dense unless --weights {it} is given)")),
    ];
    let left_out = left_out.into_iter().flatten().map(|what| what + "; `wgbench model` follows it");
    Ok(fields.text("not_modelled").into_iter().chain(left_out).collect())
}

#[derive(Debug, Clone, Copy)]
struct Tokens {
    batch: u64,
    seq: u64,
}

impl Tokens {
    fn parse(fields: &Fields, precision: Precision, op: &str) -> Result<Self, SpecError> {
        check_types(precision, op)?;
        if let Some(key) = ["prompt", "generate"].into_iter().find(|key| fields.text(key).is_some()) {
            return Err(SpecError::new(key, format!("`{key}` is for `model`; {op} has `seq`")));
        }
        Ok(Self { batch: fields.size("batch")?.unwrap_or(1), seq: fields.required_size("seq")? })
    }

    fn fields(self) -> Vec<Field> {
        vec![Field::unless("batch", self.batch, 1), Field::always("seq", self.seq)]
    }

    fn label(self) -> String {
        if self.batch == 1 { format!("seq={}", self.seq) } else { format!("batch={} seq={}", self.batch, self.seq) }
    }

    fn builder(self, precision: Precision, range: f32, formats: &Formats, fused: bool) -> Result<Builder> {
        if range > MAX_INPUT_RANGE {
            return Err(Error::Input(format!(
                "a transformer's values overflow at --input-range {range}; the limit is {MAX_INPUT_RANGE}"
            )));
        }
        Ok(Builder::new(precision.input, formats, fused))
    }
}

#[derive(Debug)]
struct Ffn {
    tokens: Tokens,
    mlp: Mlp,
    formats: Formats,
    caveats: Vec<String>,
}

impl Ffn {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        if let Some(key) = ["kv_seq", "layers"].into_iter().find(|key| fields.text(key).is_some()) {
            return Err(SpecError::new(
                key,
                format!("`{key}` is for `forward`; an ffn is one layer's, and has no keys"),
            ));
        }
        let spec = model::with_preset(fields)?;
        let fields = spec.fields();
        let tokens = Tokens::parse(&fields, precision, FFN.name)?;
        let (mlp, formats) = (Mlp::parse(&fields)?, Formats::parse(&fields)?);
        check_ffn_blocks(&formats, &mlp, 1)?;
        // The id does not name the family, so the weights have the names of the first that has this kind of FFN.
        let mlp = Mlp { family: if mlp.gated { family::Family::Llama } else { family::Family::Gpt2 }, ..mlp };
        Ok(Arc::new(Self { tokens, mlp, formats, caveats: caveats(&fields, &spec, 0)? }))
    }

    fn build(&self, precision: Precision, range: f32, fused: bool) -> Result<Graph> {
        let mut builder = self.tokens.builder(precision, range, &self.formats, fused)?;
        let x = builder.input("x", &[self.tokens.batch, self.tokens.seq, self.mlp.hidden], range);
        let weights = FfnWeights::new(&mut builder, &self.mlp, &format!("{}.0", self.mlp.family.names().layers));
        let y = weights.apply(&mut builder, x, None);
        Ok(builder.finish(y))
    }
}

impl Shape for Ffn {
    fn fields(&self) -> Vec<Field> {
        self.tokens.fields().into_iter().chain(self.mlp.fields()).chain(self.formats.fields()).collect()
    }

    fn label(&self) -> String {
        format!("{}{} {}", self.mlp.label(), self.formats.label(), self.tokens.label())
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.tokens.batch * self.tokens.seq))
    }

    fn caveats(&self) -> Vec<String> {
        self.caveats.clone()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        self.build(precision, range, !self.mlp.is_plain())
    }

    fn fused_graph(&self, precision: Precision, range: f32) -> Result<Option<Graph>> {
        self.mlp.is_plain().then(|| self.build(precision, range, true)).transpose()
    }
}

#[derive(Debug)]
struct Forward {
    tokens: Tokens,
    /// Keys that the last query sees. Those before the `seq` new ones come from the cache.
    kv_seq: u64,
    layers: u64,
    decoder: Decoder,
    formats: Formats,
    caveats: Vec<String>,
}

impl Forward {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        let spec = model::with_preset(fields)?;
        let fields = spec.fields();
        let tokens = Tokens::parse(&fields, precision, FORWARD.name)?;
        let kv_seq = fields.size("kv_seq")?.unwrap_or(tokens.seq);
        if kv_seq < tokens.seq {
            return Err(SpecError::new(
                "kv_seq",
                format!("`kv_seq` counts the new tokens too, so give {} or more", tokens.seq),
            ));
        }
        let layers = fields.size_up_to("layers", MAX_LAYERS)?.unwrap_or(1);
        let kept = as_first_released(&spec);
        let (decoder, formats) = (Decoder::parse(&kept.fields(), kv_seq)?, Formats::parse(&fields)?);
        if decoder.family() == family::Family::Bert && kv_seq > tokens.seq {
            return Err(SpecError::new("kv_seq", "BERT is an encoder and has no cache; leave `kv_seq` out"));
        }
        check_blocks(&formats, &decoder, layers)?;
        Ok(Arc::new(Self { tokens, kv_seq, layers, decoder, formats, caveats: caveats(&fields, &kept, kv_seq)? }))
    }

    fn build(&self, precision: Precision, range: f32, fused: bool) -> Result<Graph> {
        let mut builder = self.tokens.builder(precision, range, &self.formats, fused)?;
        let mut x = builder.input("x", &[self.tokens.batch, self.tokens.seq, self.decoder.mlp.hidden], range);
        for number in 0..self.layers {
            builder.layer = Some(number);
            let layer = Layer::new(&mut builder, &self.decoder, "", number);
            let cache = layer.cache(&mut builder, self.tokens.batch, self.kv_seq, self.kv_seq > self.tokens.seq);
            x = layer.apply(&mut builder, x, cache);
        }
        Ok(builder.finish(x))
    }
}

impl Shape for Forward {
    fn fields(&self) -> Vec<Field> {
        let own = [Field::unless("kv_seq", self.kv_seq, self.tokens.seq), Field::unless("layers", self.layers, 1)];
        self.tokens.fields().into_iter().chain(own).chain(self.decoder.fields()).chain(self.formats.fields()).collect()
    }

    fn label(&self) -> String {
        let cache = if self.kv_seq == self.tokens.seq { String::new() } else { format!(" kv={}", self.kv_seq) };
        format!("{} ×{}{} {}{cache}", self.decoder.label(), self.layers, self.formats.label(), self.tokens.label())
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.tokens.batch * self.tokens.seq))
    }

    fn caveats(&self) -> Vec<String> {
        self.caveats.clone()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        self.build(precision, range, !self.decoder.is_plain())
    }

    fn fused_graph(&self, precision: Precision, range: f32) -> Result<Option<Graph>> {
        self.decoder.is_plain().then(|| self.build(precision, range, true)).transpose()
    }
}

/// A prefill of `seq` tokens that writes `prefill`, then the last of them again as a decode step
/// over the same weights and cache, which writes `y`.
#[cfg(test)]
pub fn prefill_then_decode(spec: &super::Spec, seq: u64) -> Graph {
    let decoder = Decoder::parse(&spec.fields(), seq).unwrap();
    let mut builder = Builder::new(super::Dtype::F32, &Formats::default(), false);
    let x = builder.input("x", &[2, seq, decoder.mlp.hidden], 1.0);
    let weights = Layer::new(&mut builder, &decoder, "", 0);
    let cache = weights.cache(&mut builder, 2, seq, false);
    let prefill = weights.apply(&mut builder, x, cache);
    builder.graph.tensors[prefill.tensor].name = "prefill".to_owned();
    let y = weights.apply(&mut builder, x.narrow(super::View::ROW, &(seq - 1..seq)), cache);
    builder.finish(y)
}
