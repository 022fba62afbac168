//! How the parts of a model are joined, and what Hugging Face's checkpoints call their weights.

/// What an id calls `family`. Families that differ only in their figures share one.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub name: &'static str,
    pub norm_kind: NormKind,
    pub norm_place: NormPlace,
    /// An encoder's tokens all see each other, so it has no cache and generates nothing.
    pub is_encoder: bool,
    /// Whether the projections of attention have biases, whatever a file says.
    pub has_biases: bool,
    /// Whether embeddings are multiplied by the root of their width.
    pub scales_embedding: bool,
    /// Whether matrices are stored as [out, in] like PyTorch's `Linear`, or else as [in, out] like GPT-2's `Conv1D`.
    pub transposed: bool,
    pub attention_extra: Option<AttentionExtra>,

    /// What a checkpoint with an output head puts before all names but the head's.
    pub root: &'static str,
    pub embedding: &'static str,
    /// The table of learned positions, which takes the place of RoPE.
    pub places: Option<&'static str>,
    /// The row of that table for the first token. RoBERTa keeps the earlier rows, and as many tokens, for padding.
    pub first_place: u64,
    pub segments: Option<&'static str>,
    /// The norm that follows the embedding. Where norms come before the blocks, it is also the first layer's first.
    pub embedding_norm: Option<&'static str>,
    /// The norm that follows the last layer.
    pub final_norm: Option<&'static str>,
    pub head: &'static str,
    pub head_transform: Option<HeadTransform>,

    /// The names that follow are within a layer, whose own name is this and its number.
    pub layers: &'static str,
    /// The norms of the attention and of the FFN.
    pub norms: [&'static str; 2],
    /// One name stands for a matrix that holds all three, one after the other.
    pub qkv: &'static [&'static str],
    pub qk_norms: [&'static str; 2],
    pub out: &'static str,
    /// What the FFN's names start with.
    pub ffn: &'static str,
    /// Two equal names stand for a matrix that holds both.
    pub gate_up: [&'static str; 2],
    pub down: &'static str,
    /// The two matrices of an FFN that has no gate.
    pub ungated: [&'static str; 2],
    /// Whether those two are stored as [out, in].
    pub ungated_transposed: bool,
    pub router: &'static str,
    pub experts: ExpertStorage,
    /// Whether the shared expert and the others are two branches with norms of their own, as in Gemma 4. Otherwise the
    /// shared expert has a gate, as in Qwen.
    pub has_two_branches: bool,
    /// One number by which a layer's whole output is multiplied.
    pub layer_scalar: Option<&'static str>,
}

impl Layout {
    /// An encoder with learned positions ignores a window.
    pub(super) fn has_windows(&self) -> bool {
        !self.is_encoder || self.places.is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AttentionExtra {
    /// Each head of Q comes with as many more columns, whose sigmoid multiplies that head's output.
    OutputGate,
    /// Each head has a learned score that takes part in the softmax, and has no value.
    Sinks,
    /// Each head of V goes through an RMSNorm that has no weights.
    ValueNorm,
}

/// A masked-language head begins with a product and a norm, and ends with a bias. These are their names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HeadTransform {
    pub dense: &'static str,
    pub norm: &'static str,
    pub bias: &'static str,
}

/// How a checkpoint holds the matrices of a layer's experts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExpertStorage {
    /// Each has an FFN of its own.
    Apart,
    /// One tensor has the gate and then the up matrix of each, and another has their down matrices.
    Stacked([&'static str; 2]),
    /// gpt-oss's two tensors, each [expert, in, out] and with a bias. Gates and values alternate, and are clamped.
    Clamped([&'static str; 2]),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NormKind {
    Rms,
    /// An RMSNorm whose checkpoints hold each weight less 1.
    RmsFromOne,
    Layer,
    LayerWithoutBias,
}

/// Where a layer's norms stand, for its attention and for its FFN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NormPlace {
    /// On the input.
    Before,
    /// On the input, and two more of these names on the outputs.
    Around([&'static str; 2]),
    /// On the sum with the residual.
    After,
}
