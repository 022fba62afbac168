//! Phi-3: a Llama whose checkpoints hold Q, K and V in one matrix, and the gate and the up product in another.

use super::{
    Family,
    llama::{self, LLAMA},
};
use crate::model::Layout;

pub const PHI3: Family = Family {
    model_types: &["phi3"],
    architecture: Some("phi3"),
    layout: &Layout { name: "phi3", qkv: &["self_attn.qkv_proj"], gate_up: ["gate_up_proj"; 2], ..llama::LAYOUT },
    hidden: 3072,
    intermediate: Some(8192),
    vocabulary: 32064,
    norm_eps: 1e-5,
    heeds_attention_bias: false,
    original_length: Some(4096.0),
    ..LLAMA
};
