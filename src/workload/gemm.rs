//! C = α·op(A)·op(B) + β·C, row-major, with C of M rows and N columns. A bias and an activation may follow the product.

use std::sync::Arc;

use super::{Epilogue, Fill, GemmStep, Graph, Kind, Role, Shape, Step, Tensor, Tensors, Weights, check_representable};
use crate::{
    Result,
    fields::{Field, Fields, SpecError},
    format::{Format, Precision},
    model::Activation,
    units::decimal,
};

pub(super) const KIND: Kind = Kind {
    name: "gemm",
    keys: &[
        "m",
        "n",
        "k",
        "batch",
        "trans_a",
        "trans_b",
        "alpha",
        "beta",
        "lda",
        "ldb",
        "ldc",
        "broadcast",
        "inputs",
        "weights",
        "group_size",
        "bias",
        "activation",
        super::ACTIVATIONS,
    ],
    parse: Gemm::parse,
};

/// A sum of random terms passes this many times its RMS about once in 10¹⁵.
pub(super) const LARGEST_OVER_RMS: f64 = 8.0;

#[derive(Debug)]
struct Gemm {
    m: u64,
    n: u64,
    k: u64,
    batch: u64,
    trans_a: bool,
    trans_b: bool,
    alpha: f32,
    beta: f32,
    /// Of A, B and C.
    ld: [u64; 3],
    /// One of [`BROADCASTS`].
    broadcast: &'static str,
    /// One of [`INPUTS`].
    inputs: &'static str,
    /// The format of B, if it is quantised.
    weights: Option<Format>,
    /// Whether a value for each column is added to the product.
    bias: bool,
    /// One of [`ACTIVATIONS`].
    activation: Option<(&'static str, Activation)>,
}

/// `gelu` is the tanh form, as it is in the vendors' libraries.
const ACTIVATIONS: [(&str, Activation); 4] = [
    ("relu", Activation::Relu),
    ("silu", Activation::Silu),
    ("gelu", Activation::GeluTanh),
    ("gelu_erf", Activation::GeluErf),
];

/// What the timed launches multiply. Fewer changing bits draw less power, which can raise the clock.
const INPUTS: [&str; 3] = ["random", "integers", "zeros"];

/// The input of which all products of a batch share one matrix. BLAS gives it a batch stride of 0.
const BROADCASTS: [&str; 4] = ["none", "a", "b", "both"];

const LD_KEYS: [&str; 3] = ["lda", "ldb", "ldc"];

impl Gemm {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        let m = fields.required_size("m")?;
        let (n, k) = match (fields.size("n")?, fields.size("k")?) {
            (None, None) => (m, m),
            (Some(n), Some(k)) => (n, k),
            (n, _) => {
                let key = if n.is_none() { "n" } else { "k" };
                return Err(SpecError::new(
                    key,
                    format!("`{key}` is missing; give M alone for a square, or M, N and K"),
                ));
            }
        };
        let weights = Format::of_weights(fields)?;
        let activation = fields.choice("activation", &[&["none"], &ACTIVATIONS.map(|it| it.0)[..]].concat())?;
        let mut gemm = Self {
            m,
            n,
            k,
            batch: fields.size("batch")?.unwrap_or(1),
            trans_a: fields.flag("trans_a")?,
            trans_b: fields.flag("trans_b")? || weights.is_some(),
            weights,
            bias: fields.flag("bias")?,
            activation: ACTIVATIONS.into_iter().find(|it| Some(it.0) == activation),
            alpha: fields.real("alpha")?.unwrap_or(1.0),
            beta: fields.real("beta")?.unwrap_or(0.0),
            ld: [0; 3],
            broadcast: fields.choice("broadcast", &BROADCASTS)?.unwrap_or(BROADCASTS[0]),
            inputs: fields.choice("inputs", &INPUTS)?.unwrap_or(INPUTS[0]),
        };
        if gemm.batch == 1 {
            gemm.broadcast = BROADCASTS[0];
        }
        if gemm.alpha == 0.0 {
            let why = "`alpha` must not be 0: the product would not reach the output, so it could not be checked";
            return Err(SpecError::new("alpha", why));
        }
        if gemm.bias || gemm.activation.is_some() {
            precision.require_f32_acc("a product with a bias or an activation")?;
        }
        if gemm.activation.is_some() && gemm.alpha != 1.0 {
            let why = "`alpha` must be 1 with an `activation`, whose tails are checked on sums of a known size";
            return Err(SpecError::new("alpha", why));
        }
        for (index, (key, [_, cols])) in LD_KEYS.into_iter().zip(gemm.stored()).enumerate() {
            let ld = fields.size(key)?.unwrap_or(cols);
            if ld < cols {
                let why = format!("`{key}` is {ld}, but a stored row has {cols} elements; give {cols} or more");
                return Err(SpecError::new(key, why));
            }
            gemm.ld[index] = ld;
        }
        if let Some(format) = weights {
            format.check_row("k", k)?;
            precision.require_f32_acc("a product with quantised weights")?;
            if let Some(key) = [("ldb", gemm.ld[1] != k), ("inputs", gemm.inputs == "integers")].iter().find(|it| it.1)
            {
                return Err(SpecError::new(
                    key.0,
                    format!("quantised weights cannot have this `{}`; leave it out", key.0),
                ));
            }
        }
        Ok(Arc::new(gemm))
    }

    /// The rows and columns of A, B and C in memory.
    fn stored(&self) -> [[u64; 2]; 3] {
        let Self { m, n, k, .. } = *self;
        [if self.trans_a { [k, m] } else { [m, k] }, if self.trans_b { [n, k] } else { [k, n] }, [m, n]]
    }

    fn check_range(&self, precision: Precision, range: f64) -> Result<()> {
        check_representable("the inputs", precision.input, range / 2.0, range)?;
        let (alpha, beta, k) = (f64::from(self.alpha).abs(), f64::from(self.beta).abs(), self.k as f64);
        let beta = beta + f64::from(u8::from(self.bias));
        // The run's own inputs, then the check's small integers: their mean square and their largest.
        for (square, top) in [(range * range / 3.0, range), (2.0 / 3.0, 1.0)] {
            let sum = square * k.sqrt();
            let largest = (LARGEST_OVER_RMS * sum).min(top * top * k);
            check_representable("the sums", precision.acc, sum, largest)?;
            let typical = (alpha * sum).hypot(beta * square.sqrt());
            check_representable("the outputs", precision.output, typical, alpha * largest + beta * top)?;
        }
        Ok(())
    }
}

impl Shape for Gemm {
    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::always("m", self.m),
            Field::always("n", self.n),
            Field::always("k", self.k),
            Field::unless("batch", self.batch, 1),
            Field::unless("trans_a", self.trans_a, false),
            Field::unless("trans_b", self.trans_b, self.weights.is_some()),
            Field::unless("alpha", decimal(self.alpha), 1.0),
            Field::unless("beta", decimal(self.beta), 0.0),
        ];
        fields.extend((0..3).map(|i| Field::unless(LD_KEYS[i], self.ld[i], self.stored()[i][1])));
        fields.push(Field::unless("broadcast", self.broadcast, BROADCASTS[0]));
        fields.push(Field::unless("inputs", self.inputs, INPUTS[0]));
        fields.extend(Format::fields(self.weights));
        fields.extend(self.bias.then(|| Field::always("bias", true)));
        fields.extend(self.activation.map(|(name, _)| Field::always("activation", name)));
        fields
    }

    fn label(&self) -> String {
        let Self { m, n, k, .. } = *self;
        let size = if m == n && n == k { format!("{m}³") } else { format!("M={m} N={n} K={k}") };
        let options = self.fields().into_iter().skip(3).filter(|field| field.in_id).map(|field| match field.key {
            "trans_a" => " Aᵀ".to_owned(),
            "trans_b" => " Bᵀ".to_owned(),
            "alpha" => format!(" α={}", self.alpha),
            "beta" => format!(" β={}", self.beta),
            "bias" => " +bias".to_owned(),
            "broadcast" | "inputs" | "weights" | "activation" => {
                let name = if field.key == "broadcast" { "broadcast=" } else { "" };
                format!(" {name}{}", field.value.as_str().unwrap_or_default())
            }
            key => format!(" {key}={}", field.value),
        });
        size + &options.collect::<String>()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        self.check_range(precision, range.into())?;
        let mut tensors = Tensors::default();
        let tensor = |name, which: usize, format: Format, role| {
            let [rows, cols] = self.stored()[which];
            let is_shared = self.broadcast == name || (self.broadcast == "both" && which < 2);
            let batch = if is_shared { 1 } else { self.batch };
            Tensor::new(name, format, &[batch, rows, cols], role).with_ld(self.ld[which])
        };
        let input = Role::Input(match self.inputs {
            "integers" => Fill::Ternary,
            "zeros" => Fill::Zero,
            _ => Fill::Uniform { range },
        });
        let (narrow, wide) = (precision.input.into(), precision.output.into());
        let a = tensors.add(tensor("a", 0, narrow, input)).repeated(self.batch);
        let b = Weights::add(&mut tensors, tensor("b", 1, self.weights.unwrap_or(narrow), input), precision.input)
            .repeated(self.batch);
        let step = GemmStep {
            a,
            b: b.values,
            b_scales: b.scales,
            pick: None,
            share: None,
            c_in: (self.beta != 0.0).then(|| tensors.add(tensor("c_in", 2, wide, input))),
            carry: None,
            c: tensors.add(tensor("c", 2, wide, Role::Output)),
            epilogue: Epilogue {
                bias: self.bias.then(|| tensors.add(Tensor::new("bias", wide, &[self.n], input))),
                activation: self.activation.map(|(_, activation)| activation),
                gated: false,
            },
            trans_a: self.trans_a,
            trans_b: self.trans_b,
            alpha: self.alpha,
            beta: self.beta,
            input: precision.input,
            acc: precision.acc,
        };
        Ok(Graph { tensors, steps: vec![(KIND.name.to_owned(), Step::Gemm(step))], ..Graph::default() })
    }
}
