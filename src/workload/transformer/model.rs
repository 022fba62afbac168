//! A model's figures, from a preset, a config or flags.

use std::sync::LazyLock;

use crate::{
    Error,
    units::decimal,
    workload::{Field, Fields, Spec, SpecError, attention, norm},
};

const DEFAULT_ROPE_THETA: f32 = 1e4;

static PRESETS: LazyLock<Vec<(String, Spec)>> = LazyLock::new(|| {
    let table: toml::Table = include_str!("../../../assets/models.toml").parse().unwrap_or_default();
    table.into_iter().filter_map(|(name, figures)| Some((name, figures.try_into().ok()?))).collect()
});

pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, _)| name.as_str())
}

/// The spec with the figures of its `model` under its own.
pub(super) fn with_preset(fields: &Fields) -> Result<Spec, SpecError> {
    let Some(name) = fields.text("model") else { return Ok(fields.0.clone()) };
    let preset = PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(&name));
    let (_, preset) = preset.ok_or_else(|| SpecError::new("model", Error::unknown("model", &name, preset_names())))?;
    Ok(fields.0.over_model(preset))
}

impl Spec {
    /// These fields, and the `model`'s for the rest.
    pub fn over_model(&self, model: &Self) -> Self {
        let mut merged = model.clone();
        // A model's FFN width goes with its kind of FFN.
        if self.0.get("activation").is_some_and(|own| own != model.0.get("activation").unwrap_or(&"silu".into())) {
            merged.0.shift_remove("intermediate");
        }
        merged.0.extend(self.0.clone());
        merged
    }
}

/// What the model does and this workload does not, when a query sees `kv_seq` keys.
pub(super) fn caveats(fields: &Fields, kv_seq: u64) -> Result<Vec<String>, SpecError> {
    let window = fields.size("sliding_window")?.filter(|&window| window < kv_seq);
    let window = window.map(|window| format!("a sliding window of {window} (attention here sees all {kv_seq} keys)"));
    Ok(fields.text("not_modelled").into_iter().chain(window).collect())
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Mlp {
    pub hidden: u64,
    pub intermediate: u64,
    /// Llama's gated SiLU, or else GPT's GELU, which always has biases.
    pub gated: bool,
    pub bias: bool,
}

impl Mlp {
    pub fn parse(fields: &Fields) -> Result<Self, SpecError> {
        fields.size_up_to("hidden", norm::MAX_HIDDEN)?;
        let (hidden, gated) =
            (fields.required_size("hidden")?, fields.choice("activation", &["silu", "gelu"])? != Some("gelu"));
        // Llama's rule: as many weights as a GELU FFN has, rounded up to a multiple of 256.
        let usual = if gated { (8 * hidden / 3).next_multiple_of(256) } else { 4 * hidden };
        Ok(Self {
            hidden,
            intermediate: fields.size("intermediate")?.unwrap_or(usual),
            gated,
            bias: fields.flag("mlp_bias")? || !gated,
        })
    }

    fn activation(&self) -> &'static str {
        if self.gated { "silu" } else { "gelu" }
    }

    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::always("hidden", self.hidden),
            Field::always("intermediate", self.intermediate),
            Field::unless("activation", self.activation(), "silu"),
            Field::unless("mlp_bias", self.bias, !self.gated),
        ]
    }

    pub fn label(&self) -> String {
        format!("{} {}→{}", self.activation(), self.hidden, self.intermediate)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Decoder {
    pub mlp: Mlp,
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    /// LayerNorm, biases and no RoPE, under GPT-2's names; or else Llama's block.
    pub gpt2: bool,
    pub qkv_bias: bool,
    pub out_bias: bool,
    /// An RMSNorm on each head of Q and K, as Qwen3 has.
    pub qk_norm: bool,
    pub rope_theta: f32,
    pub norm_eps: f32,
}

impl Decoder {
    pub fn parse(fields: &Fields) -> Result<Self, SpecError> {
        let (mlp, (heads, kv_heads)) = (Mlp::parse(fields)?, attention::parse_heads(fields)?);
        let gpt2 = fields.choice("family", &["llama", "gpt2"])? == Some("gpt2");
        let head_dim = match fields.size_up_to("head_dim", attention::MAX_HEAD_DIM)? {
            Some(head_dim) => head_dim,
            None if mlp.hidden.is_multiple_of(heads) && mlp.hidden / heads <= attention::MAX_HEAD_DIM => {
                mlp.hidden / heads
            }
            None => {
                let limit = attention::MAX_HEAD_DIM;
                let why = format!(
                    "`hidden` {} does not divide into {heads} heads of at most {limit}; change one, or give `head_dim`",
                    mlp.hidden
                );
                return Err(SpecError::new("heads", why));
            }
        };
        if !gpt2 && !head_dim.is_multiple_of(2) {
            return Err(SpecError::new(
                "head_dim",
                format!("RoPE turns pairs, so `head_dim` must be even, not {head_dim}"),
            ));
        }
        let within = |key: &str, default: f32, low: f32, high: f32| match fields.real(key)?.unwrap_or(default) {
            value if (low..=high).contains(&value) => Ok(value),
            value => Err(SpecError::new(key, format!("`{key}` must be from {low:e} to {high:e}, not {value}"))),
        };
        Ok(Self {
            qkv_bias: fields.flag("qkv_bias")? || gpt2,
            out_bias: fields.flag("out_bias")? || gpt2,
            qk_norm: fields.flag("qk_norm")?,
            rope_theta: within("rope_theta", DEFAULT_ROPE_THETA, 2.0, 1e12)?,
            norm_eps: within("norm_eps", norm::DEFAULT_EPS, 1e-12, 1.0)?,
            mlp,
            heads,
            kv_heads,
            head_dim,
            gpt2,
        })
    }

    pub fn fields(&self) -> Vec<Field> {
        let head_dim =
            Field { in_id: self.heads * self.head_dim != self.mlp.hidden, ..Field::always("head_dim", self.head_dim) };
        let own = [
            Field::always("heads", self.heads),
            Field::unless("kv_heads", self.kv_heads, self.heads),
            head_dim,
            Field::unless("family", if self.gpt2 { "gpt2" } else { "llama" }, "llama"),
            Field::unless("qkv_bias", self.qkv_bias, self.gpt2),
            Field::unless("out_bias", self.out_bias, self.gpt2),
            Field::unless("qk_norm", self.qk_norm, false),
            Field::unless("rope_theta", decimal(self.rope_theta), decimal(DEFAULT_ROPE_THETA)),
            Field::unless("norm_eps", decimal(self.norm_eps), decimal(norm::DEFAULT_EPS)),
        ];
        self.mlp.fields().into_iter().chain(own).collect()
    }

    /// The preset that it is, or its main figures.
    pub fn label(&self) -> String {
        let preset = PRESETS.iter().find(|(_, spec)| Self::parse(&Fields(spec)).is_ok_and(|preset| preset == *self));
        preset.map_or_else(
            || format!("{}→{} {}h", self.mlp.hidden, self.mlp.intermediate, self.heads),
            |(name, _)| name.clone(),
        )
    }
}
