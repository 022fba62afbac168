//! The step that multiplies two matrices, as `gemm` and every linear layer of a model run it.

use std::ops::Range;

use super::{
    Constant, Epilogue, Exact, Fill, HostInput, Inputs, Operand, Operation, Round, Step, View, Weights,
    rounds::Product, weights::scales_for,
};
use crate::format::{Dtype, Precision};

/// No activation's slope is steeper than this.
const ACTIVATION_GAIN: f64 = 1.25;
/// A gate multiplies two sums, so each one's error grows with the other, which may be several times its RMS.
const GATE_GAIN: f64 = 4.0;

/// c = epilogue(α·(op(a)·op(b) + carry)) + β·c_in. The views are of the matrices as stored.
#[derive(Debug, Clone, PartialEq)]
pub struct GemmStep {
    pub a: View,
    pub b: View,
    /// The scales of a quantised `b`, where those are stored apart.
    pub b_scales: Option<View>,
    /// For a mixture of experts: the heads of `b` are the experts, and this has one's number for each product.
    pub pick: Option<View>,
    /// Where the planner has split the experts: those that `b` holds. Products that pick another are left unwritten.
    pub share: Option<Share>,
    pub c_in: Option<View>,
    /// The sums over an earlier part of K, when the planner has split it.
    pub carry: Option<View>,
    pub c: View,
    pub epilogue: Epilogue,
    pub trans_a: bool,
    pub trans_b: bool,
    pub alpha: f32,
    pub beta: f32,
    /// The precision at which `a` and `b` are multiplied: that of `a`, or tf32.
    pub input: Dtype,
    pub acc: Dtype,
}

/// Some of a mixture's experts, from the one numbered `first` on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Share {
    pub first: u64,
    /// How many experts the mixture has.
    pub of: u64,
}

impl GemmStep {
    /// Which of a mixture's experts `b` holds, be it all of them.
    pub fn experts(&self) -> Share {
        self.share.unwrap_or(Share { first: 0, of: self.b.shape[View::HEAD] })
    }

    /// Two steps, for the products that pick one of the first `at` experts of `b`, and for the others.
    pub fn split_experts(&self, at: u64) -> Option<[Step; 2]> {
        let (Share { first, of }, count) = (self.experts(), self.b.shape[View::HEAD]);
        let part = |range: Range<u64>| {
            let share = Some(Share { first: first + range.start, of });
            Step::Gemm(Self { share, ..self.with_b_narrowed(View::HEAD, &range) })
        };
        (self.pick.is_some() && (1..count).contains(&at)).then(|| [0..at, at..count].map(part))
    }

    /// The dimensions of `a` along M and K, and of `b` along N and K.
    pub fn dims(&self) -> [[usize; 2]; 2] {
        let (along_rows, along_cols) = ([View::ROW, View::COL], [View::COL, View::ROW]);
        [if self.trans_a { along_cols } else { along_rows }, if self.trans_b { along_rows } else { along_cols }]
    }

    /// N, which is twice the output's width under a gate.
    pub fn cols(&self) -> u64 {
        self.c.cols() * self.epilogue.sums()
    }

    /// Whether the codes of both operands are whole numbers, which can be multiplied as bytes.
    pub fn has_whole_codes(&self) -> bool {
        self.a.format.is_quantised() && self.b.format.whole_codes().is_some()
    }

    /// The rows of op(a) and the columns of op(b) in one product of the batch.
    fn factors(&self, inputs: &[HostInput], batch: u64, head: u64) -> [Vec<Vec<f32>>; 2] {
        let at = |head, r, c, transposed: bool| if transposed { [batch, head, c, r] } else { [batch, head, r, c] };
        let scales = 2 + usize::from(self.c_in.is_some());
        let pick = scales + usize::from(self.b_scales.is_some());
        let expert = self.pick.map_or(head, |_| inputs[pick]([batch, 0, 0, 0]) as u64);
        let group = self.b.format.scale_group();
        let scale = |col, k: u64| group.map_or(1.0, |group| inputs[scales]([batch, expert, col, k / group]));
        let row = |row| (0..self.depth()).map(|k| inputs[0](at(head, row, k, self.trans_a))).collect();
        let col =
            |col| (0..self.depth()).map(|k| inputs[1](at(expert, k, col, self.trans_b)) * scale(col, k)).collect();
        [(0..self.c.rows()).map(row).collect(), (0..self.cols()).map(col).collect()]
    }

    /// Every element of the output in order, from its place, its row of op(a), and its column of op(b), or two under a gate.
    pub fn each_element<T>(
        &self,
        inputs: &[HostInput],
        element: impl Fn([u64; 4], &[f32], &[Vec<f32>]) -> T,
    ) -> Vec<T> {
        let mut elements = Vec::new();
        for [batch, head, ..] in self.c.narrow(View::ROW, &(0..1)).narrow(View::COL, &(0..1)).positions() {
            let [rows, cols] = self.factors(inputs, batch, head);
            for (row, left) in (0..).zip(&rows) {
                let rights = (0..).zip(cols.chunks(self.epilogue.sums() as usize));
                elements.extend(rights.map(|(col, rights)| element([batch, head, row, col], left, rights)));
            }
        }
        elements
    }

    fn with_b_narrowed(&self, dim: usize, range: &Range<u64>) -> Self {
        let Weights { values, scales } = Weights { values: self.b, scales: self.b_scales }.narrow(dim, range);
        Self { b: values, b_scales: scales, ..self.clone() }
    }

    fn over_depth(&self, range: &Range<u64>) -> Self {
        let [[_, a_k], [_, b_k]] = self.dims();
        Self { a: self.a.narrow(a_k, range), ..self.with_b_narrowed(b_k, range) }
    }

    /// A round of the check with the `fills` of A, B and C, and with fitting ones for the other operands.
    fn round(&self, round: Round) -> Round {
        let fill = |(name, _): &Operand| match *name {
            "a" => round.fills[0],
            "b" => round.fills[1],
            "b_scales" => scales_for(self.b.format, round.fills[1]),
            "pick" => Fill::Indices { from: 0, below: self.b.shape[View::HEAD] as u32 },
            // The rounds leave room for one term beside the sum.
            "bias" if self.c_in.is_some() && round.inputs != Inputs::Integers => Fill::Zero,
            _ => round.fills[2],
        };
        Round { fills: self.inputs().iter().map(fill).collect(), ..round }
    }
}

impl Operation for GemmStep {
    fn name(&self) -> &'static str {
        "gemm"
    }

    fn inputs(&self) -> Vec<Operand> {
        let optional = [
            ("c_in", self.c_in),
            ("b_scales", self.b_scales),
            ("pick", self.pick),
            ("bias", self.epilogue.bias),
            ("carry", self.carry),
        ];
        let given = optional.into_iter().filter_map(|(name, view)| Some((name, view?)));
        [("a", self.a), ("b", self.b)].into_iter().chain(given).collect()
    }

    fn output(&self) -> Operand {
        ("c", self.c)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.input, acc: self.acc, output: self.c.dtype() }
    }

    fn flops(&self) -> f64 {
        2.0 * (self.epilogue.sums() as f64 * self.c.elements() as f64) * self.depth() as f64
    }

    fn bytes_moved(&self) -> f64 {
        // Of the experts, it reads no more than it has products.
        let read = self.pick.map_or(1.0, |pick| (pick.elements() as f64 / self.b.shape[View::HEAD] as f64).min(1.0));
        let bytes = |(name, view): &Operand| {
            view.format.bytes(view.distinct_elements()) as f64
                * if ["b", "b_scales"].contains(name) { read } else { 1.0 }
        };
        self.operands().iter().map(bytes).sum()
    }

    fn extra(&self) -> Option<&'static str> {
        match () {
            () if self.b.format.is_quantised() => Some("quantised weights"),
            () if self.pick.is_some() => Some("a choice of experts"),
            () => (!self.epilogue.is_empty()).then_some("a fused bias or activation"),
        }
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let own = vec![
            ("M", Constant::Size(self.c.rows())),
            ("N", Constant::Size(self.cols())),
            ("K", Constant::Size(self.depth())),
            ("BATCH", Constant::Size(self.c.shape[View::BATCH])),
            ("TRANS_A", Constant::Flag(self.trans_a)),
            ("TRANS_B", Constant::Flag(self.trans_b)),
            ("ALPHA", Constant::Real(self.alpha)),
            ("BETA", Constant::Real(self.beta)),
            ("ACC_F16", Constant::Flag(self.acc == Dtype::F16)),
        ];
        let share = self.share.map(|share| ("FIRST_EXPERT", Constant::Size(share.first)));
        own.into_iter().chain(self.epilogue.constants()).chain(share).collect()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let [[a_m, _], [b_n, _]] = self.dims();
        let each = if dim == View::COL { self.epilogue.sums() } else { 1 };
        let sums = each * range.start..each * range.end;
        let cut = |view: View| view.narrow(dim, range);
        let part = match dim {
            View::ROW => Self { a: self.a.narrow(a_m, range), ..self.clone() },
            View::COL => {
                let epilogue = Epilogue { bias: self.epilogue.bias.map(|it| it.narrow(dim, &sums)), ..self.epilogue };
                Self { epilogue, ..self.with_b_narrowed(b_n, &sums) }
            }
            View::HEAD if self.pick.is_some() => return None,
            _ => Self { a: cut(self.a), pick: self.pick.map(cut), ..self.with_b_narrowed(dim, range) },
        };
        let carry = self.carry.map(|carry| carry.narrow(dim, &sums));
        Some(Step::Gemm(Self { c_in: self.c_in.map(cut), carry, c: cut(self.c), ..part }))
    }

    fn depth(&self) -> u64 {
        self.a.shape[self.dims()[0][1]]
    }

    fn depth_granule(&self) -> u64 {
        // Shaders decode weights in runs of 32.
        if self.b.format.is_quantised() {
            self.b.format.block_elements().max(self.a.format.block_elements()).max(32)
        } else {
            1
        }
    }

    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        let [batch, heads, rows, _] = self.c.shape;
        let (carry, epilogue) = (carry([batch, heads, rows, self.cols()]), Epilogue::default());
        let first = Self { c: carry, c_in: None, epilogue, alpha: 1.0, beta: 0.0, ..self.over_depth(&(0..at)) };
        let rest = Self { carry: Some(carry), ..self.over_depth(&(at..self.depth())) };
        Some([first, rest].map(Step::Gemm))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Gemm(Self { c: output, input: self.input.stored(), acc: Dtype::F32, ..self.clone() })
    }

    fn rounds(&self) -> Vec<Round> {
        let sizes = [self.c.rows(), self.cols(), self.depth()];
        let beta = if self.c_in.is_none() && self.epilogue.bias.is_some() { 1.0 } else { self.beta.into() };
        let product = Product { precision: self.precision(), sizes, alpha: self.alpha.into(), beta };
        let rounds = match () {
            () if self.epilogue.activation.is_some() => product.rounds_with_activation(),
            // Blocks are generated only as random codes and scales.
            () if self.a.format.is_quantised() => {
                vec![Round::ordinary("codes of every size", vec![Fill::Uniform { range: 1.0 }; 3])]
            }
            () if self.b.format.is_quantised() => product.rounds_with_weights(),
            () => product.rounds(),
        };
        rounds.into_iter().map(|round| self.round(round)).collect()
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let (alpha, beta, Epilogue { bias, activation, gated }) =
            (f64::from(self.alpha), f64::from(self.beta), self.epilogue);
        let bias = bias.and(self.inputs().iter().position(|(name, _)| *name == "bias"));
        // An element of the product with its bias, and the sum of the squares of its terms.
        let sum = |left: &[f32], right: &[f32], col: u64| {
            let products = left.iter().zip(right).map(|(&a, &b)| alpha * f64::from(a) * f64::from(b));
            let terms = products.chain(bias.map(|bias| f64::from(inputs[bias]([0, 0, 0, col]))));
            terms.fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term))
        };
        let element = |at @ [.., col]: [u64; 4], left: &[f32], rights: &[Vec<f32>]| {
            let (first, squares) = sum(left, &rights[0], col * self.epilogue.sums());
            let (second, more) = if gated { sum(left, &rights[1], 2 * col + 1) } else { (1.0, 1.0) };
            let added = self.c_in.map_or(0.0, |_| beta * f64::from(inputs[2](at)));
            (activation.map_or(first, |it| it.of(first)) * second + added, (squares * more + added * added).sqrt())
        };
        let gain = activation.map_or(0.0, |_| if gated { GATE_GAIN } else { ACTIVATION_GAIN });
        Exact { gain, ..Exact::of_elements(self.each_element(inputs, element).into_iter()) }
    }
}
