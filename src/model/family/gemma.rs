//! Gemma 2 and 3, which have norms on both sides of attention and of the FFN, and mix sliding layers with full ones.

use super::{
    Family, Keys, Sliding,
    llama::{self, LLAMA},
};
use crate::model::{Activation, Layout, NormKind, NormPlace};

pub const LAYOUT: Layout = Layout {
    name: "gemma",
    norm_kind: NormKind::RmsFromOne,
    norm_place: NormPlace::Around(["post_attention_layernorm", "post_feedforward_layernorm"]),
    scales_embedding: true,
    norms: ["input_layernorm", "pre_feedforward_layernorm"],
    ..llama::LAYOUT
};

pub const GEMMA2: Family = Family {
    model_types: &["gemma2"],
    architecture: Some("gemma2"),
    layout: &LAYOUT,
    keys: Keys { activation: "hidden_activation", ..llama::KEYS },
    hidden: 2304,
    intermediate: Some(9216),
    layers: 26,
    heads: 8,
    kv_heads: Some(4),
    head_dim: Some(256),
    vocabulary: 256_000,
    tied: true,
    activations: &[Activation::GeluTanh],
    query_scalar: Some(256.0),
    layers_with_wide_scalar: Some(46),
    soft_cap: Some(50.0),
    logit_cap: Some(30.0),
    window: Some(4096),
    sliding: Sliding::FullEvery(2),
    assumes: &[("use_bidirectional_attention", false)],
    ..LLAMA
};

pub const GEMMA3: Family = Family {
    model_types: &["gemma3"],
    architecture: Some("gemma3"),
    vocabulary: 262_208,
    qk_norm: true,
    layers_with_wide_scalar: Some(62),
    soft_cap: None,
    logit_cap: None,
    sliding: Sliding::FullEvery(6),
    rope_theta: 1e6,
    local_rope_theta: Some(1e4),
    ..GEMMA2
};
