//! BERT, an encoder whose norms follow the residuals.

use super::{Family, Keys, gpt2::GPT2, llama};
use crate::model::{Activation, Layout, NormKind, NormPlace};

const LAYOUT: Layout = Layout {
    name: "bert",
    norm_kind: NormKind::Layer,
    norm_place: NormPlace::After,
    is_encoder: true,
    has_biases: true,
    root: "bert.",
    embedding: "embeddings.word_embeddings",
    places: Some("embeddings.position_embeddings"),
    segments: Some("embeddings.token_type_embeddings"),
    norm: "embeddings.LayerNorm",
    head: "cls.predictions.decoder",
    head_transform: Some("cls.predictions"),
    layers: "encoder.layer",
    norms: ["attention.output.LayerNorm", "output.LayerNorm"],
    qkv: &["attention.self.query", "attention.self.key", "attention.self.value"],
    out: "attention.output.dense",
    ffn: "",
    ungated: ["intermediate.dense", "output.dense"],
    ungated_transposed: true,
    ..llama::LAYOUT
};

pub const BERT: Family = Family {
    model_types: &["bert"],
    architecture: Some("bert"),
    layout: &LAYOUT,
    keys: Keys { norm_eps: "layer_norm_eps", ..llama::KEYS },
    intermediate: Some(3072),
    vocabulary: 30522,
    positions: Some(512),
    norm_eps: 1e-12,
    activations: &[Activation::GeluErf, Activation::GeluTanh],
    assumes: &[("is_decoder", false), ("add_cross_attention", false)],
    ..GPT2
};
