//! A model's figures, from a preset, a config or flags.

use std::sync::LazyLock;

use strum::VariantNames;

use super::{
    family::Family,
    formats::{layers_text, parse_layers},
    rotary::{DEFAULT_THETA, Rotary},
};
use crate::{
    Error,
    fields::{Field, Fields, SpecError},
    units::decimal,
    workload::{Activation, Spec, attention, norm},
};

static PRESETS: LazyLock<Vec<(String, Spec)>> = LazyLock::new(|| {
    let table: toml::Table = include_str!("../../../assets/models.toml").parse().unwrap_or_default();
    table.into_iter().filter_map(|(name, figures)| Some((name, figures.try_into().ok()?))).collect()
});

pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, _)| name.as_str())
}

/// The spec with the figures of its `model` under its own.
pub(super) fn with_preset(fields: &Fields) -> Result<Spec, SpecError> {
    let own = Spec(fields.0.clone());
    let Some(name) = fields.text("model") else { return Ok(own) };
    let preset = PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(&name));
    let (_, preset) = preset.ok_or_else(|| SpecError::new("model", Error::unknown("model", &name, preset_names())))?;
    Ok(own.over_model(preset))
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

/// A mixture of experts has at most this many.
const MAX_EXPERTS: u64 = 1024;

/// Each name of `activation`, with its function and whether it has a gate.
const ACTIVATIONS: [(&str, Activation, bool); 4] = [
    ("silu", Activation::Silu, true),
    ("gelu", Activation::GeluTanh, false),
    ("geglu", Activation::GeluTanh, true),
    ("gelu_erf", Activation::GeluErf, false),
];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Mlp {
    pub family: Family,
    pub hidden: u64,
    pub intermediate: u64,
    pub name: &'static str,
    pub activation: Activation,
    /// An FFN without a gate always has biases.
    pub gated: bool,
    pub bias: bool,
    pub experts: Option<Experts>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Experts {
    pub count: u64,
    /// How many each token goes through.
    pub active: u64,
    /// Whether their weights are a softmax over all experts, or else over the active ones.
    pub softmax_all: bool,
}

impl Mlp {
    pub fn parse(fields: &Fields) -> Result<Self, SpecError> {
        fields.size_up_to("hidden", norm::MAX_HIDDEN)?;
        let (hidden, chosen) =
            (fields.required_size("hidden")?, fields.choice("activation", &ACTIVATIONS.map(|it| it.0))?);
        let (name, activation, gated) =
            ACTIVATIONS.into_iter().find(|it| Some(it.0) == chosen).unwrap_or(ACTIVATIONS[0]);
        // Llama's rule: as many weights as a GELU FFN has, rounded up to a multiple of 256.
        let usual = if gated { (8 * hidden / 3).next_multiple_of(256) } else { 4 * hidden };
        let bias = fields.flag("mlp_bias")? || !gated;
        let experts = match fields.size_up_to("experts", MAX_EXPERTS)?.filter(|&count| count > 1) {
            Some(_) if bias => {
                return Err(SpecError::new("experts", "experts need a gated activation and no `mlp_bias`"));
            }
            Some(count) => {
                let active = fields.size_up_to("active_experts", count.min(32))?.unwrap_or(2);
                Some(Experts { count, active, softmax_all: fields.flag("softmax_all")? })
            }
            None => None,
        };
        let family =
            fields.choice("family", Family::VARIANTS)?.and_then(|name| name.parse().ok()).unwrap_or(Family::Llama);
        let intermediate = fields.size("intermediate")?.unwrap_or(usual);
        Ok(Self { family, hidden, intermediate, name, activation, gated, bias, experts })
    }

    /// Whether it can run as plain products and activations, as every back end and users' kernels have them.
    pub fn is_plain(&self) -> bool {
        ["silu", "gelu"].contains(&self.name)
            && self.experts.is_none()
            && matches!(self.family, Family::Llama | Family::Gpt2)
    }

    pub fn fields(&self) -> Vec<Field> {
        let usual = [
            Field::always("hidden", self.hidden),
            Field::always("intermediate", self.intermediate),
            Field::unless("activation", self.name, "silu"),
            Field::unless("mlp_bias", self.bias, !self.gated),
        ];
        let experts = self.experts.into_iter().flat_map(|Experts { count, active, softmax_all }| {
            [
                Field::always("experts", count),
                Field::always("active_experts", active),
                Field::unless("softmax_all", softmax_all, false),
            ]
        });
        usual.into_iter().chain(experts).collect()
    }

    fn sizes(&self) -> String {
        let experts = self.experts.map(|it| format!("{}/{}×", it.active, it.count)).unwrap_or_default();
        format!("{}→{experts}{}", self.hidden, self.intermediate)
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.name, self.sizes())
    }
}

/// The figures of a model's layers.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Decoder {
    pub mlp: Mlp,
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    pub qkv_bias: bool,
    pub out_bias: bool,
    /// An RMSNorm on each head of Q and K, as Qwen3 has.
    pub qk_norm: bool,
    rotary: Rotary,
    /// The RoPE of the layers with a window, if they have their own.
    local_rotary: Option<Rotary>,
    pub norm_eps: f32,
    window: Option<u64>,
    /// The layers that have no window although others do.
    full_layers: Vec<u64>,
    /// Scores are divided by the root of this, in place of the head size.
    pub query_scalar: Option<f32>,
    pub soft_cap: Option<f32>,
    /// The keys that the last query has, on which the window and some kinds of RoPE depend.
    tokens: u64,
}

impl Decoder {
    pub fn parse(fields: &Fields, tokens: u64) -> Result<Self, SpecError> {
        let (mlp, (heads, kv_heads)) = (Mlp::parse(fields)?, attention::parse_heads(fields)?);
        let classic = mlp.family.is_classic();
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
        let within = |key: &str, low: f32, high: f32| match fields.real(key)? {
            Some(value) if !(low..=high).contains(&value) => {
                Err(SpecError::new(key, format!("`{key}` must be from {low:e} to {high:e}, not {value}")))
            }
            value => Ok(value),
        };
        let theta = within("rope_theta", 2.0, 1e12)?.unwrap_or(DEFAULT_THETA);
        let local_rotary = within("local_rope_theta", 2.0, 1e12)?.map(|theta| Rotary::plain(theta, head_dim));
        let window = fields.size("sliding_window")?.filter(|&window| window < tokens && mlp.family != Family::Bert);
        let full_layers = parse_layers(&fields.text("full_layers").unwrap_or_default());
        let full_layers =
            full_layers.ok_or_else(|| SpecError::new("full_layers", "`full_layers` must read like 5+11+17"))?;
        Ok(Self {
            qkv_bias: fields.flag("qkv_bias")? || classic,
            out_bias: fields.flag("out_bias")? || classic,
            qk_norm: fields.flag("qk_norm")?,
            rotary: if classic { Rotary::plain(theta, 0) } else { Rotary::parse(fields, theta, head_dim, tokens)? },
            norm_eps: within("norm_eps", 1e-12, 1.0)?.unwrap_or(norm::DEFAULT_EPS),
            full_layers: if window.is_some() || local_rotary.is_some() { full_layers } else { Vec::new() },
            query_scalar: within("query_scalar", 1.0, 1e4)?.filter(|&scalar| scalar != head_dim as f32),
            soft_cap: attention::parse_cap(fields, "soft_cap")?,
            local_rotary,
            window,
            mlp,
            heads,
            kv_heads,
            head_dim,
            tokens,
        })
    }

    pub fn family(&self) -> Family {
        self.mlp.family
    }

    /// Whether it can run as plain steps, as every back end and users' kernels have them.
    pub fn is_plain(&self) -> bool {
        self.mlp.is_plain() && self.rotary.is_plain()
    }

    pub fn window(&self, layer: u64) -> Option<u64> {
        self.window.filter(|_| !self.full_layers.contains(&layer))
    }

    pub fn rotary(&self, layer: u64) -> Option<&Rotary> {
        let local = self.local_rotary.as_ref().filter(|_| !self.full_layers.contains(&layer));
        (!self.family().is_classic()).then(|| local.unwrap_or(&self.rotary))
    }

    pub fn fields(&self) -> Vec<Field> {
        let classic = self.family().is_classic();
        let head_dim =
            Field { in_id: self.heads * self.head_dim != self.mlp.hidden, ..Field::always("head_dim", self.head_dim) };
        let own = [
            Field::always("heads", self.heads),
            Field::unless("kv_heads", self.kv_heads, self.heads),
            head_dim,
            Field::unless("family", self.family().to_string(), Family::Llama.to_string()),
            Field::unless("qkv_bias", self.qkv_bias, classic),
            Field::unless("out_bias", self.out_bias, classic),
            Field::unless("qk_norm", self.qk_norm, false),
            Field::unless("rope_theta", decimal(self.rotary.theta()), decimal(DEFAULT_THETA)),
            Field::unless("norm_eps", decimal(self.norm_eps), decimal(norm::DEFAULT_EPS)),
        ];
        let rare = [
            self.local_rotary.as_ref().map(|rotary| Field::always("local_rope_theta", decimal(rotary.theta()))),
            self.window.map(|window| Field::always("sliding_window", window)),
            (!self.full_layers.is_empty()).then(|| Field::always("full_layers", layers_text(&self.full_layers))),
            self.query_scalar.map(|scalar| Field::always("query_scalar", decimal(scalar))),
            self.soft_cap.map(|cap| Field::always("soft_cap", decimal(cap))),
        ];
        self.mlp.fields().into_iter().chain(own).chain(self.rotary.fields()).chain(rare.into_iter().flatten()).collect()
    }

    /// The preset that it is, or its main figures.
    pub fn label(&self) -> String {
        let is_it = |spec: &Spec| Self::parse(&spec.fields(), self.tokens).is_ok_and(|preset| preset == *self);
        let preset = PRESETS.iter().find(|(_, spec)| is_it(spec) || is_it(&super::as_first_released(spec)));
        preset.map_or_else(|| format!("{} {}h", self.mlp.sizes(), self.heads), |(name, _)| name.clone())
    }
}
