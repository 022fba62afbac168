//! The families of models. Each is one file of data: its layout, and what its files mean when they say nothing.

mod bert;
mod gemma;
mod gemma4;
mod gpt2;
mod gpt_oss;
mod granite;
mod llama;
mod mistral;
mod modern_bert;
mod phi3;
mod qwen;
mod qwen3_5;
mod smollm3;

use super::{Activation, DeltaNet, Experts, Layout};
use crate::fields::{Fields, SpecError};

pub const FAMILIES: &[Family] = &[
    llama::LLAMA,
    mistral::MISTRAL,
    mistral::MIXTRAL,
    mistral::MINISTRAL3,
    smollm3::SMOLLM3,
    granite::GRANITE,
    granite::GRANITE_MOE,
    qwen::QWEN2,
    qwen::QWEN2_MOE,
    qwen::QWEN2_VL,
    qwen::QWEN3,
    qwen::QWEN3_MOE,
    qwen::QWEN3_VL,
    qwen::QWEN3_VL_MOE,
    qwen3_5::QWEN3_5,
    qwen3_5::QWEN3_5_MOE,
    phi3::PHI3,
    gemma::GEMMA2,
    gemma::GEMMA3,
    gemma4::GEMMA4,
    gpt_oss::GPT_OSS,
    gpt2::GPT2,
    bert::BERT,
    bert::DISTILBERT,
    bert::ROBERTA,
    modern_bert::MODERN_BERT,
];

/// That of a model whose keys name no `family`.
pub const DEFAULT_LAYOUT: &Layout = &llama::LAYOUT;

/// The layout that the key `family` names.
pub fn layout(fields: &Fields) -> Result<Option<&'static Layout>, SpecError> {
    let mut names: Vec<_> = FAMILIES.iter().map(|family| family.layout.name).collect();
    names.sort_unstable();
    names.dedup();
    let name = fields.choice("family", &names)?;
    Ok(FAMILIES.iter().map(|family| family.layout).find(|layout| Some(layout.name) == name))
}

/// The figures are the defaults of the family's class in `transformers`, which a file may replace.
pub struct Family {
    /// The `model_type` of its configs, and those of the multimodal models that contain it.
    pub model_types: &'static [&'static str],
    /// GGUF's `general.architecture` for it. Where two families share one, only one of them has experts.
    pub architecture: Option<&'static str>,
    pub layout: &'static Layout,
    pub keys: Keys,

    pub hidden: u64,
    /// `None` stands for four times the width.
    pub intermediate: Option<u64>,
    pub layers: u64,
    pub heads: u64,
    pub kv_heads: Option<u64>,
    pub head_dim: Option<u64>,
    /// That of the layers which see every key, if they have their own.
    pub full_head_dim: Option<u64>,
    pub vocabulary: u64,
    /// The rows of the table of learned positions, if the layout has one.
    pub positions: Option<u64>,
    pub tied: bool,
    pub norm_eps: f32,
    /// Whether it follows Granite's keys for scaling the embedding, the residuals, the scores and the logits.
    pub has_multipliers: bool,
    /// The width of each layer's own input, if it has one.
    pub layer_inputs: Option<u64>,
    /// What takes the place of attention in the layers that `sliding` includes.
    pub delta_net: Option<DeltaNet>,

    /// The activations that its configs can ask for. The first is the default.
    pub activations: &'static [Activation],
    pub gated: bool,
    pub experts: Option<Experts>,
    /// The width of an expert, if its configs give that apart, as `moe_intermediate_size`.
    pub expert_intermediate: Option<u64>,
    /// The flag without which a config has no experts, if it has one.
    pub experts_flag: Option<&'static str>,
    /// Whether llama.cpp takes a softmax over all its experts, which its GGUF files do not say.
    pub softmax_all_in_gguf: bool,

    pub qkv_bias: bool,
    /// Whether its layers follow a config's `attention_bias`.
    pub heeds_attention_bias: bool,
    pub qk_norm: bool,
    pub query_scalar: Option<f32>,
    /// The model of this many layers divides its scores by √(hidden / heads), which its GGUF files do not say.
    pub layers_with_wide_scalar: Option<u64>,
    /// A family that has no cap on its scores ignores a config's.
    pub soft_cap: Option<f32>,
    pub logit_cap: Option<f32>,

    pub window: Option<u64>,
    pub sliding: Sliding,
    pub rope_theta: f32,
    /// As the key `rope_scaling` has it, for a file that says nothing of RoPE.
    pub rope_scaling: Option<&'static str>,
    /// The share of a head's columns that turn.
    pub rotary_share: f64,
    /// The last of every so many layers has no RoPE.
    pub no_rope_every: Option<u64>,
    /// RoPE's base in the sliding layers, if they have their own.
    pub local_rope_theta: Option<f32>,
    /// The context that it was trained on before RoPE was scaled, if that is not its longest.
    pub original_length: Option<f64>,

    /// Flags of its configs, each with the one value that wgbench models.
    pub assumes: &'static [(&'static str, bool)],
}

/// What a family's configs call its figures.
pub struct Keys {
    pub hidden: &'static str,
    pub intermediate: &'static str,
    pub layers: &'static str,
    pub heads: &'static str,
    pub positions: &'static str,
    pub norm_eps: &'static str,
    pub activation: &'static str,
}

/// Which layers have the window, where a file does not list them.
#[derive(Clone, Copy, PartialEq)]
pub enum Sliding {
    All,
    /// All but the last of every so many.
    FullEvery(u64),
    /// Likewise, and the model's last layer has none either.
    FullEveryAndLast(u64),
    /// All but the first of every so many.
    FullFirstOf(u64),
    /// None, unless a config sets `use_sliding_window`. Then those from its `max_window_layers` on, by default this.
    OnRequestFrom(u64),
}

impl Sliding {
    /// The same pattern with another `period`, if one is given and the pattern has one.
    pub fn with_period(self, period: Option<u64>) -> Self {
        match self {
            Self::FullEvery(usual) => Self::FullEvery(period.unwrap_or(usual)),
            Self::FullEveryAndLast(usual) => Self::FullEveryAndLast(period.unwrap_or(usual)),
            Self::FullFirstOf(usual) => Self::FullFirstOf(period.unwrap_or(usual)),
            other => other,
        }
    }

    pub fn includes(self, layer: u64, depth: u64) -> bool {
        match self {
            Self::All => true,
            Self::FullEvery(period) => !(layer + 1).is_multiple_of(period),
            Self::FullEveryAndLast(period) => !(layer + 1).is_multiple_of(period) && layer + 1 < depth,
            Self::FullFirstOf(period) => !layer.is_multiple_of(period),
            Self::OnRequestFrom(first) => layer >= first,
        }
    }
}
