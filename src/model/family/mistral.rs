//! Mistral, which is a Llama with a sliding window, and Mixtral, which has experts. GGUF calls both `llama`.
//! Ministral 3 has YaRN in place of the window.

use super::{
    Family,
    llama::{self, LLAMA},
};
use crate::model::{Experts, Layout};

pub const MISTRAL: Family = Family {
    model_types: &["mistral", "ministral"],
    architecture: None,
    intermediate: Some(14336),
    kv_heads: Some(8),
    window: Some(4096),
    ..LLAMA
};

pub const MIXTRAL: Family = Family {
    model_types: &["mixtral"],
    architecture: Some("llama"),
    layout: &Layout {
        name: "mixtral",
        ffn: "block_sparse_moe.",
        router: "block_sparse_moe.gate",
        gate_up: ["w1", "w3"],
        down: "w2",
        ..llama::LAYOUT
    },
    norm_eps: 1e-5,
    experts: Some(Experts::new(8, 2)),
    heeds_attention_bias: false,
    window: None,
    rope_theta: 1e6,
    ..MISTRAL
};

pub const MINISTRAL3: Family = Family {
    model_types: &["ministral3"],
    architecture: Some("mistral3"),
    layers: 34,
    head_dim: Some(128),
    vocabulary: 131_072,
    norm_eps: 1e-5,
    heeds_attention_bias: false,
    window: None,
    rope_theta: 1e6,
    rope_scaling: Some("yarn:1:16:16384:32:1:1"),
    ..MISTRAL
};
