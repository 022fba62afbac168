//! Qwen2, which has biases on Q, K and V, and Qwen3, which has norms on Q and K instead.

use super::{
    Family, Keys, Sliding,
    llama::{self, LLAMA},
};
use crate::model::Experts;

pub const QWEN2: Family = Family {
    model_types: &["qwen2", "qwen2_vl", "qwen2_5_vl"],
    architecture: Some("qwen2"),
    intermediate: Some(22016),
    vocabulary: 151_936,
    qkv_bias: true,
    heeds_attention_bias: false,
    window: Some(4096),
    sliding: Sliding::OnRequestFrom(28),
    ..LLAMA
};

pub const QWEN3: Family = Family {
    model_types: &["qwen3", "qwen3_vl"],
    architecture: Some("qwen3"),
    head_dim: Some(128),
    qkv_bias: false,
    heeds_attention_bias: true,
    qk_norm: true,
    ..QWEN2
};

pub const QWEN3_MOE: Family = Family {
    model_types: &["qwen3_moe", "qwen3_vl_moe"],
    architecture: Some("qwen3moe"),
    keys: Keys { intermediate: "moe_intermediate_size", ..llama::KEYS },
    hidden: 2048,
    intermediate: Some(768),
    layers: 24,
    kv_heads: Some(4),
    head_dim: None,
    experts: Some(Experts { count: 128, active: 8, softmax_all: true }),
    sliding: Sliding::OnRequestFrom(0),
    ..QWEN3
};
