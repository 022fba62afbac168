//! The families of models, and the names that Hugging Face's checkpoints give their weights.

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Family {
    /// Also Mistral and Qwen, which differ only in their figures.
    Llama,
    Gpt2,
    Phi3,
    /// Gemma 2 and 3.
    Gemma,
    Mixtral,
    Bert,
}

/// The names within a layer. A list of one is a matrix that holds all the others of its kind, one after the other.
pub(super) struct Names {
    /// What a checkpoint with an output head puts before all other names.
    pub root: &'static str,
    pub layers: &'static str,
    /// The norms of the attention and of the FFN.
    pub norms: [&'static str; 2],
    /// Those on their outputs, which Gemma has as well.
    pub output_norms: Option<[&'static str; 2]>,
    pub qkv: &'static [&'static str],
    pub out: &'static str,
    /// What the FFN's names start with.
    pub ffn: &'static str,
    pub gate_up: &'static [&'static str],
    /// The first matrix of an FFN that has no gate.
    pub up: &'static str,
    pub down: &'static str,
    pub embedding: &'static str,
    /// The table of learned positions, for a family without RoPE.
    pub places: Option<&'static str>,
    /// The norm outside the layers.
    pub norm: &'static str,
}

const LLAMA: Names = Names {
    root: "model.",
    layers: "layers",
    norms: ["input_layernorm", "post_attention_layernorm"],
    output_norms: None,
    qkv: &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    out: "self_attn.o_proj",
    ffn: "mlp.",
    gate_up: &["gate_proj", "up_proj"],
    up: "c_fc",
    down: "down_proj",
    embedding: "embed_tokens",
    places: None,
    norm: "norm",
};

impl Family {
    pub fn names(self) -> Names {
        match self {
            Self::Llama => LLAMA,
            Self::Phi3 => Names { qkv: &["self_attn.qkv_proj"], gate_up: &["gate_up_proj"], ..LLAMA },
            Self::Gemma => Names {
                norms: ["input_layernorm", "pre_feedforward_layernorm"],
                output_norms: Some(["post_attention_layernorm", "post_feedforward_layernorm"]),
                ..LLAMA
            },
            Self::Mixtral => Names { ffn: "block_sparse_moe.", gate_up: &["w1", "w3"], down: "w2", ..LLAMA },
            Self::Gpt2 => Names {
                root: "transformer.",
                layers: "h",
                norms: ["ln_1", "ln_2"],
                qkv: &["attn.c_attn"],
                out: "attn.c_proj",
                embedding: "wte",
                places: Some("wpe"),
                norm: "ln_f",
                ..LLAMA
            },
            Self::Bert => Names {
                root: "bert.",
                layers: "encoder.layer",
                norms: ["attention.output.LayerNorm", "output.LayerNorm"],
                qkv: &["attention.self.query", "attention.self.key", "attention.self.value"],
                out: "attention.output.dense",
                ffn: "",
                up: "intermediate.dense",
                down: "output.dense",
                embedding: "embeddings.word_embeddings",
                places: Some("embeddings.position_embeddings"),
                norm: "embeddings.LayerNorm",
                ..LLAMA
            },
        }
    }

    /// The older families have LayerNorm, biases throughout, and learned positions in place of RoPE.
    pub fn is_classic(self) -> bool {
        matches!(self, Self::Gpt2 | Self::Bert)
    }
}
