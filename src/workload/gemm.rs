//! C = α·op(A)·op(B) + β·C, row-major, with C of M rows and N columns.

use std::{ops::Range, sync::Arc};

use super::{
    Constant, Dtype, Exact, Field, Fields, Fill, Graph, HostInput, Kind, Operand, Operation, Precision, Role, Round,
    Shape, SpecError, Step, Tensor, Tensors, View, check_representable, rounds::Product,
};
use crate::{Result, units::decimal};

pub(super) const KIND: Kind = Kind {
    name: "gemm",
    keys: &["m", "n", "k", "batch", "trans_a", "trans_b", "alpha", "beta", "lda", "ldb", "ldc", "broadcast", "inputs"],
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
}

/// What the timed launches multiply. Fewer changing bits draw less power, which can raise the clock.
const INPUTS: [&str; 3] = ["random", "integers", "zeros"];

/// The input of which all products of a batch share one matrix. BLAS gives it a batch stride of 0.
const BROADCASTS: [&str; 4] = ["none", "a", "b", "both"];

const LD_KEYS: [&str; 3] = ["lda", "ldb", "ldc"];

impl Gemm {
    fn parse(fields: &Fields, _: Precision) -> Result<Arc<dyn Shape>, SpecError> {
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
        let mut gemm = Self {
            m,
            n,
            k,
            batch: fields.size("batch")?.unwrap_or(1),
            trans_a: fields.flag("trans_a")?,
            trans_b: fields.flag("trans_b")?,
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
        for (index, (key, [_, cols])) in LD_KEYS.into_iter().zip(gemm.stored()).enumerate() {
            let ld = fields.size(key)?.unwrap_or(cols);
            if ld < cols {
                let why = format!("`{key}` is {ld}, but a stored row has {cols} elements; give {cols} or more");
                return Err(SpecError::new(key, why));
            }
            gemm.ld[index] = ld;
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
            Field::unless("trans_b", self.trans_b, false),
            Field::unless("alpha", decimal(self.alpha), 1.0),
            Field::unless("beta", decimal(self.beta), 0.0),
        ];
        fields.extend((0..3).map(|i| Field::unless(LD_KEYS[i], self.ld[i], self.stored()[i][1])));
        fields.push(Field::unless("broadcast", self.broadcast, BROADCASTS[0]));
        fields.push(Field::unless("inputs", self.inputs, INPUTS[0]));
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
            "broadcast" => format!(" broadcast={}", self.broadcast),
            "inputs" => format!(" {}", self.inputs),
            key => format!(" {key}={}", field.value),
        });
        size + &options.collect::<String>()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        self.check_range(precision, range.into())?;
        let mut tensors = Tensors::default();
        let mut add = |name, which: usize, dtype, role| {
            let [rows, cols] = self.stored()[which];
            let is_shared = self.broadcast == name || (self.broadcast == "both" && which < 2);
            let batch = if is_shared { 1 } else { self.batch };
            tensors
                .add(Tensor::new(name, dtype, &[batch, rows, cols], role).with_ld(self.ld[which]))
                .repeated(self.batch)
        };
        let input = Role::Input(match self.inputs {
            "integers" => Fill::Ternary,
            "zeros" => Fill::Zero,
            _ => Fill::Uniform { range },
        });
        let step = GemmStep {
            a: add("a", 0, precision.input, input),
            b: add("b", 1, precision.input, input),
            c_in: (self.beta != 0.0).then(|| add("c_in", 2, precision.output, input)),
            carry: None,
            c: add("c", 2, precision.output, Role::Output),
            trans_a: self.trans_a,
            trans_b: self.trans_b,
            alpha: self.alpha,
            beta: self.beta,
            input: precision.input,
            acc: precision.acc,
        };
        Ok(Graph { tensors, steps: vec![(KIND.name.to_owned(), Step::Gemm(step))] })
    }
}

/// c = α·(op(a)·op(b) + carry) + β·c_in. The views are of the matrices as stored.
#[derive(Debug, Clone)]
pub struct GemmStep {
    pub a: View,
    pub b: View,
    pub c_in: Option<View>,
    /// The sums over an earlier part of K, when the planner has split it.
    pub carry: Option<View>,
    pub c: View,
    pub trans_a: bool,
    pub trans_b: bool,
    pub alpha: f32,
    pub beta: f32,
    /// The precision at which `a` and `b` are multiplied: their own type, or tf32.
    pub input: Dtype,
    pub acc: Dtype,
}

impl GemmStep {
    /// The dimensions of `a` along M and K, and of `b` along N and K.
    fn dims(&self) -> [[usize; 2]; 2] {
        let (along_rows, along_cols) = ([View::ROW, View::COL], [View::COL, View::ROW]);
        [if self.trans_a { along_cols } else { along_rows }, if self.trans_b { along_rows } else { along_cols }]
    }

    /// The two factors of term `k` of the output's element `at`.
    pub fn factors(&self, inputs: &[HostInput], [batch, head, row, col]: [u64; 4], k: u64) -> (f32, f32) {
        let at = |r, c, transposed: bool| if transposed { [batch, head, c, r] } else { [batch, head, r, c] };
        (inputs[0](at(row, k, self.trans_a)), inputs[1](at(k, col, self.trans_b)))
    }

    fn over_depth(&self, range: &Range<u64>) -> Self {
        let [[_, a_k], [_, b_k]] = self.dims();
        Self { a: self.a.narrow(a_k, range), b: self.b.narrow(b_k, range), ..self.clone() }
    }
}

impl Operation for GemmStep {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn inputs(&self) -> Vec<Operand> {
        let all = [("a", Some(self.a)), ("b", Some(self.b)), ("c_in", self.c_in), ("carry", self.carry)];
        all.into_iter().filter_map(|(name, view)| Some((name, view?))).collect()
    }

    fn output(&self) -> Operand {
        ("c", self.c)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.input, acc: self.acc, output: self.c.dtype() }
    }

    fn flops(&self) -> f64 {
        2.0 * self.c.elements() as f64 * self.depth() as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        vec![
            ("M", Constant::Size(self.c.rows())),
            ("N", Constant::Size(self.c.cols())),
            ("K", Constant::Size(self.depth())),
            ("BATCH", Constant::Size(self.c.shape[View::BATCH])),
            ("TRANS_A", Constant::Flag(self.trans_a)),
            ("TRANS_B", Constant::Flag(self.trans_b)),
            ("ALPHA", Constant::Real(self.alpha)),
            ("BETA", Constant::Real(self.beta)),
            ("ACC_F16", Constant::Flag(self.acc == Dtype::F16)),
        ]
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let [[a_m, _], [b_n, _]] = self.dims();
        let cut = |view: View| view.narrow(dim, range);
        let (a, b) = match dim {
            View::ROW => (self.a.narrow(a_m, range), self.b),
            View::COL => (self.a, self.b.narrow(b_n, range)),
            _ => (cut(self.a), cut(self.b)),
        };
        let (c_in, carry) = (self.c_in.map(cut), self.carry.map(cut));
        Some(Step::Gemm(Self { a, b, c_in, carry, c: cut(self.c), ..self.clone() }))
    }

    fn depth(&self) -> u64 {
        self.a.shape[self.dims()[0][1]]
    }

    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        let carry = carry(self.c.shape);
        let first = Self { c: carry, c_in: None, alpha: 1.0, beta: 0.0, ..self.over_depth(&(0..at)) };
        let rest = Self { carry: Some(carry), ..self.over_depth(&(at..self.depth())) };
        Some([first, rest].map(Step::Gemm))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Gemm(Self { c: output, input: self.input.stored(), acc: Dtype::F32, ..self.clone() })
    }

    fn rounds(&self) -> Vec<Round> {
        let sizes = [self.c.rows(), self.c.cols(), self.depth()];
        Product { precision: self.precision(), sizes, alpha: self.alpha.into(), beta: self.beta.into() }.rounds()
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let (alpha, beta) = (f64::from(self.alpha), f64::from(self.beta));
        let mut squares = 0.0;
        let element = |at: [u64; 4]| {
            let factors = (0..self.depth()).map(|k| self.factors(inputs, at, k));
            let products = factors.map(|(a, b)| alpha * f64::from(a) * f64::from(b));
            let terms = products.chain(self.c_in.map(|_| beta * f64::from(inputs[2](at))));
            terms.inspect(|term| squares += term * term).sum()
        };
        let values: Vec<f64> = self.c.positions().map(element).collect();
        Exact { magnitude: (squares / values.len() as f64).sqrt(), values, gain: 0.0 }
    }
}
