//! The commands that name one workload. Their flags pass into a spec as text, and are judged there.

use clap::{Args, Subcommand};

use super::args::KernelFlags;
use crate::{Result, Workload, workload::Spec};

/// `F` is the other flags of the command: those for running, or for printing the shader.
#[derive(Subcommand)]
pub enum WorkloadCommand<F: Args> {
    /// Multiply matrices: C = α·op(A)·op(B) + β·C, row-major, with C of M × N
    #[command(allow_negative_numbers = true, after_help = "Example: wgbench gemm 4096 --dtype f16")]
    Gemm {
        #[command(flatten)]
        shape: GemmShape,
        #[command(flatten)]
        flags: F,
    },
    /// Fused attention: softmax(Q·Kᵀ / √head_dim)·V
    #[command(
        allow_negative_numbers = true,
        after_help = "Example: wgbench attention --heads 32 --seq 2048 --dtype f16 --causal"
    )]
    Attention {
        #[command(flatten)]
        shape: AttentionShape,
        #[command(flatten)]
        flags: F,
    },
}

impl<F: Args> WorkloadCommand<F> {
    pub fn flags(&self) -> &F {
        match self {
            Self::Gemm { flags, .. } | Self::Attention { flags, .. } => flags,
        }
    }

    pub fn workload(&self, types: &KernelFlags) -> Result<Workload> {
        let spec = match self {
            Self::Gemm { shape, .. } => shape.spec(),
            Self::Attention { shape, .. } => shape.spec(),
        };
        Ok(Workload::from_spec(&types.with_types(spec))?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Shape")]
pub struct GemmShape {
    /// M alone for a square product, or M, N and K
    #[arg(value_names = ["M", "N", "K"], num_args = 1..=3, conflicts_with_all = ["m", "n", "k"], required_unless_present = "m")]
    sizes: Vec<String>,
    /// Rows of C
    #[arg(long)]
    m: Option<String>,
    /// Columns of C
    #[arg(long)]
    n: Option<String>,
    /// Terms in each sum
    #[arg(long)]
    k: Option<String>,
    /// Independent products [default: 1]
    #[arg(long, value_name = "N")]
    batch: Option<String>,
    /// A is stored as K × M
    #[arg(long)]
    trans_a: bool,
    /// B is stored as N × K
    #[arg(long)]
    trans_b: bool,
    /// Scales the product [default: 1]
    #[arg(long, value_name = "X")]
    alpha: Option<String>,
    /// Scales the C that is added [default: 0]
    #[arg(long, value_name = "X")]
    beta: Option<String>,
    /// Elements from one stored row of A to the next [default: a row's length]
    #[arg(long, value_name = "N")]
    lda: Option<String>,
    /// Likewise for B
    #[arg(long, value_name = "N")]
    ldb: Option<String>,
    /// Likewise for C
    #[arg(long, value_name = "N")]
    ldc: Option<String>,
}

impl GemmShape {
    fn spec(&self) -> Spec {
        let size = |index: usize, flag: &Option<String>| self.sizes.get(index).cloned().or(flag.clone());
        Spec::default()
            .with("op", "gemm")
            .with("m", size(0, &self.m))
            .with("n", size(1, &self.n))
            .with("k", size(2, &self.k))
            .with("batch", self.batch.clone())
            .with("trans_a", self.trans_a)
            .with("trans_b", self.trans_b)
            .with("alpha", self.alpha.clone())
            .with("beta", self.beta.clone())
            .with("lda", self.lda.clone())
            .with("ldb", self.ldb.clone())
            .with("ldc", self.ldc.clone())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Shape")]
pub struct AttentionShape {
    /// Independent sequences
    #[arg(long, value_name = "N", default_value = "1")]
    batch: String,
    /// Query heads
    #[arg(long, value_name = "N", default_value = "32")]
    heads: String,
    /// Key and value heads, which must divide the query heads [default: as many]
    #[arg(long, value_name = "N")]
    kv_heads: Option<String>,
    /// Queries in a sequence
    #[arg(long, value_name = "N", default_value = "2048")]
    seq: String,
    /// Keys in a sequence [default: as many as queries]
    #[arg(long, value_name = "N")]
    kv_seq: Option<String>,
    /// The size of a head, up to 256
    #[arg(long, value_name = "N", default_value = "128")]
    head_dim: String,
    /// Hide later keys; aligned bottom-right when there are more keys than queries
    #[arg(long)]
    causal: bool,
}

impl AttentionShape {
    fn spec(&self) -> Spec {
        Spec::default()
            .with("op", "attention")
            .with("batch", self.batch.clone())
            .with("heads", self.heads.clone())
            .with("kv_heads", self.kv_heads.clone())
            .with("seq", self.seq.clone())
            .with("kv_seq", self.kv_seq.clone())
            .with("head_dim", self.head_dim.clone())
            .with("causal", self.causal)
    }
}
