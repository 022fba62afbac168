//! Hugging Face's `config.json`, as old and current `transformers` write it.
//!
//! As in `transformers`, a key that is absent takes its family's default, and one that is `null` is switched off.

mod ffn;
mod mixer;
mod object;
mod quantization;
mod rope;

use serde_json::{Map, Value};

use self::object::Config;
use super::{
    LFS_ADVICE, LFS_POINTER, Layer, MAX_HIDDEN, MAX_LAYERS, Model, Multipliers,
    family::{FAMILIES, Family},
};
use crate::{Error, Result};

/// The keys of a multimodal model's other parts, with what those are.
const OTHER_PARTS: [(&str, &str); 2] = [("vision_config", "vision tower"), ("audio_config", "audio tower")];

/// The ends of the names of the classes that have a head over the vocabulary.
const WITH_HEAD: [&str; 3] = ["ForMaskedLM", "ForPreTraining", "LMHeadModel"];

impl Model {
    /// Each file is a name for errors, and a text. Some quantisers write their figures to one `beside` the config.
    pub fn from_config((name, text): (&str, &str), beside: Option<(&str, &str)>) -> Result<Self> {
        let (top, other) = (keys_of((name, text))?, beside.map(keys_of).transpose()?);
        let outer = Config::new(name, text, &top);
        let beside = beside.zip(other.as_ref()).map(|((name, text), keys)| Config::new(name, text, keys));
        // A multimodal model keeps its language model's figures one level down.
        let config = outer.within("text_config").unwrap_or(outer);
        let mut reader = Reader {
            config,
            family: family_of(if config.get("model_type").is_some() { config } else { outer })?,
            not_modelled: Vec::new(),
        };
        let mut model = reader.model()?;
        for (key, part) in OTHER_PARTS.into_iter().filter(|(key, _)| outer.get(key).is_some()) {
            reader.not_modelled.push(format!("the {part} of `{key}` (only the language model runs)"));
        }
        let tied = config.flag("tie_word_embeddings")?.or(outer.flag("tie_word_embeddings")?);
        (model.tied, model.not_modelled) = (tied.unwrap_or(reader.family.tied), reader.not_modelled);
        quantization::read(&mut model, [config, outer], beside);
        Ok(model)
    }
}

fn keys_of((name, text): (&str, &str)) -> Result<Map<String, Value>> {
    if text.starts_with(LFS_POINTER) {
        return Err(Error::Input(format!("cannot read {name}: {LFS_ADVICE}")));
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::Input(format!("{name}:{}: not a model's config: {error}", error.line())))
}

fn family_of(config: Config) -> Result<&'static Family> {
    let given = config.word("model_type")?.ok_or_else(|| config.error("model_type", "is missing"))?;
    FAMILIES.iter().find(|family| family.model_types.contains(&given.trim_end_matches("_text"))).ok_or_else(|| {
        let known = FAMILIES.iter().map(|family| family.model_types[0]).collect::<Vec<_>>().join(", ");
        config.error("model_type", &format!("is `{given}`, which wgbench does not model; it knows {known}"))
    })
}

struct Reader<'a> {
    config: Config<'a>,
    family: &'static Family,
    not_modelled: Vec<String>,
}

impl Reader<'_> {
    fn model(&mut self) -> Result<Model> {
        let Self { config, family, .. } = *self;
        for &(key, usual) in family.assumes {
            self.not_modelled.extend(config.flag(key)?.filter(|&it| it != usual).map(|it| format!("`{key}` = {it}")));
        }
        let relative = config.word("position_embedding_type")?.filter(|&kind| kind != "absolute");
        self.not_modelled
            .extend(relative.map(|kind| format!("positions of type `{kind}` (absolute ones run in their place)")));

        let hidden = config.required(family.keys.hidden, family.hidden)?;
        let depth = config.size(family.keys.layers)?.unwrap_or(family.layers);
        if depth > MAX_LAYERS {
            return Err(config.error(family.keys.layers, &format!("is {depth}, past the limit of {MAX_LAYERS}")));
        }
        if config.get("mtp_num_hidden_layers").and_then(Value::as_u64) > Some(0) {
            self.not_modelled.push("the layers of `mtp_num_hidden_layers`, which predict further tokens".to_owned());
        }
        if config.get("use_bidirectional_attention").is_some_and(|kind| kind == "all") {
            self.not_modelled.push("`use_bidirectional_attention` (each token sees only earlier ones)".to_owned());
        }
        let (mixers, ffns) = (self.mixers(hidden, depth)?, self.ffns(hidden, depth)?);
        let layers = mixers.into_iter().zip(ffns).map(|(mixer, ffn)| Layer::new(mixer, ffn)).collect();
        let multiplier =
            |key| Ok::<_, Error>(config.real(key)?.filter(|_| family.has_multipliers).unwrap_or(1.0) as f32);
        let key = "hidden_size_per_layer_input";
        let layer_inputs = config.or_if_absent(key, config.count(key, MAX_HIDDEN / MAX_LAYERS)?, family.layer_inputs);
        Ok(Model {
            norm_eps: config.real(family.keys.norm_eps)?.map_or(family.norm_eps, |eps| eps as f32),
            depth: Some(depth),
            vocabulary: Some(config.size("vocab_size")?.unwrap_or(family.vocabulary)),
            has_head: self.has_head()?,
            positions: family.positions.and(config.size(family.keys.positions)?.or(family.positions)),
            segments: config.size("type_vocab_size")?.unwrap_or(2),
            logit_cap: config.real_or("final_logit_softcapping", family.logit_cap)?,
            multipliers: Multipliers {
                embedding: multiplier("embedding_multiplier")?,
                residual: multiplier("residual_multiplier")?,
                logits: multiplier("logits_scaling")?,
            },
            layer_inputs: family.layer_inputs.and(layer_inputs).filter(|&width| width > 0),
            not_modelled_past: self.scaled_queries()?,
            ..Model::new(family.layout, hidden, layers)
        })
    }

    /// An encoder has a head only if `architectures` names one.
    fn has_head(&mut self) -> Result<bool> {
        let classes = self.config.words("architectures")?;
        let has_head =
            !self.family.layout.is_encoder || classes.iter().any(|it| WITH_HEAD.iter().any(|end| it.ends_with(end)));
        let of_task = classes.iter().find(|class| class.contains("For") && !has_head);
        self.not_modelled.extend(of_task.map(|class| format!("the small head of `{class}` (only the encoder runs)")));
        Ok(has_head)
    }
}
