//! Hugging Face's `config.json`, as old and current `transformers` write it.

use serde_json::{Map, Value};

use crate::{Error, Result, workload::Spec};

const FAMILIES: [&str; 5] = ["llama", "mistral", "qwen2", "qwen3", "gpt2"];

const EXPERT_KEYS: [&str; 3] = ["num_local_experts", "num_experts", "n_routed_experts"];

impl Spec {
    /// Reads a model's figures from the text of its Hugging Face `config.json`. Errors call the file `name`.
    pub fn from_config(name: &str, text: &str) -> Result<Self> {
        spec_of_config(name, text)
    }
}

fn spec_of_config(name: &str, text: &str) -> Result<Spec> {
    let text = text.trim_start_matches('\u{feff}');
    let top: Map<String, Value> = serde_json::from_str(text)
        .map_err(|error| Error::Input(format!("{name}:{}: not a model's config: {error}", error.line())))?;
    // A multimodal model keeps its language model's figures one level down.
    let config = match top.get("text_config").and_then(Value::as_object) {
        Some(keys) => Config { name, text, keys, from: text.find("\"text_config\"").unwrap_or(0) },
        None => Config { name, text, keys: &top, from: 0 },
    };
    if let Some(key) =
        EXPERT_KEYS.into_iter().find(|key| config.get(key).and_then(Value::as_u64).is_some_and(|count| count > 1))
    {
        return Err(config.error(
            key,
            "asks for a mixture of experts, which wgbench does not model; give one expert's sizes as flags",
        ));
    }
    let given = config.word("model_type")?.ok_or_else(|| config.error("model_type", "is missing"))?;
    // Such as `qwen2_5_vl_text`, whose language model is a Qwen2.
    let is_of = |family: &&str| given == *family || (given.starts_with(&format!("{family}_")) && given.contains("_vl"));
    match FAMILIES.into_iter().find(is_of) {
        Some("gpt2") => config.gpt2(),
        Some(family) => config.llama_like(family),
        None => Err(config.error(
            "model_type",
            &format!("is `{given}`, which wgbench does not model; it knows {}", FAMILIES.join(", ")),
        )),
    }
}

struct Config<'a> {
    name: &'a str,
    text: &'a str,
    keys: &'a Map<String, Value>,
    /// Where in `text` these keys begin.
    from: usize,
}

impl Config<'_> {
    fn error(&self, key: &str, what: &str) -> Error {
        let offset = self.from + self.text[self.from..].find(&format!("\"{key}\"")).unwrap_or(0);
        Error::Input(format!("{}:{}: `{key}` {what}", self.name, self.text[..offset].matches('\n').count() + 1))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(key).filter(|value| !value.is_null())
    }

    fn typed<'v, T>(
        &self,
        key: &str,
        value: Option<&'v Value>,
        wanted: &str,
        read: fn(&'v Value) -> Option<T>,
    ) -> Result<Option<T>> {
        value
            .map(|value| read(value).ok_or_else(|| self.error(key, &format!("must be {wanted}, not {value}"))))
            .transpose()
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        self.typed(key, self.get(key), "a whole number above 0", |value| value.as_u64().filter(|&size| size > 0))
    }

    /// `transformers` leaves a nested config's values out where they are its class's defaults.
    fn required(&self, key: &str, nested_default: Option<u64>) -> Result<u64> {
        self.size(key)?.or(nested_default.filter(|_| self.from > 0)).ok_or_else(|| self.error(key, "is missing"))
    }

    fn real(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, self.get(key), "a number", Value::as_f64)
    }

    fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, self.get(key), "true or false", Value::as_bool)
    }

    fn word(&self, key: &str) -> Result<Option<&str>> {
        self.typed(key, self.get(key), "text", Value::as_str)
    }

    fn llama_like(&self, family: &str) -> Result<Spec> {
        let mut not_modelled = Vec::new();
        if let Some(other) = self.word("hidden_act")?.filter(|name| !["silu", "swish"].contains(name)) {
            not_modelled.push(format!("the activation `{other}` (gated SiLU runs in its place)"));
        }
        // Version 5 moved `rope_theta` and `rope_scaling` into `rope_parameters`.
        let in_rope =
            |key: &str| ["rope_parameters", "rope_scaling"].into_iter().find_map(|group| self.get(group)?.get(key));
        let rope_theta =
            self.typed("rope_theta", in_rope("rope_theta").or(self.get("rope_theta")), "a number", Value::as_f64)?;
        if let Some(kind) =
            in_rope("rope_type").or(in_rope("type")).and_then(Value::as_str).filter(|&kind| kind != "default")
        {
            not_modelled.push(format!("scaled RoPE of type `{kind}` (plain RoPE runs in its place)"));
        }
        let partial = in_rope("partial_rotary_factor").or(self.get("partial_rotary_factor")).and_then(Value::as_f64);
        if partial.is_some_and(|factor| factor != 1.0) {
            not_modelled.push("partial RoPE (whole heads are turned)".to_owned());
        }
        let window = match family {
            "mistral" if !self.keys.contains_key("sliding_window") => Some(4096),
            "qwen2" | "qwen3" if self.flag("use_sliding_window")? != Some(true) => None,
            _ => self.size("sliding_window")?,
        };
        let default = |llama, mistral| {
            [("llama", llama), ("mistral", mistral)].into_iter().find(|&(name, _)| name == family).map(|pair| pair.1)
        };
        let attention_bias = self.flag("attention_bias")?.unwrap_or(false);
        Ok(Spec::default()
            .with("hidden", self.required("hidden_size", default(4096, 4096))?)
            .with("intermediate", self.required("intermediate_size", default(11008, 14336))?)
            .with("heads", self.required("num_attention_heads", default(32, 32))?)
            .with("kv_heads", self.size("num_key_value_heads")?.or((family == "mistral").then_some(8)))
            .with("head_dim", self.size("head_dim")?.or((family == "qwen3").then_some(128)))
            .with("qkv_bias", attention_bias || family == "qwen2")
            .with("out_bias", attention_bias && family != "qwen2")
            .with("mlp_bias", self.flag("mlp_bias")?)
            .with("qk_norm", family == "qwen3")
            .with("rope_theta", rope_theta)
            .with("norm_eps", self.real("rms_norm_eps")?.unwrap_or(1e-6))
            .with("sliding_window", window)
            .with("not_modelled", listed(&not_modelled)))
    }

    fn gpt2(&self) -> Result<Spec> {
        let mut not_modelled = Vec::new();
        let tanh_forms = ["gelu_new", "gelu_pytorch_tanh", "gelu_fast"];
        if let Some(other) = self.word("activation_function")?.filter(|name| !tanh_forms.contains(name)) {
            not_modelled.push(format!("the activation `{other}` (GELU's tanh form runs in its place)"));
        }
        for (key, usual) in
            [("scale_attn_weights", true), ("scale_attn_by_inverse_layer_idx", false), ("add_cross_attention", false)]
        {
            if self.flag(key)?.is_some_and(|flag| flag != usual) {
                not_modelled.push(format!("`{key}` = {}", !usual));
            }
        }
        Ok(Spec::default()
            .with("family", "gpt2")
            .with("activation", "gelu")
            .with("hidden", self.required("n_embd", Some(768))?)
            .with("heads", self.required("n_head", Some(12))?)
            .with("intermediate", self.size("n_inner")?)
            .with("norm_eps", self.real("layer_norm_epsilon")?)
            .with("not_modelled", listed(&not_modelled)))
    }
}

fn listed(items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| items.join("; "))
}
