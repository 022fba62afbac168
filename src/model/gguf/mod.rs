//! A model's figures from the header of a GGUF file.

mod header;
mod types;

use serde_json::Value;

use self::header::Header;
use super::{
    Attention, Experts, Ffn, Formats, Layer, MAX_LAYERS, Model, Rope,
    family::{FAMILIES, Family, Sliding},
    rope::Scaling,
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
struct Reader<'a> {
    header: &'a Header,
    architecture: &'a str,
    family: &'static Family,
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
        Ok(Self { header, architecture, family })
    }

    /// The value of the `key` that follows the architecture's name. llama.cpp writes 0 or `none` for what is not there.
    fn get(&self, key: &str) -> Option<&'a Value> {
        let value = self.header.keys.get(&format!("{}.{key}", self.architecture));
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

    fn model(&self) -> Result<Model, String> {
        let (family, hidden) = (self.family, self.required("embedding_length")?);
        let depth = self.size_up_to("block_count", MAX_LAYERS)?.unwrap_or(family.layers);
        let (ffn, full) = (self.ffn()?, self.attention(hidden, depth)?);
        let window = self.size("attention.sliding_window")?.or(family.window).filter(|_| !family.layout.is_encoder);
        let rope = family.local_rope_theta.map(Rope::plain).or(full.rope.clone());
        let local = Attention { is_local: true, window, rope, ..full.clone() };
        let layer = |number| {
            let is_local = !matches!(family.sliding, Sliding::OnRequestFrom(_)) && family.sliding.includes(number);
            let attention = if is_local { local.clone() } else { full.clone() };
            Layer { attention, ffn: ffn.clone(), formats: Formats::new() }
        };
        let rows = self.header.tensor("token_embd.weight").and_then(|table| table.shape.get(1).copied());
        let listed = self.header.keys.get("tokenizer.ggml.tokens").and_then(Value::as_u64);
        let vocabulary = rows.or(listed).or(self.size("vocab_size")?).unwrap_or(family.vocabulary);
        if !(1..=MAX_DIMENSION).contains(&vocabulary) {
            return Err(format!("its vocabulary has {vocabulary} tokens, and the limit is {MAX_DIMENSION}"));
        }
        let eps = self.real("attention.layer_norm_rms_epsilon").or(self.real("attention.layer_norm_epsilon"));
        Ok(Model {
            norm_eps: eps.unwrap_or(family.norm_eps),
            depth: Some(depth),
            vocabulary: Some(vocabulary),
            tied: self.header.tensor("output.weight").is_none() && (self.header.missing_parts() == 0 || family.tied),
            positions: family.positions.and(self.size("context_length")?.or(family.positions)),
            logit_cap: self.real("final_logit_softcapping").or(family.logit_cap),
            ..Model::new(family.layout, hidden, (0..depth).map(layer).collect())
        })
    }

    /// That of a layer which sees every key.
    fn attention(&self, hidden: u64, depth: u64) -> Result<Attention, String> {
        let (family, heads) = (self.family, self.required("attention.head_count")?);
        let head_dim = self.size("attention.key_length")?.unwrap_or(hidden / heads);
        let has_bias = |name: &str| family.layout.has_biases || self.header.tensor(name).is_some();
        Ok(Attention {
            heads,
            kv_heads: self.size("attention.head_count_kv")?.unwrap_or(heads),
            head_dim,
            qkv_bias: family.qkv_bias || has_bias("blk.0.attn_q.bias"),
            out_bias: has_bias("blk.0.attn_output.bias"),
            qk_norm: family.qk_norm,
            rope: family.layout.places.is_none().then(|| self.rope(head_dim)).transpose()?,
            is_local: false,
            window: None,
            query_scalar: (family.layers_with_wide_scalar == Some(depth)).then_some(hidden as f32 / heads as f32),
            soft_cap: family.soft_cap.and(self.real("attn_logit_softcapping").or(family.soft_cap)),
        })
    }

    /// The factors of Llama 3's scaling and of LongRoPE are tensors, and so lie outside the header. They change no time.
    fn rope(&self, head_dim: u64) -> Result<Rope, String> {
        let longest = self.real("context_length").unwrap_or(4096.0);
        let original = self.real("rope.scaling.original_context_length").unwrap_or(longest);
        let factor = self.real("rope.scaling.factor").unwrap_or(longest / original);
        let scaling = match self.get("rope.scaling.type").and_then(Value::as_str) {
            _ if self.header.tensor("rope_factors_long.weight").is_some() => None,
            Some("linear") => Some(Scaling::Linear { factor }),
            Some("yarn") => {
                let gain = (1.0 + 0.1 * f64::from(factor).max(1.0).ln()) as f32;
                Some(Scaling::Yarn { gain, factor, original, fast: 32.0, slow: 1.0, truncate: true })
            }
            _ => None,
        };
        let columns = self.size("rope.dimension_count")?.filter(|&columns| columns < head_dim);
        Ok(Rope { theta: self.real("rope.freq_base").unwrap_or(self.family.rope_theta), columns, scaling })
    }

    fn ffn(&self) -> Result<Ffn, String> {
        let (family, count, active) = (self.family, self.size("expert_count")?, self.size("expert_used_count")?);
        let experts = family.experts.map(|usual| Experts {
            count: count.unwrap_or(usual.count),
            active: active.unwrap_or(usual.active),
            softmax_all: false,
        });
        let of_expert = experts.and(self.size("expert_feed_forward_length")?);
        Ok(Ffn {
            intermediate: of_expert.map_or_else(|| self.required("feed_forward_length"), Ok)?,
            activation: family.activations[0],
            gated: family.gated,
            bias: !family.gated || self.header.tensor("blk.0.ffn_up.bias").is_some(),
            experts,
        })
    }
}
