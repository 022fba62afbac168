//! Qwen 3.5 and 3.6. Three layers in four have a gated DeltaNet, and the fourth has attention with a gate on its output.

use super::{Family, Sliding, llama, qwen::QWEN3};
use crate::model::{AttentionExtra, DeltaNet, Experts, Layout, NormKind};

const LAYOUT: Layout = Layout {
    name: "qwen3_5",
    norm_kind: NormKind::RmsFromOne,
    attention_extra: Some(AttentionExtra::OutputGate),
    ..llama::LAYOUT
};

pub const QWEN3_5: Family = Family {
    model_types: &["qwen3_5"],
    architecture: Some("qwen35"),
    layout: &LAYOUT,
    intermediate: Some(12288),
    heads: 16,
    kv_heads: Some(4),
    head_dim: Some(256),
    vocabulary: 248_320,
    delta_net: Some(DeltaNet::USUAL),
    window: None,
    sliding: Sliding::FullEvery(4),
    rotary_share: 0.25,
    assumes: &[("attn_output_gate", true)],
    ..QWEN3
};

pub const QWEN3_5_MOE: Family = Family {
    model_types: &["qwen3_5_moe"],
    architecture: Some("qwen35moe"),
    hidden: 2048,
    layers: 40,
    kv_heads: Some(2),
    experts: Some(Experts { shared: Some(512), ..Experts::new(256, 8) }),
    expert_intermediate: Some(512),
    ..QWEN3_5
};
