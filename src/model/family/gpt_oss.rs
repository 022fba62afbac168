//! gpt-oss, whose attention has sinks, and whose experts have biases and clamp their gates.

use super::{
    Family, Sliding,
    llama::{self, LLAMA},
};
use crate::model::{AttentionExtra, ExpertStorage, Experts, Layout};

const LAYOUT: Layout = Layout {
    name: "gpt_oss",
    has_biases: true,
    attention_extra: Some(AttentionExtra::Sinks),
    router: "mlp.router",
    experts: ExpertStorage::Clamped(["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]),
    ..llama::LAYOUT
};

pub const GPT_OSS: Family = Family {
    model_types: &["gpt_oss"],
    architecture: Some("gpt-oss"),
    layout: &LAYOUT,
    hidden: 2880,
    intermediate: Some(2880),
    layers: 36,
    heads: 64,
    kv_heads: Some(8),
    head_dim: Some(64),
    vocabulary: 201_088,
    norm_eps: 1e-5,
    experts: Some(Experts::new(128, 4)),
    window: Some(128),
    sliding: Sliding::FullEvery(2),
    rope_theta: 1.5e5,
    rope_scaling: Some("yarn:1.3465736:32:4096:32:1:0"),
    assumes: &[("attention_bias", true)],
    ..LLAMA
};
