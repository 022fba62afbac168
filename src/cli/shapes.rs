//! The commands that name one workload. Their flags pass into a spec as text, and are judged there.

use clap::{Args, Subcommand};
use serde::Serialize;

use super::{fit::FitFlags, flags::KernelFlags, model_file::with_model, stored::StoredFlags};
use crate::{Error, Result, Spec, Workload, compare::select::grouped};

/// Of models and the values of their lists. Each takes some seconds to run.
const MAX_COMBINATIONS: usize = 1000;

/// `F` is the other flags of the command: those for running, or for printing the shader.
#[derive(Subcommand)]
pub enum WorkloadCommand<F: Args> {
    /// Multiply matrices: C = α·op(A)·op(B) + β·C, row-major, with C of M × N
    #[command(allow_negative_numbers = true, after_help = "Example: wgbench gemm 4096 --dtype f16")]
    Gemm(Shaped<GemmShape, F>),
    /// Fused attention: softmax(Q·Kᵀ / √head_dim)·V
    #[command(
        allow_negative_numbers = true,
        after_help = "Example: wgbench attention --heads 32 --seq 2048 --dtype f16 --causal"
    )]
    Attention(Shaped<AttentionShape, F>),
    /// One layer's feed-forward network
    #[command(allow_negative_numbers = true, after_help = "Example: wgbench ffn --model 7b --seq 1 --dtype f16")]
    Ffn(Shaped<ModelShape, F>),
    /// A stack of decoder layers, at prefill or decoding against a KV cache
    #[command(
        allow_negative_numbers = true,
        after_help = "Example: wgbench forward --model config.json --layers 4 --seq 1 --kv-seq 2048 --dtype f16"
    )]
    Forward(Shaped<ModelShape, F>),
    /// A whole model, in tokens a second: reading a prompt, and generating
    #[command(
        allow_negative_numbers = true,
        after_help = "--weights, --kv-type, --batch, --context, --prompt and --generate take lists such as 128,512.\n\n\
            Example: wgbench model 7b llama3.1-8b --weights q4_0,q8_0"
    )]
    Model(Shaped<WholeModelShape, F>),
    /// RMSNorm or LayerNorm
    #[command(
        allow_negative_numbers = true,
        after_help = "Example: wgbench norm --rows 2048 --hidden 4096 --kind layer"
    )]
    Norm(Shaped<NormShape, F>),
    /// Two-dimensional convolution, channels last
    #[command(
        allow_negative_numbers = true,
        after_help = "Example: wgbench conv2d --batch 32 --height 56 --filter 3 --padding 1"
    )]
    Conv2d(Shaped<ConvShape, F>),
}

#[derive(Args)]
pub struct Shaped<S: Args, F: Args> {
    #[command(flatten)]
    shape: S,
    #[command(flatten)]
    flags: F,
}

impl<F: Args> WorkloadCommand<F> {
    pub fn flags(&self) -> &F {
        match self {
            Self::Gemm(Shaped { flags, .. })
            | Self::Attention(Shaped { flags, .. })
            | Self::Ffn(Shaped { flags, .. })
            | Self::Forward(Shaped { flags, .. })
            | Self::Model(Shaped { flags, .. })
            | Self::Norm(Shaped { flags, .. })
            | Self::Conv2d(Shaped { flags, .. }) => flags,
        }
    }

    /// The flags of `--fit`, if that is asked for.
    pub fn fit(&self) -> Option<&FitFlags> {
        if let Self::Model(Shaped { shape, .. }) = self { Some(&shape.fit).filter(|it| it.fit) } else { None }
    }

    /// One workload, or the rows of each model and each combination of its lists.
    pub fn workloads(&self, types: &KernelFlags) -> Result<Vec<Workload>> {
        Self::rows_of(&self.specs(types)?)
    }

    pub fn rows_of(specs: &[Spec]) -> Result<Vec<Workload>> {
        let rows = specs.iter().map(Spec::rows).collect::<Result<Vec<_>, _>>()?.concat();
        let all = rows.iter().map(Workload::try_from).collect::<Result<Vec<_>>>()?;
        // A list of prompts would otherwise repeat the row that generates.
        Ok(grouped(all, |it| (it.to_string(), it.model_names()))
            .into_iter()
            .map(|mut same| same.swap_remove(0))
            .collect())
    }

    pub fn specs(&self, types: &KernelFlags) -> Result<Vec<Spec>> {
        let specs = match self {
            Self::Gemm(Shaped { shape, .. }) => vec![shape.spec()],
            Self::Attention(Shaped { shape, .. }) => vec![spec("attention", shape)],
            Self::Ffn(Shaped { shape, .. }) => vec![shape.spec("ffn")?],
            Self::Forward(Shaped { shape, .. }) => vec![shape.spec("forward")?],
            Self::Model(Shaped { shape, .. }) => shape.specs()?,
            Self::Norm(Shaped { shape, .. }) => vec![spec("norm", shape)],
            Self::Conv2d(Shaped { shape, .. }) => vec![spec("conv2d", shape)],
        };
        Ok(specs.into_iter().map(|spec| types.with_types(spec)).collect())
    }
}

/// The spec of the flags that were given. A flag's field has the name of its key.
fn spec(op: &str, flags: &impl Serialize) -> Spec {
    let fields = serde_json::to_value(flags).and_then(serde_json::from_value::<Spec>).unwrap_or_default();
    fields.0.into_iter().fold(Spec::default().with("op", op), |spec, (key, value)| spec.with(&key, value))
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Shape")]
pub struct GemmShape {
    /// M alone for a square product, or M, N and K
    #[arg(value_names = ["M", "N", "K"], num_args = 1..=3, conflicts_with_all = ["m", "n", "k"], required_unless_present = "m")]
    #[serde(skip)]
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
    /// The input of which the whole batch shares one matrix: a, b or both [default: none]
    #[arg(long, value_name = "INPUT")]
    broadcast: Option<String>,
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
    /// Adds a value to each column of the product
    #[arg(long)]
    bias: bool,
    /// Follows the product and the bias
    #[arg(long, value_name = "relu|silu|gelu|gelu_erf")]
    activation: Option<String>,
    /// Elements from one stored row of A to the next [default: a row's length]
    #[arg(long, value_name = "N")]
    lda: Option<String>,
    /// Likewise for B
    #[arg(long, value_name = "N")]
    ldb: Option<String>,
    /// Likewise for C
    #[arg(long, value_name = "N")]
    ldc: Option<String>,
    /// The values that are timed: uniform, or -1, 0 and 1, or all 0 [default: random]
    #[arg(long, value_name = "random|integers|zeros")]
    inputs: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    weights: WeightFlags,
}

#[derive(Args, Serialize)]
struct WeightFlags {
    /// Quantised weights: a GGUF type such as q4_k or iq4_xs, int4, int8 or fp8; for a model, also a mix of llama.cpp's such as q4_k_m; or dense. In a GEMM they are B, stored as N × K
    #[arg(long, value_name = "FORMAT")]
    weights: Option<String>,
    /// Weights that share a scale in int4, int8 or fp8 [default: 32 in int4, otherwise a row]
    #[arg(long, value_name = "N")]
    group_size: Option<String>,
    /// int8 quantises the activations before each product with quantised weights [default: float]
    #[arg(long, value_name = "float|int8")]
    activations: Option<String>,
}

impl GemmShape {
    fn spec(&self) -> Spec {
        ["m", "n", "k"]
            .into_iter()
            .zip(&self.sizes)
            .fold(spec("gemm", self), |spec, (key, size)| spec.with(key, size.clone()))
    }
}

#[derive(Args, Serialize)]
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
    /// The size of a head, up to 576
    #[arg(long, value_name = "N", default_value = "128")]
    head_dim: String,
    /// Hide later keys; aligned bottom-right when there are more keys than queries
    #[arg(long)]
    causal: bool,
    /// Each query sees only this many keys, up to its own. It implies --causal
    #[arg(long, value_name = "N", alias = "sliding-window")]
    window: Option<String>,
    /// Keep each score s within ±X, as X·tanh(s / X)
    #[arg(long, value_name = "X", alias = "softcap")]
    soft_cap: Option<String>,
    /// The size of a head of V and of the output [default: --head-dim]
    #[arg(long, value_name = "N")]
    v_head_dim: Option<String>,
    /// How keys and values are stored [default: --dtype]
    #[arg(long, value_name = "f16|q8_0|q4_0")]
    kv_type: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Shape")]
pub struct ModelShape {
    /// A preset of `wgbench model`, a Hugging Face config or a GGUF file [default: 7b, unless --hidden is given]
    #[arg(long, value_name = "NAME|config.json")]
    model: Option<String>,
    /// Independent sequences
    #[arg(long, value_name = "N", default_value = "1")]
    batch: String,
    /// New tokens in a sequence; 1 decodes
    #[arg(long, value_name = "N", default_value = "2048")]
    seq: String,
    /// Tokens in the KV cache, the new ones included [default: --seq]
    #[arg(long, value_name = "N")]
    kv_seq: Option<String>,
    /// How keys and values are stored [default: --dtype]
    #[arg(long, value_name = "f16|q8_0|q4_0")]
    kv_type: Option<String>,
    /// Decoder layers [default: 1]
    #[arg(long, value_name = "N")]
    layers: Option<String>,
    /// The model's width
    #[arg(long, value_name = "N")]
    hidden: Option<String>,
    /// The FFN's width
    #[arg(long, value_name = "N")]
    intermediate: Option<String>,
    /// Query heads
    #[arg(long, value_name = "N")]
    heads: Option<String>,
    /// Key and value heads
    #[arg(long, value_name = "N")]
    kv_heads: Option<String>,
    /// The size of a head [default: hidden / heads]
    #[arg(long, value_name = "N")]
    head_dim: Option<String>,
    /// Llama's gated SiLU, GPT's GELU of 4 × hidden, Gemma's gated GELU, or BERT's GELU
    #[arg(long, value_name = "silu|gelu|geglu|gelu_erf")]
    activation: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    weights: WeightFlags,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Model")]
pub struct WholeModelShape {
    #[arg(value_name = "NAME|config.json|FILE.gguf", default_value = "7b", help = format!("One or more models. Each is a Hugging Face config, a GGUF file, the folder of one, or a preset: {}", Workload::presets().join(", ")))]
    #[serde(skip)]
    models: Vec<String>,
    /// Tokens to read; 0 leaves the row out [default: 512]
    #[arg(long, value_name = "N")]
    prompt: Option<String>,
    /// Tokens to generate; 0 leaves the row out [default: 128]
    #[arg(long, value_name = "N")]
    generate: Option<String>,
    /// Tokens that are in the cache already [default: 0]
    #[arg(long, value_name = "N")]
    context: Option<String>,
    /// How keys and values are stored [default: --dtype]
    #[arg(long, value_name = "f16|q8_0|q4_0")]
    kv_type: Option<String>,
    /// Read a prompt this many tokens at a time [default: up to 2048, as memory allows]
    #[arg(long, value_name = "N")]
    prompt_chunk: Option<String>,
    /// Independent sequences [default: 1]
    #[arg(long, value_name = "N")]
    batch: Option<String>,
    /// Run this many layers [default: all]
    #[arg(long, value_name = "N")]
    layers: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    weights: WeightFlags,
    #[command(flatten)]
    #[serde(skip)]
    fit: FitFlags,
    #[command(flatten)]
    #[serde(skip)]
    stored: StoredFlags,
}

impl WholeModelShape {
    /// Those that take lists. The first changes slowest.
    const LISTS: [&str; 6] = ["weights", "kv_type", "batch", "context", "prompt", "generate"];

    fn specs(&self) -> Result<Vec<Spec>> {
        let flags = spec("model", self);
        let of_model =
            |model: &String| self.stored.apply(with_model(flags.clone().with("model", model.as_str()), model)?, model);
        let mut specs = self.models.iter().map(of_model).collect::<Result<Vec<_>>>()?;
        for (key, list) in Self::LISTS.into_iter().filter_map(|key| Some((key, flags.0.get(key)?.as_str()?))) {
            // A number such as 1,024 is no list.
            if let Some(item) = list.split(',').skip(1).find(|item| item.len() > 1 && item.starts_with('0')) {
                return Err(Error::Input(format!(
                    "`{list}` is read as a list, in which `{item}` is no count; write a number without commas"
                )));
            }
            specs =
                specs.iter().flat_map(|spec| list.split(',').map(|item| spec.clone().with(key, item.trim()))).collect();
            if specs.len() > MAX_COMBINATIONS {
                return Err(Error::Input(format!(
                    "the lists pass the limit of {MAX_COMBINATIONS} combinations; shorten them"
                )));
            }
        }
        Ok(specs)
    }
}

impl ModelShape {
    fn spec(&self, op: &str) -> Result<Spec> {
        let flags = spec(op, self);
        match &self.model {
            Some(model) => with_model(flags, model),
            None if self.hidden.is_none() => Ok(flags.with("model", "7b")),
            _ => Ok(flags),
        }
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Shape")]
pub struct NormShape {
    /// Rows, such as tokens
    #[arg(long, value_name = "N", default_value = "2048")]
    rows: String,
    /// The length of a row
    #[arg(long, value_name = "N", default_value = "4096")]
    hidden: String,
    /// Which norm
    #[arg(long, value_name = "rms|layer", default_value = "rms")]
    kind: String,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Shape")]
pub struct ConvShape {
    /// Images
    #[arg(long, value_name = "N", default_value = "32")]
    batch: String,
    /// An image's height
    #[arg(long, value_name = "N", default_value = "56")]
    height: String,
    /// An image's width [default: its height]
    #[arg(long, value_name = "N")]
    width: Option<String>,
    /// Channels of an image
    #[arg(long, value_name = "N", default_value = "64")]
    in_channels: String,
    /// Channels of the output
    #[arg(long, value_name = "N", default_value = "64")]
    out_channels: String,
    /// The side of the square filter
    #[arg(long, value_name = "N", default_value = "3")]
    filter: String,
    /// Pixels from one patch to the next
    #[arg(long, value_name = "N", default_value = "1")]
    stride: String,
    /// Zeros added on each side
    #[arg(long, value_name = "N", default_value = "0")]
    padding: String,
}
