//! What one layer has: the mixer that looks across tokens, and the feed-forward network.

use super::{Activation, Formats, Rope};

#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub mixer: Mixer,
    pub ffn: Ffn,
    pub formats: Formats,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Mixer {
    Attention(Attention),
    DeltaNet(DeltaNet),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attention {
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    pub kv_source: KvSource,
    pub qkv_bias: bool,
    pub out_bias: bool,
    /// An RMSNorm on each head of Q and K, as Qwen3 has.
    pub qk_norm: bool,
    pub rope: Option<Rope>,
    /// Whether the layer is of the sliding kind. It stays so when the context is too short for its window to matter.
    pub is_local: bool,
    /// How many tokens each sees, up to its own. In an encoder it sees as far ahead too.
    pub window: Option<u64>,
    /// Scores are divided by the root of this, in place of the head size.
    pub query_scalar: Option<f32>,
    pub soft_cap: Option<f32>,
}

/// Where a layer's keys and values come from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum KvSource {
    #[default]
    OwnMatrices,
    /// The matrix of the keys gives the values too.
    KeysAsValues,
    /// It reads the cache of the last earlier layer of its kind, sliding or not, that has one.
    EarlierLayer,
}

/// A gated DeltaNet (Yang, Kautz and Hatamizadeh, 2024). In place of a cache, each head keeps one matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DeltaNet {
    /// Those of the values.
    pub heads: u64,
    /// Those of the queries and the keys, each of which serves several.
    pub key_heads: u64,
    pub key_dim: u64,
    pub value_dim: u64,
    /// How many tokens the convolution before it spans.
    pub taps: u64,
    /// Whether neighbouring heads take different heads of the keys, as in a GGUF file, and not the same one.
    pub takes_keys_in_turn: bool,
}

/// A layer's feed-forward network.
#[derive(Debug, Clone, PartialEq)]
pub struct Ffn {
    /// Its width, or that of each expert.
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
    /// The width of one more expert, which every token goes through.
    pub shared: Option<u64>,
}

impl Layer {
    pub(super) fn new(mixer: Mixer, ffn: Ffn) -> Self {
        Self { mixer, ffn, formats: Formats::new() }
    }

    pub fn attention(&self) -> Option<&Attention> {
        if let Mixer::Attention(attention) = &self.mixer { Some(attention) } else { None }
    }

    pub(super) fn attention_mut(&mut self) -> Option<&mut Attention> {
        if let Mixer::Attention(attention) = &mut self.mixer { Some(attention) } else { None }
    }

    pub(super) fn delta_net(&self) -> Option<DeltaNet> {
        if let Mixer::DeltaNet(net) = self.mixer { Some(net) } else { None }
    }
}

impl Attention {
    /// The columns of all queries, and those of all keys.
    pub fn widths(&self) -> [u64; 2] {
        [self.heads, self.kv_heads].map(|heads| heads * self.head_dim)
    }
}

impl DeltaNet {
    /// Those of Qwen 3.5.
    pub(super) const USUAL: Self =
        Self { heads: 32, key_heads: 16, key_dim: 128, value_dim: 128, taps: 4, takes_keys_in_turn: false };

    /// The columns of all keys, which are as many as those of the queries, and those of all values.
    pub fn widths(&self) -> [u64; 2] {
        [self.key_heads * self.key_dim, self.heads * self.value_dim]
    }

    /// The columns of the queries, the keys and the values together.
    pub fn channels(&self) -> u64 {
        2 * self.widths()[0] + self.widths()[1]
    }
}

impl Experts {
    pub(super) const fn new(count: u64, active: u64) -> Self {
        Self { count, active, softmax_all: false, shared: None }
    }
}
