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

    /// What a checkpoint with an output head puts before all names but the head's.
    pub root: &'static str,
    pub embedding: &'static str,
    /// The table of learned positions, which takes the place of RoPE.
    pub places: Option<&'static str>,
    pub segments: Option<&'static str>,
    /// The norm outside the layers.
    pub norm: &'static str,
    pub head: &'static str,
    /// A masked-language head begins with a product and a norm, and ends with a bias. Their names start with this.
    pub head_transform: Option<&'static str>,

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
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NormKind {
    Rms,
    /// An RMSNorm whose checkpoints hold each weight less 1.
    RmsFromOne,
    Layer,
}

/// Where a layer's norms stand, for its attention and for its FFN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NormPlace {
    /// On the input. The norm outside the layers then follows the last of them.
    Before,
    /// On the input, and two more of these names on the outputs.
    Around([&'static str; 2]),
    /// On the sum with the residual. The norm outside the layers then follows the embedding.
    After,
}
