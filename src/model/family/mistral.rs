//! Mistral, which is a Llama with a sliding window, and Mixtral, which has experts. GGUF calls both `llama`.

use super::{
    Family,
    llama::{self, LLAMA},
};
use crate::model::{Experts, Layout};

pub const MISTRAL: Family = Family {
    model_types: &["mistral"],
    architecture: None,
    intermediate: Some(14336),
    kv_heads: Some(8),
    window: Some(4096),
    ..LLAMA
};

pub const MIXTRAL: Family = Family {
    model_types: &["mixtral"],
    architecture: Some("llama"),
    layout: &Layout { name: "mixtral", ffn: "block_sparse_moe.", gate_up: ["w1", "w3"], down: "w2", ..llama::LAYOUT },
    norm_eps: 1e-5,
    experts: Some(Experts { count: 8, active: 2, softmax_all: false }),
    heeds_attention_bias: false,
    window: None,
    rope_theta: 1e6,
    ..MISTRAL
};
