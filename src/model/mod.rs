//! A model as data: its sizes, and what each of its layers has. There is a reader for each kind of file.
//!
//! `config` reads Hugging Face's `config.json`, and `gguf` the header of a GGUF file. Both take what a file leaves
//! unsaid from its `family`. `keys` reads presets, flags and ids, and `id` writes those keys again.

mod activation;
mod config;
mod family;
mod gguf;
mod id;
mod keys;
mod layout;
mod linear;
mod matrices;
mod mix;
mod presets;
mod rope;

pub use self::{
    activation::Activation,
    keys::{KEYS, parse_cap},
    layout::{Layout, NormKind, NormPlace},
    linear::{LATER_PART, Linear, Linears},
    matrices::{Formats, Matrix},
    presets::preset_names,
    rope::Rope,
};
use crate::format::{Dtype, Format};

/// Several times the deepest real model.
pub const MAX_LAYERS: u64 = 512;

/// Kernels keep a row of attention's output in registers.
pub const MAX_HEAD_DIM: u64 = 576;

/// One workgroup of a norm takes a whole row.
pub const MAX_HIDDEN: u64 = 1 << 20;

pub const DEFAULT_EPS: f32 = 1e-5;

/// What a file starts with whose contents Git has not fetched.
const LFS_POINTER: &str = "version https://git-lfs";
const LFS_ADVICE: &str = "it is a Git LFS pointer, which only stands for the real file; run `git lfs pull` in its repository, or download the \
     file itself";

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub layout: &'static Layout,
    pub hidden: u64,
    pub norm_eps: f32,
    pub layers: Vec<Layer>,
    /// How many layers the whole model has, if that is known. `layers` may be only the first of them.
    pub depth: Option<u64>,
    /// It is unknown for layers that were given without their model.
    pub vocabulary: Option<u64>,
    /// Whether the output head is the table of embeddings.
    pub tied: bool,
    /// The rows of the table of learned positions, if the layout has one and its size is known.
    pub positions: Option<u64>,
    /// The rows of the table of segments, if the layout has one.
    pub segments: u64,
    pub logit_cap: Option<f32>,
    /// The type of the activations, if its file gives one.
    pub dtype: Option<Dtype>,
    /// The format that most of its matrices have, by which it goes.
    pub weights: Option<Format>,
    /// Those of the embedding and of the head.
    pub formats: Formats,
    /// What its file asks for, and wgbench does not run.
    pub not_modelled: Vec<String>,
    /// Which formats run in place of those that its file stores, if any do.
    pub stand_ins: Option<String>,
    /// Why its weights cannot run as its file stores them. It is refused, unless it is given others.
    pub unknown_weights: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub attention: Attention,
    pub ffn: Ffn,
    pub formats: Formats,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attention {
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    pub qkv_bias: bool,
    pub out_bias: bool,
    /// An RMSNorm on each head of Q and K, as Qwen3 has.
    pub qk_norm: bool,
    pub rope: Option<Rope>,
    /// Whether the layer is of the sliding kind. It stays so when the context is too short for its window to matter.
    pub is_local: bool,
    pub window: Option<u64>,
    /// Scores are divided by the root of this, in place of the head size.
    pub query_scalar: Option<f32>,
    pub soft_cap: Option<f32>,
}

/// A layer's feed-forward network.
#[derive(Debug, Clone, PartialEq)]
pub struct Ffn {
    pub intermediate: u64,
    pub activation: Activation,
    pub gated: bool,
    pub bias: bool,
    pub experts: Option<Experts>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Experts {
    pub count: u64,
    /// How many each token goes through.
    pub active: u64,
    /// Whether their weights are a softmax over all experts, or else over the active ones.
    pub softmax_all: bool,
}

impl Model {
    /// A dense model of `layers` that has nothing beyond what its layout demands.
    fn new(layout: &'static Layout, hidden: u64, layers: Vec<Layer>) -> Self {
        Self {
            layout,
            hidden,
            norm_eps: DEFAULT_EPS,
            layers,
            depth: None,
            vocabulary: None,
            tied: false,
            positions: None,
            segments: 2,
            logit_cap: None,
            dtype: None,
            weights: None,
            formats: Formats::default(),
            not_modelled: Vec::new(),
            stand_ins: None,
            unknown_weights: None,
        }
    }

    /// What it does, and its rows do not.
    pub fn caveats(&self) -> Vec<String> {
        self.not_modelled.iter().chain(&self.stand_ins).cloned().collect()
    }

    /// The model as it runs on a context of `tokens`. A window that holds them all is none, and RoPE may depend on
    /// their number.
    pub fn at_length(mut self, tokens: u64) -> Self {
        for Layer { attention, .. } in &mut self.layers {
            attention.window = attention.window.filter(|&window| window < tokens);
            attention.rope = attention.rope.take().map(|rope| rope.at_length(tokens));
        }
        self
    }
}

impl Attention {
    /// The columns of all queries, and those of all keys.
    pub fn widths(&self) -> [u64; 2] {
        [self.heads, self.kv_heads].map(|heads| heads * self.head_dim)
    }
}
