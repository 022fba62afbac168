//! The step that runs the recurrence of a gated DeltaNet.
//!
//! Each head has a state S, with a row for each column of a key. For each token in turn:
//!
//! ```text
//! α = exp(−exp(A) · softplus(a + bias))      β = sigmoid(b)
//! S ← α·S      S ← S + β·k·(v − kᵀS)      o = qᵀS / √key_dim
//! ```
//!
//! where q and k have been scaled to length 1.

use std::ops::Range;

use super::{Constant, Exact, Fill, HostInput, Operand, Operation, Round, Step, View};
use crate::format::{Dtype, Precision};

/// What is added to the square of a query's or a key's length, as in `transformers`.
const LENGTH_EPS: f32 = 1e-6;

#[derive(Debug, Clone, PartialEq)]
pub struct DeltaRuleStep {
    /// Head `h` of `v` takes head `(h + first_head) / group` of these two. Past their last, the count starts again.
    pub q: View,
    pub k: View,
    pub v: View,
    /// a and b, in one column.
    pub decays: View,
    pub strengths: View,
    /// A and the bias, as one row for each head.
    pub rates: View,
    /// S before the first token, in f32.
    pub state: View,
    /// For each head, a row of o for each token, and then S after the last. One tensor has both, since a step has one output.
    pub y: View,
    pub group: u64,
    pub first_head: u64,
}

impl DeltaRuleStep {
    pub fn tokens(&self) -> u64 {
        self.v.rows()
    }

    /// The rows of `y` for one head, one after the other.
    fn one_head(&self, inputs: &[HostInput], batch: u64, head: u64) -> Vec<f64> {
        let row = |input: usize, head, row, cols| -> Vec<f64> {
            (0..cols).map(|col| inputs[input]([batch, head, row, col]).into()).collect()
        };
        let (key_dim, cols) = (self.k.cols(), self.v.cols());
        let unit = |input, token| {
            let all = row(input, (head + self.first_head) / self.group % self.k.shape[View::HEAD], token, key_dim);
            let length = (all.iter().map(|it| it * it).sum::<f64>() + f64::from(LENGTH_EPS)).sqrt();
            all.into_iter().map(|it| it / length).collect::<Vec<_>>()
        };
        let times = |vector: &[f64], state: &[Vec<f64>], col: usize| {
            vector.iter().zip(state).map(|(it, row)| it * row[col]).sum::<f64>()
        };
        let [rate, bias] = [0, 1].map(|col| f64::from(inputs[5]([0, head, 0, col])));
        let (mut state, mut outputs): (Vec<_>, _) =
            ((0..key_dim).map(|it| row(6, head, it, cols)).collect(), Vec::new());
        for token in 0..self.tokens() {
            let (q, k, [a, b]) = (unit(0, token), unit(1, token), [3, 4].map(|input| row(input, head, token, 1)[0]));
            let softplus = (a + bias).max(0.0) + (-(a + bias).abs()).exp().ln_1p();
            let (decay, strength) = ((-rate.exp() * softplus).exp(), 1.0 / (1.0 + (-b).exp()));
            for (col, value) in row(2, head, token, cols).into_iter().enumerate() {
                let update = strength * (value - decay * times(&k, &state, col));
                state.iter_mut().zip(&k).for_each(|(row, k)| row[col] = decay * row[col] + k * update);
                outputs.push(times(&q, &state, col) / (key_dim as f64).sqrt());
            }
        }
        outputs.into_iter().chain(state.into_iter().flatten()).collect()
    }
}

impl Operation for DeltaRuleStep {
    fn name(&self) -> &'static str {
        "delta_rule"
    }

    fn inputs(&self) -> Vec<Operand> {
        let Self { q, k, v, decays, strengths, rates, state, .. } = *self;
        vec![
            ("q", q),
            ("k", k),
            ("v", v),
            ("decays", decays),
            ("strengths", strengths),
            ("rates", rates),
            ("state", state),
        ]
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.v.dtype(), acc: Dtype::F32, output: Dtype::F32 }
    }

    /// Each token reads the state twice and updates it once.
    fn flops(&self) -> f64 {
        6.0 * self.state.elements() as f64 * self.tokens() as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let own = [
            ("SEQ", Constant::Size(self.tokens())),
            ("KEY_DIM", Constant::Size(self.k.cols())),
            ("KEY_HEADS", Constant::Size(self.k.shape[View::HEAD])),
            ("GROUP", Constant::Size(self.group)),
            ("FIRST_HEAD", Constant::Size(self.first_head)),
            ("LENGTH_EPS", Constant::Real(LENGTH_EPS)),
        ];
        [&Constant::outer(&self.y)[..], &own].concat()
    }

    /// The columns of the state never meet, but its tokens follow one another.
    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let mut part = Self { v: cut(self.v), state: cut(self.state), y: cut(self.y), ..*self };
        match dim {
            View::BATCH => {
                [part.q, part.k, part.decays, part.strengths] = [self.q, self.k, self.decays, self.strengths].map(cut)
            }
            View::HEAD => {
                let (first, end) = (self.first_head + range.start, self.first_head + range.end);
                let (count, used) = (self.k.shape[dim], end.div_ceil(self.group) - first / self.group);
                let start = first / self.group % count;
                part.first_head = first;
                if start + used <= count {
                    [part.q, part.k] = [self.q, self.k].map(|it| it.narrow(dim, &(start..start + used)));
                    part.first_head %= self.group;
                }
                [part.decays, part.strengths, part.rates] = [self.decays, self.strengths, self.rates].map(cut);
            }
            View::ROW => return None,
            _ => {}
        }
        Some(Step::DeltaRule(part))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::DeltaRule(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        let round = |name, tokens, rates| {
            Round::ordinary(name, [vec![tokens; 5], vec![rates, Fill::Uniform { range: 1.0 }]].concat())
        };
        vec![
            // Most generated heads forget within a few tokens, and would hide a state that is lost between chunks.
            round("a long memory", Fill::Uniform { range: 2.0 }, Fill::constant(-4.0)),
            round("keys that are much alike", Fill::Binary { ones: 0.9 }, Fill::constant(-2.0)),
            round("decays that are 0 or 1", Fill::Uniform { range: 128.0 }, Fill::Uniform { range: 1.0 }),
        ]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let heads = self.y.narrow(View::ROW, &(0..1)).narrow(View::COL, &(0..1)).positions();
        Exact::of_elements(heads.flat_map(|[batch, head, ..]| self.one_head(inputs, batch, head)).map(|it| (it, it)))
    }
}
