//! SmolLM3: a Llama in which every fourth layer has no RoPE.

use super::{Family, Sliding, llama::LLAMA};

pub const SMOLLM3: Family = Family {
    model_types: &["smollm3"],
    architecture: Some("smollm3"),
    hidden: 2048,
    layers: 36,
    heads: 16,
    kv_heads: Some(4),
    vocabulary: 128_256,
    tied: true,
    sliding: Sliding::OnRequestFrom(0),
    rope_theta: 2e6,
    no_rope_every: Some(4),
    ..LLAMA
};
