//! The step that computes attention, as `attention` and every layer of a model run it.

use std::ops::Range;

use super::{Constant, Exact, HostInput, Operand, Operation, Round, Step, View, rounds};
use crate::format::{Dtype, Precision};

#[derive(Debug, Clone, PartialEq)]
pub struct AttentionStep {
    pub q: View,
    pub k: View,
    pub v: View,
    /// For each head, one more score in the softmax, whose value is zero.
    pub sinks: Option<View>,
    /// The partial result over earlier keys, when the planner has split them.
    pub carry: Option<View>,
    pub o: View,
    /// `o` takes a partial result: each row unnormalised and padded to a multiple of four, then
    /// four more elements that begin with its maximum and its sum.
    pub partial: bool,
    /// Query `i` sees keys up to `i + diagonal`; all of them if there is none.
    pub diagonal: Option<i64>,
    /// Holds the diagonal on the device, in place of `diagonal`, so that one shader serves a cache that grows.
    pub position: Option<View>,
    /// A query sees only this many keys, the last of which is on the diagonal.
    pub window: Option<u64>,
    /// What the dot products are multiplied by.
    pub scale: f64,
    /// Each score s becomes cap · tanh(s / cap).
    pub soft_cap: Option<f32>,
    /// Query head `h` reads KV head `(h + first_head) / group`.
    pub group: u64,
    pub first_head: u64,
    /// The precision at which the inputs are multiplied: their own type, or tf32.
    pub input: Dtype,
}

impl AttentionStep {
    /// A causal mask is aligned bottom-right, or top-left where that would leave a query no key.
    pub fn new([q, k, v, o]: [View; 4], causal: bool) -> Self {
        let diagonal = causal.then(|| k.rows().saturating_sub(q.rows()) as i64);
        let group = q.shape[View::HEAD] / k.shape[View::HEAD];
        let (scale, input) = ((q.cols() as f64).sqrt().recip(), q.dtype());
        Self {
            q,
            k,
            v,
            sinks: None,
            carry: None,
            o,
            partial: false,
            diagonal,
            position: None,
            window: None,
            scale,
            soft_cap: None,
            group,
            first_head: 0,
            input,
        }
    }

    /// The same step without the keys that lie before every query's window.
    pub fn without_unseen_keys(&self) -> Self {
        match self.position {
            Some(_) => self.clone(),
            None => self.over_keys(&(self.visible(0).start.min(self.depth() - 1)..self.depth())),
        }
    }

    pub fn head_dim(&self) -> u64 {
        self.q.cols()
    }

    /// The keys that query `row` sees.
    pub(super) fn visible(&self, row: u64) -> Range<u64> {
        let Some(diagonal) = self.diagonal else { return 0..self.depth() };
        let end = (row + 1).saturating_add_signed(diagonal);
        self.window.map_or(0, |window| end.saturating_sub(window)).min(self.depth())..end.min(self.depth())
    }

    /// The unmasked query-key pairs of one head.
    pub fn pairs(&self) -> f64 {
        let (rows, keys) = (self.q.rows() as f64, self.depth() as f64);
        let triangle = |side: f64| side.max(0.0) * (side.max(0.0) + 1.0) / 2.0;
        // The pairs under a diagonal if keys never ran out, less those past the last key.
        let endless = |diagonal: f64| triangle(rows + diagonal) - triangle(diagonal);
        let under = |diagonal: f64| endless(diagonal) - endless(diagonal - keys);
        let before_window = |diagonal: f64| self.window.map_or(0.0, |window| under(diagonal - window as f64));
        self.diagonal.map_or(rows * keys, |diagonal| under(diagonal as f64) - before_window(diagonal as f64))
    }

    fn over_keys(&self, range: &Range<u64>) -> Self {
        let [k, v] = [self.k, self.v].map(|view| view.narrow(View::ROW, range));
        Self { k, v, diagonal: self.diagonal.map(|diagonal| diagonal - range.start as i64), ..self.clone() }
    }
}

impl Operation for AttentionStep {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn inputs(&self) -> Vec<Operand> {
        [("q", self.q), ("k", self.k), ("v", self.v)]
            .into_iter()
            .chain(self.sinks.map(|view| ("sinks", view)))
            .chain(self.carry.map(|view| ("carry", view)))
            .chain(self.position.map(|view| ("position", view)))
            .collect()
    }

    fn output(&self) -> Operand {
        ("o", self.o)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.input, acc: Dtype::F32, output: self.o.dtype() }
    }

    fn flops(&self) -> f64 {
        let [batch, heads, _, head_dim] = self.q.shape.map(|n| n as f64);
        2.0 * batch * heads * (head_dim + self.v.cols() as f64) * self.pairs()
    }

    fn extra(&self) -> Option<&'static str> {
        let has = [
            (self.window.is_some(), "a sliding window"),
            (self.k.format != self.q.format, "keys and values of another type"),
            (self.sinks.is_some(), "sinks"),
            (self.soft_cap.is_some(), "a soft cap"),
            (self.v.cols() != self.head_dim(), "a V head size of its own"),
            (self.head_dim() > 256, "heads over 256"),
            (self.position.is_some(), "a cache that grows"),
            (self.scale != (self.head_dim() as f64).sqrt().recip(), "a scale of its own"),
        ];
        has.into_iter().find(|it| it.0).map(|it| it.1)
    }

    fn bytes_moved(&self) -> f64 {
        self.without_unseen_keys().operands().iter().map(|(_, view)| view.distinct_bytes()).sum()
    }

    fn at(&self, position: u64) -> Option<Step> {
        // A cache that keeps only a window stops growing when it is full.
        let last = self.position.map(|_| position.min(self.depth() - 1))?;
        Some(Step::Attention(
            Self { position: None, diagonal: Some(last as i64), ..self.clone() }.over_keys(&(0..last + 1)),
        ))
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let [batch, heads, seq, head_dim] = self.q.shape.map(Constant::Size);
        // A diagonal that masks nothing, or everything, is one case however far out it lies.
        let (rows, keys) = (self.q.rows() as i64, self.depth() as i64);
        let diagonal = self.diagonal.unwrap_or(keys).clamp(-rows, keys + self.window.unwrap_or(0) as i64);
        // These are left out where they mean nothing, so that their names cannot clash with a user's.
        let rare = [
            (self.v.cols() != self.head_dim()).then(|| ("V_HEAD_DIM", Constant::Size(self.v.cols()))),
            self.window.map(|window| ("WINDOW", Constant::Size(window))),
            self.soft_cap.map(|cap| ("SOFT_CAP", Constant::Real(cap))),
        ];
        let usual = [
            ("BATCH", batch),
            ("HEADS", heads),
            ("SEQ", seq),
            ("KV_SEQ", Constant::Size(self.depth())),
            ("HEAD_DIM", head_dim),
            ("GROUP", Constant::Size(self.group)),
            ("FIRST_HEAD", Constant::Size(self.first_head)),
            ("CAUSAL", Constant::Flag(diagonal < keys - 1 || self.window.is_some() || self.position.is_some())),
            // A shader adds the position that the device holds to this.
            ("DIAGONAL", Constant::Signed(if self.position.is_some() { 0 } else { diagonal })),
            ("SCALE", Constant::Real(self.scale as f32)),
            ("PARTIAL", Constant::Flag(self.partial)),
        ];
        usual.into_iter().chain(rare.into_iter().flatten()).collect()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let mut part = Self { q: cut(self.q), o: cut(self.o), carry: self.carry.map(cut), ..self.clone() };
        match dim {
            View::BATCH => [part.k, part.v] = [self.k, self.v].map(cut),
            View::HEAD => {
                let (first, end) = (self.first_head + range.start, self.first_head + range.end);
                let kv_heads = first / self.group..end.div_ceil(self.group);
                [part.k, part.v] = [self.k, self.v].map(|view| view.narrow(dim, &kv_heads));
                part.sinks = self.sinks.map(cut);
                part.first_head = if part.k.shape[dim] == 1 { 0 } else { first % self.group };
            }
            View::ROW if self.position.is_none() => {
                part.diagonal = self.diagonal.map(|diagonal| diagonal + range.start as i64)
            }
            _ => return None,
        }
        Some(Step::Attention(part))
    }

    fn depth(&self) -> u64 {
        self.k.rows()
    }

    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        if self.position.is_some() {
            return None;
        }
        let [batch, heads, rows, _] = self.q.shape;
        let carry = carry([batch, heads, rows, self.v.cols().next_multiple_of(4) + 4]);
        let first = Self { o: carry, partial: true, sinks: None, ..self.over_keys(&(0..at)) };
        let rest = Self { carry: Some(carry), ..self.over_keys(&(at..self.depth())) };
        Some([first, rest].map(Step::Attention))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Attention(Self { o: output, input: self.input.stored(), ..self.clone() })
    }

    fn rounds(&self) -> Vec<Round> {
        rounds::for_attention(self)
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let (widths, cap) = ([self.q, self.k, self.v].map(|view| view.cols()), self.soft_cap.map(f64::from));
        let mut exact = Exact::default();
        for [batch, head, row, _] in self.q.narrow(View::COL, &(0..1)).positions() {
            let kv_head = (head + self.first_head) / self.group;
            let line = |input: usize, head, row| {
                (0..widths[input]).map(move |d| f64::from(inputs[input]([batch, head, row, d])))
            };
            let q: Vec<f64> = line(0, head, row).map(|q| q * self.scale).collect();
            let mut squares = 0.0;
            let score =
                |key| line(1, kv_head, key).zip(&q).map(|(k, q)| k * q).inspect(|term| squares += term * term).sum();
            let scores: Vec<f64> =
                self.visible(row).map(score).map(|it: f64| cap.map_or(it, |cap| cap * (it / cap).tanh())).collect();
            exact.gain = exact.gain.max((squares / scores.len() as f64).sqrt());
            // A capped score is as exact as the cap is, however small it is itself.
            exact.gain = exact.gain.max(cap.map_or(0.0, |cap| cap / (widths[0] as f64).sqrt()));

            let sink = self.sinks.map(|_| f64::from(inputs[3]([0, head, 0, 0])));
            let max = scores.iter().copied().chain(sink).fold(f64::MIN, f64::max);
            let sum: f64 = scores.iter().chain(&sink).map(|score| (score - max).exp()).sum();
            let (mut out, mut squares) = (vec![0.0; widths[2] as usize], 0.0);
            for (key, score) in self.visible(row).zip(&scores) {
                let weight = (score - max).exp() / sum;
                for (out, v) in out.iter_mut().zip(line(2, kv_head, key)) {
                    *out += weight * v;
                    squares += (weight * v).powi(2);
                }
            }
            exact.magnitude = exact.magnitude.max((squares / widths[2] as f64).sqrt());
            exact.values.extend(out);
        }
        exact
    }
}
