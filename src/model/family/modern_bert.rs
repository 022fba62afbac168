//! ModernBERT, an encoder with RoPE and a gated FFN. Two layers in three see only the tokens near each one.

use super::{
    Family, Keys, Sliding,
    llama::{self, LLAMA},
};
use crate::model::{Activation, Layout, NormKind, layout::HeadTransform};

const LAYOUT: Layout = Layout {
    name: "modernbert",
    norm_kind: NormKind::LayerWithoutBias,
    is_encoder: true,
    embedding: "embeddings.tok_embeddings",
    embedding_norm: Some("embeddings.norm"),
    final_norm: Some("final_norm"),
    head: "decoder",
    head_transform: Some(HeadTransform { dense: "head.dense", norm: "head.norm", bias: "decoder.bias" }),
    norms: ["attn_norm", "mlp_norm"],
    qkv: &["attn.Wqkv"],
    out: "attn.Wo",
    gate_up: ["Wi"; 2],
    down: "Wo",
    ..llama::LAYOUT
};

pub const MODERN_BERT: Family = Family {
    model_types: &["modernbert"],
    architecture: Some("modern-bert"),
    layout: &LAYOUT,
    keys: Keys { norm_eps: "norm_eps", activation: "hidden_activation", ..llama::KEYS },
    hidden: 768,
    intermediate: Some(1152),
    layers: 22,
    heads: 12,
    vocabulary: 50368,
    tied: true,
    norm_eps: 1e-5,
    activations: &[Activation::GeluErf, Activation::GeluTanh],
    window: Some(128),
    sliding: Sliding::FullFirstOf(3),
    rope_theta: 1.6e5,
    local_rope_theta: Some(1e4),
    assumes: &[("norm_bias", false), ("classifier_bias", false), ("decoder_bias", true)],
    ..LLAMA
};
