//! Hugging Face's `config.json`, as old and current `transformers` write it.
//!
//! As in `transformers`, a key that is absent takes its family's default, and one that is `null` is switched off.

mod quantization;
mod rope;

use serde_json::{Map, Value};

use super::formats::layers_text;
use crate::{Error, Result, workload::Spec};

/// Each `model_type`, with the defaults of its class for a config that leaves them out: the width, the FFN's width,
/// the layers, the heads, the KV heads, the head size and the vocabulary. A 0 means that the figure follows from others.
#[rustfmt::skip]
const TYPES: [(&str, [u64; 7]); 11] = [
    ("llama",     [4096, 11008, 32, 32, 0,  0,   32000]),
    ("mistral",   [4096, 14336, 32, 32, 8,  0,   32000]),
    ("qwen2",     [4096, 22016, 32, 32, 0,  0,   151_936]),
    ("qwen3_moe", [2048, 768,   24, 32, 4,  0,   151_936]),
    ("qwen3",     [4096, 22016, 32, 32, 0,  128, 151_936]),
    ("gpt2",      [768,  0,     12, 12, 0,  0,   50257]),
    ("phi3",      [3072, 8192,  32, 32, 0,  0,   32064]),
    ("gemma2",    [2304, 9216,  26, 8,  4,  256, 256_000]),
    ("gemma3",    [2304, 9216,  26, 8,  4,  256, 262_208]),
    ("mixtral",   [4096, 14336, 32, 32, 8,  0,   32000]),
    ("bert",      [768,  3072,  12, 12, 0,  0,   30522]),
];
const EXPERT_KEYS: [&str; 3] = ["num_local_experts", "num_experts", "n_routed_experts"];
const TANH_FORMS: [&str; 3] = ["gelu_new", "gelu_pytorch_tanh", "gelu_fast"];

impl Spec {
    /// Reads a model's figures from the text of its Hugging Face `config.json`. Errors call the file `name`.
    pub fn from_config(name: &str, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let top: Map<String, Value> = serde_json::from_str(text)
            .map_err(|error| Error::Input(format!("{name}:{}: not a model's config: {error}", error.line())))?;
        let outer = Config { name, text, keys: &top, from: 0 };
        // A multimodal model keeps its language model's figures one level down.
        let config = outer.within("text_config").unwrap_or(outer);
        let mut spec = config.figures()?;
        if let Some(tied) = outer.flag("tie_word_embeddings")?.filter(|_| config.get("tie_word_embeddings").is_none()) {
            spec = spec.with("tied", tied);
        }
        quantization::with_stored_types(spec, [config, outer])
    }
}

/// The figures of a model whose config would hold `keys`. Errors call the file `name`.
pub(super) fn figures_of(name: &str, keys: &Map<String, Value>) -> Result<Spec> {
    Config { name, text: "", keys, from: 0 }.figures()
}

#[derive(Clone, Copy)]
struct Config<'a> {
    name: &'a str,
    text: &'a str,
    keys: &'a Map<String, Value>,
    /// Where in `text` these keys begin.
    from: usize,
}

impl<'a> Config<'a> {
    fn offset_of(&self, key: &str) -> usize {
        self.from + self.text[self.from..].find(&format!("\"{key}\"")).unwrap_or(0)
    }

    fn error(&self, key: &str, what: &str) -> Error {
        let line = self.text[..self.offset_of(key)].matches('\n').count() + 1;
        let place = if self.text.is_empty() { String::new() } else { format!(":{line}") };
        Error::Input(format!("{}{place}: `{key}` {what}", self.name))
    }

    /// The keys of the object `key`.
    fn within(&self, key: &str) -> Option<Self> {
        Some(Self { keys: self.keys.get(key)?.as_object()?, from: self.offset_of(key), ..*self })
    }

    fn get(&self, key: &str) -> Option<&'a Value> {
        self.keys.get(key).filter(|value| !value.is_null())
    }

    fn typed<T>(&self, key: &str, wanted: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>> {
        let refuse = |value: &Value| self.error(key, &format!("must be {wanted}, not {value}"));
        self.get(key).map(|value| read(value).ok_or_else(|| refuse(value))).transpose()
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        self.typed(key, "a whole number above 0", |value| value.as_u64().filter(|&size| size > 0))
    }

    fn real(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, "a number", Value::as_f64)
    }

    fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    fn word(&self, key: &str) -> Result<Option<&'a str>> {
        self.typed(key, "text", Value::as_str)
    }

    /// `default` if `key` is absent, and otherwise the value that was read, which a `null` lacks.
    fn or_if_absent<T>(&self, key: &str, read: Option<T>, default: Option<T>) -> Option<T> {
        if self.keys.contains_key(key) { read } else { default }
    }

    fn size_or(&self, key: &str, default: u64) -> Result<Option<u64>> {
        Ok(self.or_if_absent(key, self.size(key)?, Some(default).filter(|&size| size > 0)))
    }

    /// A figure that every config of its own has. `transformers` leaves it out of a nested one if it is the default.
    fn required(&self, key: &str, nested_default: u64) -> Result<u64> {
        let default = Some(nested_default).filter(|_| self.from > 0);
        self.size(key)?.or(default).ok_or_else(|| self.error(key, "is missing"))
    }

    /// The line of [`TYPES`] that the model is of.
    fn model_type(&self) -> Result<(&'static str, [u64; 7])> {
        let given = self.word("model_type")?.ok_or_else(|| self.error("model_type", "is missing"))?;
        // Such as `qwen2_5_vl_text`, whose language model is a Qwen2.
        let own = given.trim_end_matches("_text").replace("_5_vl", "").replace("_vl", "");
        TYPES.into_iter().find(|line| line.0 == own).ok_or_else(|| {
            let known = TYPES.map(|line| line.0).join(", ");
            self.error("model_type", &format!("is `{given}`, which wgbench does not model; it knows {known}"))
        })
    }

    fn figures(&self) -> Result<Spec> {
        let (kind, [hidden, intermediate, layers, heads, kv_heads, head_dim, vocabulary]) = self.model_type()?;
        let mut not_modelled = Vec::new();
        let tied = self.flag("tie_word_embeddings")?.unwrap_or(["gpt2", "gemma2", "gemma3", "bert"].contains(&kind));
        let spec =
            Spec::default().with("vocabulary", self.size("vocab_size")?.unwrap_or(vocabulary)).with("tied", tied);
        let spec = if kind == "gpt2" {
            self.gpt2(spec, &mut not_modelled)?
        } else {
            let (hidden, heads) = (self.required("hidden_size", hidden)?, self.required("num_attention_heads", heads)?);
            let layers = self.size("num_hidden_layers")?.unwrap_or(layers);
            let width = if kind == "qwen3_moe" { "moe_intermediate_size" } else { "intermediate_size" };
            let spec = spec.with("hidden", hidden).with("heads", heads).with("depth", layers);
            let spec = spec.with("intermediate", self.required(width, intermediate)?);
            if kind == "bert" {
                self.bert(spec, &mut not_modelled)?
            } else {
                let head_dim = self.size_or("head_dim", head_dim)?;
                let spec =
                    spec.with("kv_heads", self.size_or("num_key_value_heads", kv_heads)?).with("head_dim", head_dim);
                let spec = self.with_window(self.decoder(spec, kind, &mut not_modelled)?, kind, layers)?;
                self.with_rope(spec, kind, head_dim.unwrap_or(hidden / heads), &mut not_modelled)?
            }
        };
        let spec = self.with_experts(spec, kind, &mut not_modelled)?;
        Ok(spec.with("not_modelled", (!not_modelled.is_empty()).then(|| not_modelled.join("; "))))
    }

    /// Names the activation at `key` unless it is one of `modelled`, in which `what` runs.
    fn note_activation(&self, key: &str, modelled: &[&str], what: &str, not_modelled: &mut Vec<String>) -> Result<()> {
        let other = self.word(key)?.filter(|name| !modelled.contains(name));
        not_modelled.extend(other.map(|other| format!("the activation `{other}` ({what} runs in its place)")));
        Ok(())
    }

    /// Names each of `flags` that does not have its usual value.
    fn note_flags(&self, flags: &[(&str, bool)], not_modelled: &mut Vec<String>) -> Result<()> {
        for &(key, usual) in flags {
            not_modelled.extend(self.flag(key)?.filter(|&flag| flag != usual).map(|flag| format!("`{key}` = {flag}")));
        }
        Ok(())
    }

    fn decoder(&self, spec: Spec, kind: &str, not_modelled: &mut Vec<String>) -> Result<Spec> {
        let attention_bias = self.flag("attention_bias")?.unwrap_or(false) && !["phi3", "mixtral"].contains(&kind);
        let usual_eps = if ["phi3", "mixtral"].contains(&kind) { 1e-5 } else { 1e-6 };
        let spec = spec
            .with("qkv_bias", attention_bias || kind == "qwen2")
            .with("out_bias", attention_bias && kind != "qwen2")
            .with("mlp_bias", self.flag("mlp_bias")?)
            .with("qk_norm", ["qwen3", "qwen3_moe", "gemma3"].contains(&kind))
            .with("norm_eps", self.real("rms_norm_eps")?.unwrap_or(usual_eps));
        if !kind.starts_with("gemma") {
            self.note_activation("hidden_act", &["silu", "swish"], "gated SiLU", not_modelled)?;
            return Ok(spec.with("family", ["phi3", "mixtral"].contains(&kind).then_some(kind)));
        }
        self.note_activation("hidden_activation", &TANH_FORMS, "GELU's tanh form", not_modelled)?;
        self.note_flags(&[("use_bidirectional_attention", false)], not_modelled)?;
        let cap = |key, usual: f64| {
            Ok::<_, Error>(self.or_if_absent(key, self.real(key)?, (kind == "gemma2").then_some(usual)))
        };
        Ok(spec
            .with("family", "gemma")
            .with("activation", "geglu")
            .with("query_scalar", self.real("query_pre_attn_scalar")?.unwrap_or(256.0))
            // Gemma 3 has the key, and does not use it.
            .with("soft_cap", cap("attn_logit_softcapping", 50.0)?.filter(|_| kind == "gemma2"))
            .with("logit_cap", cap("final_logit_softcapping", 30.0)?))
    }

    fn with_window(&self, spec: Spec, kind: &str, layers: u64) -> Result<Spec> {
        let window = match kind {
            _ if kind.starts_with("qwen") && self.flag("use_sliding_window")? != Some(true) => return Ok(spec),
            "llama" | "phi3" | "mixtral" => self.size("sliding_window")?,
            _ => self.size_or("sliding_window", 4096)?,
        };
        let listed = self.typed("layer_types", "a list", Value::as_array)?;
        let period = if kind == "gemma3" { self.size("sliding_window_pattern")?.unwrap_or(6) } else { 2 };
        let first_with_window = self.typed("max_window_layers", "a whole number", Value::as_u64)?.unwrap_or(28);
        let is_full = |&layer: &u64| match (kind, listed) {
            ("gemma2" | "gemma3" | "qwen2" | "qwen3", Some(types)) => {
                types.get(layer as usize).is_some_and(|it| it == "full_attention")
            }
            ("gemma2" | "gemma3", None) => (layer + 1).is_multiple_of(period),
            ("qwen2" | "qwen3", None) => layer < first_with_window,
            _ => false,
        };
        let full: Vec<_> = (0..layers.min(super::MAX_LAYERS)).filter(is_full).collect();
        Ok(spec.with("sliding_window", window).with("full_layers", (!full.is_empty()).then(|| layers_text(&full))))
    }

    fn with_experts(&self, spec: Spec, kind: &str, not_modelled: &mut Vec<String>) -> Result<Spec> {
        let given =
            EXPERT_KEYS.into_iter().find_map(|key| Some((key, self.get(key)?.as_u64().filter(|&count| count > 1)?)));
        let [count, active] = match (kind, given) {
            ("mixtral", _) => [8, 2],
            ("qwen3_moe", _) => [128, 8],
            (_, Some((key, _))) => {
                return Err(self.error(key, &format!("asks for a mixture of experts, which a `{kind}` cannot be")));
            }
            _ => return Ok(spec),
        };
        let has_dense_layers =
            self.get("mlp_only_layers").and_then(Value::as_array).is_some_and(|list| !list.is_empty());
        if has_dense_layers || self.size("decoder_sparse_step")?.is_some_and(|step| step > 1) {
            not_modelled.push("layers without experts (every layer here has them)".to_owned());
        }
        Ok(spec
            .with("experts", given.map_or(count, |(_, count)| count))
            .with("active_experts", self.size("num_experts_per_tok")?.unwrap_or(active))
            .with("softmax_all", kind == "qwen3_moe" && self.flag("norm_topk_prob")? != Some(true)))
    }

    fn gpt2(&self, spec: Spec, not_modelled: &mut Vec<String>) -> Result<Spec> {
        self.note_activation("activation_function", &TANH_FORMS, "GELU's tanh form", not_modelled)?;
        let flags =
            [("scale_attn_weights", true), ("scale_attn_by_inverse_layer_idx", false), ("add_cross_attention", false)];
        self.note_flags(&flags, not_modelled)?;
        Ok(spec
            .with("family", "gpt2")
            .with("activation", "gelu")
            .with("hidden", self.required("n_embd", 768)?)
            .with("heads", self.required("n_head", 12)?)
            .with("depth", self.size("n_layer")?.unwrap_or(12))
            .with("positions", self.size("n_positions")?.unwrap_or(1024))
            .with("intermediate", self.size("n_inner")?)
            .with("norm_eps", self.real("layer_norm_epsilon")?))
    }

    fn bert(&self, spec: Spec, not_modelled: &mut Vec<String>) -> Result<Spec> {
        self.note_activation("hidden_act", &[&TANH_FORMS[..], &["gelu"]].concat(), "GELU", not_modelled)?;
        self.note_flags(&[("is_decoder", false), ("add_cross_attention", false)], not_modelled)?;
        let relative = self.word("position_embedding_type")?.filter(|&kind| kind != "absolute");
        not_modelled
            .extend(relative.map(|kind| format!("positions of type `{kind}` (absolute ones run in their place)")));
        let is_tanh = self.word("hidden_act")?.is_some_and(|name| TANH_FORMS.contains(&name));
        Ok(spec
            .with("family", "bert")
            .with("activation", if is_tanh { "gelu" } else { "gelu_erf" })
            .with("positions", self.size("max_position_embeddings")?.unwrap_or(512))
            .with("segments", self.size("type_vocab_size")?)
            .with("norm_eps", self.real("layer_norm_eps")?.unwrap_or(1e-12)))
    }
}
