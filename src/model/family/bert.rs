//! BERT, an encoder whose norms follow the residuals, and DistilBERT and RoBERTa. GGUF calls them all `bert`.

use super::{Family, Keys, gpt2::GPT2, llama};
use crate::model::{Activation, Layout, NormKind, NormPlace, layout::HeadTransform};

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
    embedding_norm: Some("embeddings.LayerNorm"),
    final_norm: None,
    head: "cls.predictions.decoder",
    head_transform: Some(HeadTransform {
        dense: "cls.predictions.transform.dense",
        norm: "cls.predictions.transform.LayerNorm",
        bias: "cls.predictions.bias",
    }),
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

pub const DISTILBERT: Family = Family {
    model_types: &["distilbert"],
    architecture: None,
    layout: &Layout {
        name: "distilbert",
        root: "distilbert.",
        segments: None,
        head: "vocab_projector",
        head_transform: Some(HeadTransform {
            dense: "vocab_transform",
            norm: "vocab_layer_norm",
            bias: "vocab_projector.bias",
        }),
        layers: "transformer.layer",
        norms: ["sa_layer_norm", "output_layer_norm"],
        qkv: &["attention.q_lin", "attention.k_lin", "attention.v_lin"],
        out: "attention.out_lin",
        ungated: ["ffn.lin1", "ffn.lin2"],
        ..LAYOUT
    },
    keys: Keys {
        hidden: "dim",
        intermediate: "hidden_dim",
        layers: "n_layers",
        heads: "n_heads",
        activation: "activation",
        ..BERT.keys
    },
    layers: 6,
    ..BERT
};

pub const ROBERTA: Family = Family {
    model_types: &["roberta", "xlm-roberta", "camembert"],
    architecture: None,
    layout: &Layout {
        name: "roberta",
        root: "roberta.",
        first_place: 2,
        head: "lm_head.decoder",
        head_transform: Some(HeadTransform {
            dense: "lm_head.dense",
            norm: "lm_head.layer_norm",
            bias: "lm_head.bias",
        }),
        ..LAYOUT
    },
    vocabulary: 50265,
    ..BERT
};
