//! Gemma 4. Its full layers have wider heads. The small models give each layer an input of its own, and their later
//! layers read the caches of earlier ones. With experts, the FFN stays as a second branch.

use super::{
    Family, Sliding,
    gemma::{self, GEMMA3},
};
use crate::model::{AttentionExtra, ExpertStorage, Experts, Layout, NormKind};

const LAYOUT: Layout = Layout {
    name: "gemma4",
    norm_kind: NormKind::Rms,
    attention_extra: Some(AttentionExtra::ValueNorm),
    router: "router.proj",
    experts: ExpertStorage::Stacked(["experts.gate_up_proj", "experts.down_proj"]),
    has_two_branches: true,
    layer_scalar: Some("layer_scalar"),
    ..gemma::LAYOUT
};

pub const GEMMA4: Family = Family {
    model_types: &["gemma4"],
    architecture: Some("gemma4"),
    layout: &LAYOUT,
    layers: 30,
    full_head_dim: Some(512),
    vocabulary: 262_144,
    layer_inputs: Some(256),
    experts: Some(Experts::new(128, 8)),
    expert_intermediate: Some(704),
    experts_flag: Some("enable_moe_block"),
    query_scalar: Some(1.0),
    layers_with_wide_scalar: None,
    window: Some(512),
    sliding: Sliding::FullEveryAndLast(6),
    rope_scaling: Some("proportional:0.25:1"),
    assumes: &[],
    ..GEMMA3
};
