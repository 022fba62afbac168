//! `ffn`, `forward` and `model`: a [`Model`], or a slice of one, as plain steps. Nothing here knows a family.

mod attention;
mod builder;
mod cache;
mod delta_net;
mod ends;
mod experts;
mod ffn;
mod layer;
mod layer_inputs;
mod slices;
mod whole;

use std::sync::Arc;

pub use self::whole::Whole;
use super::{COMMON_KEYS, KvType, Shape, Spec, Workload, parse_precision};
use crate::{
    fields::{Fields, SpecError},
    format::Dtype,
    model::{self, Model},
};

/// An operation on a model, as a spec names it.
struct Kind {
    name: &'static str,
    /// Its own, beside those of the model's figures.
    keys: &'static [&'static str],
    /// The type of the activations, where neither the spec nor the model's file gives one.
    dtype: Dtype,
    parse: ParseShape,
}

type ParseShape = fn(&Spec, Model, Dtype) -> Result<Arc<dyn Shape>, SpecError>;

const KINDS: [Kind; 3] = [slices::FFN, slices::FORWARD, whole::KIND];

pub fn names() -> impl Iterator<Item = &'static str> {
    KINDS.into_iter().map(|kind| kind.name)
}

/// The workload of `spec`, if `op` is one of these.
pub fn parse(op: &str, spec: &Spec) -> Option<Result<Workload, SpecError>> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(op)).map(|kind| kind.workload(spec))
}

impl Kind {
    fn workload(&self, spec: &Spec) -> Result<Workload, SpecError> {
        let (fields, op) = (spec.fields(), self.name);
        for other in &KINDS {
            if let Some(key) = other.keys.iter().find(|key| fields.has(key) && !self.keys.contains(key)) {
                let own = self.keys.iter().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
                return Err(SpecError::new(key, format!("`{key}` is for `{}`; `{op}` has {own}", other.name)));
            }
        }
        fields.only(
            &[&COMMON_KEYS, &["model", "batch", super::ACTIVATIONS, super::NAME][..], self.keys, model::KEYS].concat(),
        )?;
        let model = spec.model()?;
        let precision = parse_precision(&fields, model.dtype.unwrap_or(self.dtype))?;
        precision.require_f32_acc(op)?;
        if precision.output != precision.input.stored() {
            return Err(SpecError::new("out_dtype", format!("{op} keeps one type throughout; leave `out_dtype` out")));
        }
        Workload::new(op, precision, (self.parse)(spec, model, precision.input)?, &fields)
    }
}

impl Spec {
    /// The preset or the file's model, with the figures that the fields give.
    fn model(&self) -> Result<Model, SpecError> {
        let fields = self.fields();
        let model = match (fields.text("model"), &self.1) {
            (Some(name), _) => Model::preset(&name)?.with_keys(&fields),
            (None, Some(model)) => Model::clone(model).with_keys(&fields),
            (None, None) => Model::from_keys(&fields),
        }?;
        let Some(stored) = &self.2 else { return Ok(model) };
        model.as_stored_in(&stored.checkpoint).map_err(|error| SpecError::new("model", error))
    }
}

/// The preset that `model` is on a context of `tokens`, or else its main figures.
fn name_of(model: &Model, tokens: u64) -> String {
    model.as_preset(tokens).map_or_else(|| model.layer_label(), |(name, _)| name.to_owned())
}

/// The number of sequences, each of which has `tokens`.
fn batch_of(fields: &Fields, tokens: u64) -> Result<u64, SpecError> {
    // This keeps the elements of any activation within 64 bits.
    const MAX_TOKENS: u64 = 1 << 26;
    match fields.size("batch")?.unwrap_or(1) {
        batch if batch * tokens <= MAX_TOKENS => Ok(batch),
        batch => {
            let why = format!("{batch} sequences of {tokens} tokens pass the limit of {MAX_TOKENS} tokens in all");
            Err(SpecError::new("batch", why))
        }
    }
}

/// How the cache of `model` is stored.
fn kv_type_of(fields: &Fields, model: &Model, dtype: Dtype) -> Result<KvType, SpecError> {
    if model.layout.is_encoder && fields.has(KvType::KEY) {
        return Err(SpecError::new(KvType::KEY, "this model is an encoder and has no cache; leave `kv_type` out"));
    }
    KvType::parse(fields, dtype, model.attentions().map(|attention| attention.head_dim))
}
