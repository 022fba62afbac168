//! `ffn` and `forward`: lists of steps over the kernels that are benchmarked alone.

mod builder;
mod config;
mod layers;
mod model;

use std::sync::Arc;

pub use self::model::preset_names;
use self::{
    builder::Builder,
    layers::Weights,
    model::{Decoder, Mlp},
};
use super::{Field, Fields, Graph, Items, Kind, Precision, Shape, SpecError};
use crate::{Error, Result};

/// Both take all of these, so that any model's figures suit either.
const KEYS: &[&str] = &[
    "model",
    "batch",
    "seq",
    "kv_seq",
    "layers",
    "hidden",
    "intermediate",
    "heads",
    "kv_heads",
    "head_dim",
    "activation",
    "family",
    "qkv_bias",
    "out_bias",
    "mlp_bias",
    "qk_norm",
    "rope_theta",
    "norm_eps",
    "sliding_window",
    "not_modelled",
];

pub(super) const FFN: Kind = Kind { name: "ffn", keys: KEYS, parse: Ffn::parse };
pub(super) const FORWARD: Kind = Kind { name: "forward", keys: KEYS, parse: Forward::parse };

/// Several times the deepest real model.
const MAX_LAYERS: u64 = 512;

/// A gated FFN squares its inputs. Past this they would overflow f16.
const MAX_INPUT_RANGE: f32 = 16.0;

#[derive(Debug, Clone, Copy)]
struct Tokens {
    batch: u64,
    seq: u64,
}

impl Tokens {
    fn parse(fields: &Fields, precision: Precision, op: &str) -> Result<Self, SpecError> {
        precision.require_f32_acc(op)?;
        if precision.output != precision.input.stored() {
            return Err(SpecError::new("out_dtype", format!("{op} keeps one type throughout; leave `out_dtype` out")));
        }
        Ok(Self { batch: fields.size("batch")?.unwrap_or(1), seq: fields.required_size("seq")? })
    }

    fn fields(self) -> Vec<Field> {
        vec![Field::unless("batch", self.batch, 1), Field::always("seq", self.seq)]
    }

    fn label(self) -> String {
        if self.batch == 1 { format!("seq={}", self.seq) } else { format!("batch={} seq={}", self.batch, self.seq) }
    }

    fn builder(self, precision: Precision, range: f32) -> Result<Builder> {
        if range > MAX_INPUT_RANGE {
            return Err(Error::Input(format!(
                "a transformer's values overflow at --input-range {range}; the limit is {MAX_INPUT_RANGE}"
            )));
        }
        Ok(Builder::new(precision.input))
    }
}

#[derive(Debug)]
struct Ffn {
    tokens: Tokens,
    mlp: Mlp,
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
        let fields = Fields(&spec);
        let tokens = Tokens::parse(&fields, precision, FFN.name)?;
        Ok(Arc::new(Self { tokens, mlp: Mlp::parse(&fields)?, caveats: model::caveats(&fields, 0)? }))
    }
}

impl Shape for Ffn {
    fn fields(&self) -> Vec<Field> {
        self.tokens.fields().into_iter().chain(self.mlp.fields()).collect()
    }

    fn label(&self) -> String {
        format!("{} {}", self.mlp.label(), self.tokens.label())
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.tokens.batch * self.tokens.seq))
    }

    fn caveats(&self) -> Vec<String> {
        self.caveats.clone()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        let mut builder = self.tokens.builder(precision, range)?;
        let x = builder.input("x", &[self.tokens.batch, self.tokens.seq, self.mlp.hidden], range);
        let weights = layers::MlpWeights::new(&mut builder, &self.mlp, if self.mlp.gated { "layers.0" } else { "h.0" });
        let y = weights.apply(&mut builder, x, None);
        Ok(builder.finish(y))
    }
}

#[derive(Debug)]
struct Forward {
    tokens: Tokens,
    /// Keys that the last query sees. Those before the `seq` new ones come from the cache.
    kv_seq: u64,
    layers: u64,
    decoder: Decoder,
    caveats: Vec<String>,
}

impl Forward {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        let spec = model::with_preset(fields)?;
        let fields = Fields(&spec);
        let tokens = Tokens::parse(&fields, precision, FORWARD.name)?;
        let kv_seq = fields.size("kv_seq")?.unwrap_or(tokens.seq);
        if kv_seq < tokens.seq {
            return Err(SpecError::new(
                "kv_seq",
                format!("`kv_seq` counts the new tokens too, so give {} or more", tokens.seq),
            ));
        }
        let layers = fields.size_up_to("layers", MAX_LAYERS)?.unwrap_or(1);
        Ok(Arc::new(Self {
            tokens,
            kv_seq,
            layers,
            decoder: Decoder::parse(&fields)?,
            caveats: model::caveats(&fields, kv_seq)?,
        }))
    }
}

impl Shape for Forward {
    fn fields(&self) -> Vec<Field> {
        let own = [Field::unless("kv_seq", self.kv_seq, self.tokens.seq), Field::unless("layers", self.layers, 1)];
        self.tokens.fields().into_iter().chain(own).chain(self.decoder.fields()).collect()
    }

    fn label(&self) -> String {
        let cache = if self.kv_seq == self.tokens.seq { String::new() } else { format!(" kv={}", self.kv_seq) };
        format!("{} ×{} {}{cache}", self.decoder.label(), self.layers, self.tokens.label())
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.tokens.batch * self.tokens.seq))
    }

    fn caveats(&self) -> Vec<String> {
        self.caveats.clone()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        let mut builder = self.tokens.builder(precision, range)?;
        let mut x = builder.input("x", &[self.tokens.batch, self.tokens.seq, self.decoder.mlp.hidden], range);
        for layer in 0..self.layers {
            builder.layer = Some(layer);
            let weights = Weights::new(&mut builder, &self.decoder, layer);
            let cache = weights.cache(&mut builder, self.tokens.batch, self.kv_seq, self.kv_seq > self.tokens.seq);
            x = weights.apply(&mut builder, x, cache);
        }
        Ok(builder.finish(x))
    }
}

/// A prefill of `seq` tokens that writes `prefill`, then the last of them again as a decode step
/// over the same weights and cache, which writes `y`.
#[cfg(test)]
pub fn prefill_then_decode(spec: &super::Spec, seq: u64) -> Graph {
    let decoder = Decoder::parse(&Fields(spec)).unwrap();
    let mut builder = Builder::new(super::Dtype::F32);
    let x = builder.input("x", &[2, seq, decoder.mlp.hidden], 1.0);
    let weights = Weights::new(&mut builder, &decoder, 0);
    let cache = weights.cache(&mut builder, 2, seq, false);
    let prefill = weights.apply(&mut builder, x, cache);
    builder.graph.tensors[prefill.tensor].name = "prefill".to_owned();
    let y = weights.apply(&mut builder, x.narrow(super::View::ROW, &(seq - 1..seq)), cache);
    builder.finish(y)
}
