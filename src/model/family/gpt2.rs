//! GPT-2, which has LayerNorm, biases throughout, and learned positions.

use super::{
    Family, Keys,
    llama::{self, LLAMA},
};
use crate::model::{Activation, Layout, NormKind};

const LAYOUT: Layout = Layout {
    name: "gpt2",
    norm_kind: NormKind::Layer,
    has_biases: true,
    transposed: false,
    root: "transformer.",
    embedding: "wte",
    places: Some("wpe"),
    final_norm: Some("ln_f"),
    layers: "h",
    norms: ["ln_1", "ln_2"],
    qkv: &["attn.c_attn"],
    out: "attn.c_proj",
    ..llama::LAYOUT
};

pub const GPT2: Family = Family {
    model_types: &["gpt2"],
    architecture: Some("gpt2"),
    layout: &LAYOUT,
    keys: Keys {
        hidden: "n_embd",
        intermediate: "n_inner",
        layers: "n_layer",
        heads: "n_head",
        positions: "n_positions",
        norm_eps: "layer_norm_epsilon",
        activation: "activation_function",
    },
    hidden: 768,
    intermediate: None,
    layers: 12,
    heads: 12,
    vocabulary: 50257,
    positions: Some(1024),
    tied: true,
    norm_eps: 1e-5,
    activations: &[Activation::GeluTanh],
    gated: false,
    assumes: &[
        ("scale_attn_weights", true),
        ("scale_attn_by_inverse_layer_idx", false),
        ("add_cross_attention", false),
    ],
    ..LLAMA
};
