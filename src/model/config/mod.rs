//! Hugging Face's `config.json`, as old and current `transformers` write it.
//!
//! As in `transformers`, a key that is absent takes its family's default, and one that is `null` is switched off.

mod object;
mod quantization;
mod rope;

use serde_json::{Map, Value};

use self::object::Config;
use super::{
    Activation, Attention, Experts, Ffn, Formats, LFS_ADVICE, LFS_POINTER, Layer, MAX_LAYERS, Model,
    family::{FAMILIES, Family, Sliding},
};
use crate::{Error, Result};

const EXPERT_KEYS: [&str; 3] = ["num_local_experts", "num_experts", "n_routed_experts"];

/// What configs call the activations.
const ACTIVATIONS: [(&str, Activation); 6] = [
    ("silu", Activation::Silu),
    ("swish", Activation::Silu),
    ("gelu", Activation::GeluErf),
    ("gelu_new", Activation::GeluTanh),
    ("gelu_pytorch_tanh", Activation::GeluTanh),
    ("gelu_fast", Activation::GeluTanh),
];

impl Model {
    /// Each file is a name for errors, and a text. Some quantisers write their figures to one `beside` the config.
    pub fn from_config((name, text): (&str, &str), beside: Option<(&str, &str)>) -> Result<Self> {
        let (top, other) = (keys_of((name, text))?, beside.map(keys_of).transpose()?);
        let outer = Config::new(name, text, &top);
        let beside = beside.zip(other.as_ref()).map(|((name, text), keys)| Config::new(name, text, keys));
        // A multimodal model keeps its language model's figures one level down.
        let config = outer.within("text_config").unwrap_or(outer);
        let mut reader = Reader { config, family: family_of(config)?, not_modelled: Vec::new() };
        let mut model = reader.model()?;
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
        let (ffn, full) = (self.ffn(hidden)?, self.attention(hidden)?);
        let window = config.size_or("sliding_window", family.window)?.filter(|_| !family.layout.is_encoder);
        let rope = self.local_rope()?.or(full.rope.clone());
        let local = Attention { is_local: true, window, rope, ..full.clone() };
        let layer = |is_local| {
            let attention = if is_local { local.clone() } else { full.clone() };
            Layer { attention, ffn: ffn.clone(), formats: Formats::new() }
        };
        Ok(Model {
            norm_eps: config.real(family.keys.norm_eps)?.map_or(family.norm_eps, |eps| eps as f32),
            depth: Some(depth),
            vocabulary: Some(config.size("vocab_size")?.unwrap_or(family.vocabulary)),
            positions: family.positions.and(config.size(family.keys.positions)?.or(family.positions)),
            segments: config.size("type_vocab_size")?.unwrap_or(2),
            logit_cap: config.real_or("final_logit_softcapping", family.logit_cap)?,
            ..Model::new(family.layout, hidden, self.sliding_layers(depth)?.into_iter().map(layer).collect())
        })
    }

    /// That of a layer which sees every key.
    fn attention(&mut self, hidden: u64) -> Result<Attention> {
        let Self { config, family, .. } = *self;
        let heads = config.required(family.keys.heads, family.heads)?;
        let even_share = if hidden.is_multiple_of(heads) { hidden / heads } else { 0 };
        let head_dim = config.size_or("head_dim", family.head_dim)?.unwrap_or(even_share);
        let bias =
            family.layout.has_biases || (family.heeds_attention_bias && config.flag("attention_bias")? == Some(true));
        Ok(Attention {
            heads,
            kv_heads: config.size_or("num_key_value_heads", family.kv_heads)?.unwrap_or(heads),
            head_dim,
            qkv_bias: bias || family.qkv_bias,
            out_bias: bias,
            qk_norm: family.qk_norm,
            rope: family.layout.places.is_none().then(|| self.rope(head_dim)).transpose()?,
            is_local: false,
            window: None,
            query_scalar: config.real_or("query_pre_attn_scalar", family.query_scalar)?,
            soft_cap: family.soft_cap.and(config.real_or("attn_logit_softcapping", family.soft_cap)?),
        })
    }

    /// For each layer, whether it is of the sliding kind.
    fn sliding_layers(&self, depth: u64) -> Result<Vec<bool>> {
        let Self { config, family, .. } = *self;
        let listed = config.typed("layer_types", "a list", Value::as_array)?;
        let sliding = match family.sliding {
            Sliding::OnRequestFrom(_) if config.flag("use_sliding_window")? != Some(true) => {
                return Ok(vec![false; depth as usize]);
            }
            Sliding::OnRequestFrom(first) => Sliding::OnRequestFrom(
                config.typed("max_window_layers", "a whole number", Value::as_u64)?.unwrap_or(first),
            ),
            Sliding::FullEvery(period) => Sliding::FullEvery(config.size("sliding_window_pattern")?.unwrap_or(period)),
            Sliding::All => Sliding::All,
        };
        let is_local = |layer: u64| match listed.and_then(|types| types.get(layer as usize)) {
            Some(kind) => kind != "full_attention",
            None => sliding.includes(layer),
        };
        Ok((0..depth).map(is_local).collect())
    }

    fn ffn(&mut self, hidden: u64) -> Result<Ffn> {
        let Self { config, family, .. } = *self;
        let intermediate = match family.intermediate {
            Some(usual) => config.required(family.keys.intermediate, usual)?,
            None => config.size(family.keys.intermediate)?.unwrap_or(4 * hidden),
        };
        let (name, usual) = (config.word(family.keys.activation)?, family.activations[0]);
        let asked = ACTIVATIONS.into_iter().find(|it| Some(it.0) == name && family.activations.contains(&it.1));
        let other = name.filter(|_| asked.is_none());
        self.not_modelled.extend(other.map(|other| format!("the activation `{other}` ({usual} runs in its place)")));
        let bias = !family.gated || config.flag("mlp_bias")? == Some(true);
        let activation = asked.map_or(usual, |it| it.1);
        Ok(Ffn { intermediate, activation, gated: family.gated, bias, experts: self.experts()? })
    }

    fn experts(&mut self) -> Result<Option<Experts>> {
        let Self { config, family, .. } = *self;
        let count_at = |key| Some((key, config.get(key)?.as_u64().filter(|&count| count > 1)?));
        let given = EXPERT_KEYS.into_iter().find_map(count_at);
        let Some(usual) = family.experts else {
            let why = format!("asks for a mixture of experts, which a `{}` cannot be", family.model_types[0]);
            return given.map_or(Ok(None), |(key, _)| Err(config.error(key, &why)));
        };
        let has_dense_layers = config.get("mlp_only_layers").and_then(Value::as_array).is_some_and(|it| !it.is_empty());
        if has_dense_layers || config.size("decoder_sparse_step")?.is_some_and(|step| step > 1) {
            self.not_modelled.push("layers without experts (every layer here has them)".to_owned());
        }
        Ok(Some(Experts {
            count: given.map_or(usual.count, |(_, count)| count),
            active: config.size("num_experts_per_tok")?.unwrap_or(usual.active),
            softmax_all: usual.softmax_all && config.flag("norm_topk_prob")? != Some(true),
        }))
    }
}
