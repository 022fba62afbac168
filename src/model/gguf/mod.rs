//! A model's figures from the header of a GGUF file.

pub(super) mod header;
mod layer;
pub(super) mod names;
mod types;

use serde_json::Value;

use self::header::Header;
use super::{
    MAX_HIDDEN, MAX_LAYERS, Model, Multipliers,
    family::{FAMILIES, Family},
};
use crate::{Error, Result, fields::MAX_DIMENSION};

impl Model {
    /// Reads the header of each of `parts`, and no further. Errors call the file `name`.
    pub fn from_gguf(name: &str, parts: impl IntoIterator<Item = impl std::io::Read>) -> Result<Self> {
        let mut parts = parts.into_iter().map(header::read);
        let read = parts.next().unwrap_or_else(|| Err("no part of it was given".to_owned())).and_then(|mut header| {
            parts.try_for_each(|part| header.join(part?))?;
            let mut model = Reader::new(&header)?.model()?;
            types::read(&mut model, &header, name);
            Ok(model)
        });
        read.map_err(|why| Error::Input(format!("cannot read {name}: {why}")))
    }
}

/// Its errors say what is wrong with the file.
#[derive(Clone, Copy)]
struct Reader<'a> {
    header: &'a Header,
    architecture: &'a str,
    family: &'static Family,
    /// The layer whose figure a list gives.
    layer: usize,
}

impl<'a> Reader<'a> {
    fn new(header: &'a Header) -> Result<Self, String> {
        let architecture = header.keys.get("general.architecture").and_then(Value::as_str);
        let architecture =
            architecture.ok_or("it names no `general.architecture`; of a split model, give the first part")?;
        let experts = header.keys.get(&format!("{architecture}.expert_count")).and_then(Value::as_u64);
        let named = FAMILIES.iter().filter(|family| family.architecture == Some(architecture));
        let family = named.min_by_key(|family| family.experts.is_some() != (experts > Some(1))).ok_or_else(|| {
            let mut known: Vec<_> = FAMILIES.iter().filter_map(|family| family.architecture).collect();
            known.dedup();
            format!("its architecture is `{architecture}`, which wgbench does not model; it knows {}", known.join(", "))
        })?;
        Ok(Self { header, architecture, family, layer: 0 })
    }

    /// The value of the `key` that follows the architecture's name. llama.cpp writes 0 or `none` for what is not there.
    fn get(&self, key: &str) -> Option<&'a Value> {
        let value = self.header.keys.get(&format!("{}.{key}", self.architecture));
        let value = value.and_then(|all| all.as_array().map_or(Some(all), |list| list.get(self.layer)));
        value.filter(|&value| value.as_f64() != Some(0.0) && value != "none")
    }

    fn error(&self, key: &str, what: &str) -> String {
        format!("`{}.{key}` {what}", self.architecture)
    }

    fn size_up_to(&self, key: &str, limit: u64) -> Result<Option<u64>, String> {
        let refuse =
            |value| self.error(key, &format!("must be a whole number up to the limit of {limit}, not {value}"));
        self.get(key).map(|value| value.as_u64().filter(|&size| size <= limit).ok_or_else(|| refuse(value))).transpose()
    }

    fn size(&self, key: &str) -> Result<Option<u64>, String> {
        self.size_up_to(key, MAX_DIMENSION)
    }

    fn required(&self, key: &str) -> Result<u64, String> {
        self.size(key)?.ok_or_else(|| self.error(key, "is missing"))
    }

    fn real(&self, key: &str) -> Option<f32> {
        self.get(key)?.as_f64().map(|real| real as f32)
    }

    /// Refuses a list of the layers' figures that is too short.
    fn check_lists(&self, depth: u64) -> Result<(), String> {
        let mut lists = layer::LISTS
            .iter()
            .filter_map(|key| Some((key, self.header.keys.get(&format!("{}.{key}", self.architecture))?.as_array()?)));
        match lists.find(|(_, list)| (list.len() as u64) < depth) {
            Some((key, list)) => {
                Err(self.error(key, &format!("lists {} layers, and the model has {depth}", list.len())))
            }
            None => Ok(()),
        }
    }

    fn model(&self) -> Result<Model, String> {
        let (family, hidden) = (self.family, self.required("embedding_length")?);
        let blocks = self.size_up_to("block_count", MAX_LAYERS)?.unwrap_or(family.layers);
        let predicting = self.size_up_to("nextn_predict_layers", blocks - 1)?;
        let depth = blocks - predicting.unwrap_or(0);
        self.check_lists(depth)?;
        let layers =
            (0..depth as usize).map(|layer| Self { layer, ..*self }.layer(hidden, depth)).collect::<Result<_, _>>()?;
        let rows = self.header.tensor("token_embd.weight").and_then(|table| table.shape.get(1).copied());
        let listed = self.header.keys.get("tokenizer.ggml.tokens").and_then(Value::as_u64);
        let vocabulary = rows.or(listed).or(self.size("vocab_size")?).unwrap_or(family.vocabulary);
        if !(1..=MAX_DIMENSION).contains(&vocabulary) {
            return Err(format!("its vocabulary has {vocabulary} tokens, and the limit is {MAX_DIMENSION}"));
        }
        let eps = self.real("attention.layer_norm_rms_epsilon").or(self.real("attention.layer_norm_epsilon"));
        let multiplier = |key| self.real(key).filter(|_| family.has_multipliers).unwrap_or(1.0);
        let trained = self
            .size("rope.scaling.original_context_length")?
            .filter(|_| self.get("attention.temperature_scale").is_some());
        let notes = [
            predicting.map(|_| "the layers of `nextn_predict_layers`, which predict further tokens"),
            self.header
                .tensor("cls.weight")
                .or(self.header.tensor("cls.output.weight"))
                .map(|_| "its small head for classes (only the encoder runs)"),
        ];
        Ok(Model {
            has_head: !family.layout.is_encoder,
            segments: self
                .header
                .tensor("token_types.weight")
                .map_or(2, |it| it.shape.get(1).map_or(1, |&rows| rows.clamp(1, MAX_DIMENSION))),
            multipliers: Multipliers {
                embedding: multiplier("embedding_scale"),
                residual: multiplier("residual_scale"),
                logits: multiplier("logit_scale"),
            },
            layer_inputs: family
                .layer_inputs
                .and(self.size_up_to("embedding_length_per_layer_input", MAX_HIDDEN / MAX_LAYERS)?),
            not_modelled: notes.into_iter().flatten().map(str::to_owned).collect(),
            not_modelled_past: trained
                .map(|length| (length, format!("the scaling of queries by `temperature_scale`, past {length} tokens"))),
            norm_eps: eps.unwrap_or(family.norm_eps),
            depth: Some(depth),
            vocabulary: Some(vocabulary),
            tied: self.header.tensor("output.weight").is_none() && (self.header.missing_parts() == 0 || family.tied),
            positions: family.positions.and(self.size("context_length")?.or(family.positions)),
            logit_cap: self.real("final_logit_softcapping").or(family.logit_cap),
            ..Model::new(family.layout, hidden, layers)
        })
    }
}
