//! A model as data: its sizes, and what each of its layers has. There is a reader for each kind of file.
//!
//! `config` reads Hugging Face's `config.json`, and `gguf` the header of a GGUF file. Both take what a file leaves
//! unsaid from its `family`. `keys` reads presets, flags and ids, and `id` writes those keys again.

mod activation;
mod check;
mod checkpoint;
mod config;
mod exceptions;
mod family;
mod gguf;
mod id;
mod keys;
mod layer;
mod layout;
mod linear;
mod matrices;
mod mix;
mod presets;
mod rope;

#[cfg(feature = "cli")]
pub use self::gguf::header::tokenizer_keys;
pub use self::{
    activation::Activation,
    checkpoint::{Checkpoint, StoredKind, StoredTensor},
    gguf::names::GgufPlace,
    keys::{KEYS, parse_cap},
    layer::{Attention, DeltaNet, Experts, Ffn, KvSource, Layer, Mixer},
    layout::{AttentionExtra, ExpertStorage, Layout, NormKind, NormPlace},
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

/// The names of llama.cpp's mixes that `weights` takes.
#[cfg(wgbench_page)]
pub fn mix_names() -> &'static [&'static str] {
    <mix::Mix as strum::VariantNames>::VARIANTS
}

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
    /// Whether it ends in logits. An encoder that gives embeddings does not.
    pub has_head: bool,
    /// Whether the output head is the table of embeddings.
    pub tied: bool,
    /// The rows of the table of learned positions, if the layout has one and its size is known.
    pub positions: Option<u64>,
    /// The rows of the table of segments, if the layout has one.
    pub segments: u64,
    pub logit_cap: Option<f32>,
    pub multipliers: Multipliers,
    /// The width of the input that each layer has of its own, from a second table, as in the small Gemma 4.
    pub layer_inputs: Option<u64>,
    /// The type of the activations, if its file gives one.
    pub dtype: Option<Dtype>,
    /// The format that most of its matrices have, by which it goes.
    pub weights: Option<Format>,
    /// Those of the embedding and of the head.
    pub formats: Formats,
    /// What its file asks for, and wgbench does not run.
    pub not_modelled: Vec<String>,
    /// Likewise for what it asks only of sequences that have more than so many tokens.
    pub not_modelled_past: Option<(u64, String)>,
    /// Which formats run in place of those that its file stores, if any do.
    pub stand_ins: Option<String>,
    /// Why its weights cannot run as its file stores them. It is refused, unless it is given others.
    pub unknown_weights: Option<String>,
}

/// The numbers by which Granite scales its embeddings, what each block adds to the residual, and its logits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Multipliers {
    pub embedding: f32,
    pub residual: f32,
    /// The logits are divided by this one.
    pub logits: f32,
}

impl Multipliers {
    const NONE: Self = Self { embedding: 1.0, residual: 1.0, logits: 1.0 };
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
            has_head: true,
            tied: false,
            positions: None,
            segments: 2,
            logit_cap: None,
            multipliers: Multipliers::NONE,
            layer_inputs: None,
            dtype: None,
            weights: None,
            formats: Formats::default(),
            not_modelled: Vec::new(),
            not_modelled_past: None,
            stand_ins: None,
            unknown_weights: None,
        }
    }

    /// The most tokens that its table of learned positions has room for.
    pub fn longest(&self) -> Option<u64> {
        self.positions.map(|rows| rows.saturating_sub(self.layout.first_place))
    }

    /// Those of the layers that have attention.
    pub fn attentions(&self) -> impl Iterator<Item = &Attention> + Clone {
        self.layers.iter().filter_map(Layer::attention)
    }

    /// What it does, and its rows do not.
    pub fn caveats(&self) -> Vec<String> {
        self.not_modelled.iter().chain(&self.stand_ins).cloned().collect()
    }

    /// The model as it runs on a context of `tokens`. A window that holds them all is none, and RoPE may depend on
    /// their number.
    pub fn at_length(mut self, tokens: u64) -> Self {
        self.not_modelled.extend(self.not_modelled_past.take().filter(|it| it.0 < tokens).map(|it| it.1));
        for attention in self.layers.iter_mut().filter_map(Layer::attention_mut) {
            attention.window = attention.window.filter(|&window| window < tokens);
            attention.rope = attention.rope.take().map(|rope| rope.at_length(tokens));
        }
        self
    }
}
