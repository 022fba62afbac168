//! Qwen2, which has biases on Q, K and V, and Qwen3, which has norms on Q and K instead.
//!
//! Qwen-VL splits each head's RoPE into three sections, which all turn alike for text.

use super::{Family, Sliding, llama::LLAMA};
use crate::model::Experts;

pub const QWEN2: Family = Family {
    model_types: &["qwen2"],
    architecture: Some("qwen2"),
    intermediate: Some(22016),
    vocabulary: 151_936,
    qkv_bias: true,
    heeds_attention_bias: false,
    window: Some(4096),
    sliding: Sliding::OnRequestFrom(28),
    ..LLAMA
};

pub const QWEN2_MOE: Family = Family {
    model_types: &["qwen2_moe"],
    architecture: Some("qwen2moe"),
    hidden: 2048,
    intermediate: Some(5632),
    layers: 24,
    heads: 16,
    kv_heads: Some(16),
    experts: Some(Experts { count: 60, active: 4, softmax_all: true, shared: Some(5632) }),
    expert_intermediate: Some(1408),
    softmax_all_in_gguf: true,
    assumes: &[("qkv_bias", true)],
    ..QWEN2
};

pub const QWEN2_VL: Family =
    Family { model_types: &["qwen2_vl", "qwen2_5_vl"], architecture: Some("qwen2vl"), rope_theta: 1e6, ..QWEN2 };

pub const QWEN3: Family = Family {
    model_types: &["qwen3"],
    architecture: Some("qwen3"),
    head_dim: Some(128),
    qkv_bias: false,
    heeds_attention_bias: true,
    qk_norm: true,
    ..QWEN2
};

pub const QWEN3_MOE: Family = Family {
    model_types: &["qwen3_moe"],
    architecture: Some("qwen3moe"),
    hidden: 2048,
    intermediate: Some(6144),
    layers: 24,
    kv_heads: Some(4),
    head_dim: None,
    experts: Some(Experts { softmax_all: true, ..Experts::new(128, 8) }),
    expert_intermediate: Some(768),
    sliding: Sliding::OnRequestFrom(0),
    ..QWEN3
};

pub const QWEN3_VL: Family =
    Family { model_types: &["qwen3_vl"], architecture: Some("qwen3vl"), rope_theta: 5e5, ..QWEN3 };

pub const QWEN3_VL_MOE: Family = Family {
    model_types: &["qwen3_vl_moe"],
    architecture: Some("qwen3vlmoe"),
    heads: 16,
    kv_heads: Some(16),
    experts: Some(Experts::new(60, 4)),
    expert_intermediate: Some(1408),
    rope_theta: 5e5,
    ..QWEN3_MOE
};
