//! A matrix product as a library or a framework describes it, and how that becomes one of our workloads.

use crate::{Spec, format::Dtype};

/// C = α·op(A)·op(B) + β·C, row-major.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Product {
    /// M, N and K.
    pub sizes: [u64; 3],
    pub batch: u64,
    /// A and B.
    pub inputs: [Input; 2],
    pub ldc: Option<u64>,
    /// The bits of α and β as f32.
    pub scales: [u32; 2],
    pub types: Types,
    pub epilogue: Epilogue,
}

/// What a call does to its sums before it writes them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Epilogue {
    pub bias: bool,
    /// As a row names it.
    pub activation: Option<&'static str>,
    /// What else it does, which no row can.
    pub rest: Option<&'static str>,
}

impl Epilogue {
    /// From a library's words for it, such as `RELU` and `BIAS`.
    pub fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        words.into_iter().fold(Self::default(), |so_far, word| match word.to_lowercase().as_str() {
            "default" | "none" | "" => so_far,
            "bias" => Self { bias: true, ..so_far },
            "relu" => Self { activation: Some("relu"), ..so_far },
            "gelu" => Self { activation: Some("gelu"), ..so_far },
            "silu" | "swish" => Self { activation: Some("silu"), ..so_far },
            _ => Self { rest: Some("the second output, gradient or rare activation of a product"), ..so_far },
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Input {
    pub transposed: bool,
    pub ld: Option<u64>,
    /// Whether its batch stride is 0.
    pub shared: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Types {
    input: Dtype,
    acc: Dtype,
    output: Dtype,
}

/// What libraries and frameworks put before the name of a type, in lower case.
const TYPE_PREFIXES: [&str; 14] = [
    "torch.",
    "tl.",
    "triton.language.",
    "np.",
    "numpy.",
    "jnp.",
    "c10::",
    "at::k",
    "at::",
    "cuda_",
    "hip_",
    "rocblas_datatype_",
    "cublas_",
    "hipblas_",
];

/// Our name of a type, for those that the libraries have other names for.
const TYPE_NAMES: [(&str, &[&str]); 6] = [
    ("f16", &["h", "r_16f", "compute_16f", "compute_16f_pedantic"]),
    ("bf16", &["r_16bf"]),
    ("f32", &["s", "r_32f", "compute_32f", "compute_32f_pedantic"]),
    ("tf32", &["xf32", "compute_32f_fast_tf32"]),
    ("f64", &["d", "r_64f", "double", "float64"]),
    ("complex", &["c", "z", "c_16f", "c_16bf", "c_32f", "c_64f"]),
];

/// `name` as wgbench spells it, or in lower case if wgbench has no such type.
pub fn type_name(name: &str) -> String {
    let lower = name.trim().to_lowercase();
    let bare = TYPE_PREFIXES.iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
    // AMD's names end in `_r` for real or `_c` for complex, and hipBLASLt starts a compute type with `c_`.
    let bare = bare.strip_suffix("_r").map_or(bare, |real| real.strip_prefix("c_").unwrap_or(real));
    let known = TYPE_NAMES.iter().find(|(_, names)| names.contains(&bare)).map(|(ours, _)| *ours);
    let is_complex = bare.ends_with("_c") || bare.contains("complex");
    known.unwrap_or(if is_complex { "complex" } else { bare }).to_owned()
}

/// An error names the type, as the kind of call that cannot be run.
pub fn dtype(name: &str) -> Result<Dtype, String> {
    let name = type_name(name);
    name.parse().map_err(|_| name)
}

impl Types {
    /// Only what the matrices hold, whatever the arithmetic.
    pub fn stored(self) -> Self {
        Self { input: self.input.stored(), acc: Dtype::F32, ..self }
    }

    /// From the names of the types of A, B and the output, and that of the arithmetic if the call has one.
    pub fn new([a, b, output]: [&str; 3], compute: Option<&str>) -> Result<Self, String> {
        let (input, other, output) = (dtype(a)?, dtype(b)?, dtype(output)?);
        if input != other {
            return Err(format!("{input} times {other}"));
        }
        Ok(match compute.map(dtype).transpose()? {
            Some(Dtype::Tf32) if input == Dtype::F32 => Self { input: Dtype::Tf32, acc: Dtype::F32, output },
            Some(Dtype::F16) => Self { input, acc: Dtype::F16, output },
            _ => Self { input, acc: Dtype::F32, output },
        })
    }
}

impl Product {
    /// From a BLAS call, whose arguments `field` gives by rocBLAS's names in lower case. An error names the kind of
    /// call that it is.
    pub fn from_blas<'a>(field: &dyn Fn(&str) -> Option<&'a str>) -> Result<Self, String> {
        let unreadable = |key: &str| format!("a call whose `{key}` is missing or cannot be read");
        let count = |key: &str| field(key).map(|text| text.parse::<u64>().map_err(|_| unreadable(key))).transpose();
        let size = |key: &str| count(key)?.ok_or_else(|| unreadable(key));
        let real =
            |key: &str, default: f32| field(key).map_or(Ok(default), |text| text.parse().map_err(|_| unreadable(key)));
        let input = |[trans, ld, stride]: [&str; 3]| -> Result<Input, String> {
            let transposed = field(trans).map_or(Some(false), is_transposed).ok_or_else(|| unreadable(trans))?;
            // The clients of those libraries take a leading dimension of 0 for the least one.
            Ok(Input { transposed, ld: count(ld)?.filter(|&ld| ld > 0), shared: field(stride) == Some("0") })
        };
        let a_type = field("a_type").or(field("precision")).unwrap_or("f32");
        let output = field("d_type").or(field("c_type")).unwrap_or(a_type);
        let compute = if field("math_mode") == Some("1") && dtype(a_type)? == Dtype::F32 {
            Some("tf32")
        } else {
            field("compute_type")
        };
        let bias = field("bias_vector").filter(|value| !["false", "0", "none"].contains(value)).map(|_| "bias");
        let product = Self {
            epilogue: Epilogue::of_words(bias.into_iter().chain(field("activation_type"))),
            types: Types::new([a_type, field("b_type").unwrap_or(a_type), output], compute)?,
            sizes: [size("m")?, size("n")?, size("k")?],
            batch: count("batch_count")?.unwrap_or(1),
            inputs: [input(["transa", "lda", "stride_a"])?, input(["transb", "ldb", "stride_b"])?],
            ldc: count("ldd")?.or(count("ldc")?).filter(|&ld| ld > 0),
            scales: [real("alpha", 1.0)?, real("beta", 0.0)?].map(f32::to_bits),
        };
        Ok(product.mirrored())
    }

    /// The same memory read in the other order. A column-major matrix is the row-major one transposed, and
    /// Cᵀ = op(B)ᵀ·op(A)ᵀ, so M and N change places, and so do A and B.
    pub fn mirrored(self) -> Self {
        let ([m, n, k], [a, b]) = (self.sizes, self.inputs);
        Self { sizes: [n, m, k], inputs: [b, a], ..self }
    }

    pub fn spec(&self) -> Spec {
        let (Self { sizes: [m, n, k], inputs: [a, b], .. }, Types { input, acc, output }) = (*self, self.types);
        let [alpha, beta] = self.scales.map(|bits| f32::from_bits(bits).to_string());
        let broadcast = [["none", "b"], ["a", "both"]][usize::from(a.shared)][usize::from(b.shared)];
        Spec::default()
            .with("op", "gemm")
            .with("dtype", input.to_string())
            .with("acc", (acc != Dtype::F32).then(|| acc.to_string()))
            .with("out_dtype", (output != input.stored()).then(|| output.to_string()))
            .with("m", m)
            .with("n", n)
            .with("k", k)
            .with("batch", self.batch)
            .with("trans_a", a.transposed)
            .with("trans_b", b.transposed)
            .with("alpha", alpha)
            .with("beta", beta)
            .with("lda", a.ld)
            .with("ldb", b.ld)
            .with("ldc", self.ldc)
            .with("broadcast", broadcast)
            .with("bias", self.epilogue.bias.then_some(true))
            .with("activation", self.epilogue.activation)
    }
}

/// Reads BLAS's letters. For real numbers, C means the same as T.
pub fn is_transposed(letter: &str) -> Option<bool> {
    match letter.trim_start_matches("OP_") {
        "N" | "n" | "false" | "0" => Some(false),
        "T" | "t" | "C" | "c" | "true" | "1" => Some(true),
        _ => None,
    }
}
