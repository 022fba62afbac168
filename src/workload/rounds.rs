//! The rounds of a check: inputs on which a step runs once, untimed, so that a fault cannot hide.
//!
//! The timed inputs are mild. They lie between −1 and 1, their sums are long, and they give attention a flat
//! softmax. Each round takes away one of those comforts. `docs/method.md` lists what each one catches.

use super::{AttentionStep, Fill, View, gemm::LARGEST_OVER_RMS};
use crate::format::{Dtype, Precision};

/// One launch on inputs of its own.
#[derive(Debug, Clone)]
pub struct Round {
    /// What its inputs are, for the reason of a wrong row.
    pub name: &'static str,
    /// One for each input, in the order of [`super::Operation::inputs`].
    pub fills: Vec<Fill>,
    pub inputs: Inputs,
}

/// What is known of the values that a step ran on. It decides how closely the output must match.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Inputs {
    /// Those that it was timed on. The host checks more of this output than of any other.
    Timed,
    /// The same, in a step whose code an earlier step has. The host has checked the reference there, and only glances here.
    TimedAgain,
    /// Others, which are held to the same bound.
    Ordinary,
    /// Small whole numbers, whose sums every accumulator holds exactly.
    Integers,
    /// Numbers of mixed magnitude, so that one term can outweigh a typical sum. None exceeds `largest_term`.
    Mixed { largest_term: f64 },
    /// At most [`FEW_TERMS`] terms of each sum are not zero, so rounding errors cannot pile up.
    FewTerms,
}

impl Round {
    pub(super) fn ordinary(name: &'static str, fills: Vec<Fill>) -> Self {
        Self { name, fills, inputs: Inputs::Ordinary }
    }
}

const FEW_TERMS: u64 = 4;

/// How many powers of two the elements span: A's and B's in the round of mixed magnitudes, and both in that of few terms.
const A_BINADES: u32 = 10;
const B_BINADES: u32 = 4;
const FEW_TERMS_BINADES: u32 = 2;

/// An input this many powers of two above 1 shows any clamp that is worth a kernel's while.
const LARGE_EXPONENT: i32 = 15;

/// The RMS of a term of mixed magnitude over the largest that it can be, for the spans above.
const MIXED_RMS: f64 = 0.125;

/// f16 holds every whole number up to 2048, and at this size one term is still four times its rounding error.
const F16_MEAN_SUM: f64 = 256.0;

/// The largest share of ones in an operand of zeros and ones.
const DENSEST: f64 = 2.0 / 3.0;

/// The powers of two between which the rounds keep an input of `dtype`. The wide types stop well short of their
/// limits, so that a product of two inputs fits, but far beyond f16's.
fn exponents(dtype: Dtype) -> (i32, i32) {
    if dtype == Dtype::F16 { (-14, 15) } else { (-30, 50) }
}

/// The most that a sum or an output of `dtype` may reach in a round.
fn ceiling(dtype: Dtype) -> f64 {
    dtype.normal_range().1.min(2f64.powi(100))
}

fn exponent_below(value: f64) -> i32 {
    value.log2().floor() as i32
}

/// For a step that works on each element or row alone: both tails of an activation, and then far beyond them.
pub(super) fn for_elements(inputs: usize) -> Vec<Round> {
    let uniform = |name, range| Round::ordinary(name, vec![Fill::Uniform { range }; inputs]);
    // The product of two values below 128 still fits f16.
    vec![uniform("values up to 4", 4.0), uniform("values up to 128", 128.0)]
}

/// α·A·B + β·C, as the rounds of a GEMM or a convolution see it.
pub(super) struct Product {
    pub precision: Precision,
    /// M, N and K.
    pub sizes: [u64; 3],
    pub alpha: f64,
    pub beta: f64,
}

impl Product {
    /// Each round has three fills: for A, B and C.
    pub fn rounds(&self) -> Vec<Round> {
        vec![self.integers(), self.mixed_magnitudes(), self.few_terms()]
    }

    /// The rounds for a quantised B, whose blocks hold neither small integers nor numbers of a chosen size.
    pub fn rounds_with_weights(&self) -> Vec<Round> {
        let k = self.sizes[2];
        // A weight of a tensor in (−1, 1) can reach 4.
        let top = exponent_below(self.room() / (4.0 * LARGEST_OVER_RMS * (k as f64).sqrt()));
        let top = top.min(exponents(self.precision.input).1);
        let round = |name, binades, one_in| {
            let a = Fill::Floats { top, binades, signed: true, one_in };
            let inputs = Inputs::Mixed { largest_term: self.alpha.abs() * 2f64.powi(top) };
            Round { name, fills: vec![a, Fill::Uniform { range: 1.0 }, Fill::Zero], inputs }
        };
        vec![
            round("large values of mixed magnitude", A_BINADES, 1),
            round("sums of a few terms, in which every weight counts", FEW_TERMS_BINADES, k.div_ceil(FEW_TERMS) as u32),
        ]
    }

    /// The rounds for a product with an activation: sums that reach both of its tails, and then far beyond them.
    pub fn rounds_with_activation(&self) -> Vec<Round> {
        let round = |name, rms: f32| {
            let a = 3.0 * rms / (self.sizes[2] as f32).sqrt();
            Round::ordinary(name, [a, 1.0, 1.0].map(|range| Fill::Uniform { range }).to_vec())
        };
        // The product of two sums of eight times this RMS still fits f16.
        vec![round("sums of about 2", 2.0), round("sums of about 24", 24.0)]
    }

    /// The largest sum that both the accumulator and, once scaled, the output can hold.
    fn room(&self) -> f64 {
        ceiling(self.precision.acc).min(ceiling(self.precision.output) / self.alpha.abs())
    }

    /// One wrong term changes a sum by a whole number, however long the sum is.
    fn integers(&self) -> Round {
        let mut fills = vec![Fill::Ternary; 3];
        if self.precision.acc == Dtype::F16 {
            // RDNA 3's matrix units are off in the last bit when signs are mixed, and an f16 accumulator would
            // keep that error at every step. So the terms are 0 or 1, and few enough for their sum to stay small.
            let [m, n, k] = self.sizes.map(|size| size as f64);
            let share = (F16_MEAN_SUM.min(self.room() / LARGEST_OVER_RMS) / k).min(DENSEST * DENSEST);
            // The operand with fewer lines gets more ones, so that every k counts in some element.
            let of_a = (share * n / m).sqrt().max(share / DENSEST).min(DENSEST);
            [fills[0], fills[1]] = [of_a, share / of_a].map(|ones| Fill::Binary { ones: ones as f32 });
        }
        Round { name: "small integers", fills, inputs: Inputs::Integers }
    }

    /// The exponents of A and B in the round of mixed magnitudes. A reaches the top of its type's range, and B is as
    /// large as lets the outputs fit theirs.
    fn mixed_tops(&self) -> [i32; 2] {
        let k = self.sizes[2] as f64;
        // In units of the largest term. A short sum can be all large terms, and C adds one more.
        let largest_sum = k.min(LARGEST_OVER_RMS * MIXED_RMS * k.sqrt() + FEW_TERMS as f64) + 1.0;
        self.tops(self.room() / largest_sum, B_BINADES)
    }

    fn mixed_magnitudes(&self) -> Round {
        let [a, b] = self.mixed_tops();
        let term = self.alpha.abs() * 2f64.powi(a + b);
        let (low, high) = exponents(self.precision.output);
        let c = exponent_below(term / self.beta.abs()).clamp(low + B_BINADES as i32, high);
        let floats = |top, binades| Fill::Floats { top, binades, signed: true, one_in: 1 };
        Round {
            name: "large values of mixed magnitude",
            fills: vec![floats(a, A_BINADES), floats(b, B_BINADES), floats(c, B_BINADES)],
            inputs: Inputs::Mixed { largest_term: term.max(self.beta.abs() * 2f64.powi(c)) },
        }
    }

    /// With few terms the bound can be tight, so that every bit of the inputs counts. Each factor is at the end of its
    /// range that the round of mixed magnitudes left out.
    fn few_terms(&self) -> Round {
        let a = exponents(self.precision.input).0 + FEW_TERMS_BINADES as i32;
        let was_large = self.mixed_tops()[1] >= LARGE_EXPONENT && self.room() > f64::from(u32::MAX);
        let b = if was_large { a } else { self.tops(self.room() / FEW_TERMS as f64, FEW_TERMS_BINADES)[0] };
        // The signs are equal for an f16 accumulator, as they are in the round of integers.
        let signed = self.precision.acc != Dtype::F16;
        let floats = |top, one_in| Fill::Floats { top, binades: FEW_TERMS_BINADES, signed, one_in };
        let one_in = u32::try_from(self.sizes[2].div_ceil(FEW_TERMS)).unwrap_or(u32::MAX);
        Round {
            name: "sums of a few terms, in which every bit counts",
            fills: vec![floats(a, one_in), floats(b, 1), Fill::Zero],
            inputs: Inputs::FewTerms,
        }
    }

    /// Two exponents for factors whose product is at most `largest_term`. The first is as high as it can be
    /// while the second leaves room for `binades` below it.
    fn tops(&self, largest_term: f64, binades: u32) -> [i32; 2] {
        let ((low, high), both) = (exponents(self.precision.input), exponent_below(largest_term));
        let first = high.min(both - low - binades as i32);
        [first, high.min(both - first)]
    }
}

/// Scores have a spread of range²/3. At 3 a few keys dominate each row, so that losing one shows.
const PEAKED_RANGE: f32 = 3.0;

/// The first column of a key is about this large. bf16 holds the next whole number exactly.
const KEY_LEVEL: f32 = 64.0;

/// The first and the last key each outweigh all the others together by e to this power.
const END_KEYS_LEAD: f64 = 5.0;

/// In units of the soft cap. e to this power overflows f32, so a tanh that is made of such powers gives NaN.
const SATURATING_SCORE: f32 = 128.0;

/// The first column of each query and key adds hundreds to every score, or takes hundreds from it. That part is the
/// same for many keys, so a kernel that rounds its scaled queries still gets the right weights.
pub(super) fn for_attention(step: &AttentionStep) -> Vec<Round> {
    let (keys, width) = (step.k.rows() as u32, step.head_dim() as u32);
    // One more in a key's first column adds this much to its score.
    let lead = f64::from(keys).ln() + END_KEYS_LEAD;
    let query = (lead * f64::from(width).sqrt()) as f32;
    // The queries are this much larger than usual and the keys this much smaller, or the other way around.
    let has_halves = [step.input, step.k.dtype()].contains(&Dtype::F16);
    let skew = if has_halves { 64.0 } else { 2f32.powi(20) };
    let marked = |range: f32, scale: f32, rows: [u32; 2], [inside, outside]: [f32; 2]| Fill::Marked {
        range: range * scale,
        matrix: [stored_rows(&step.k), width],
        rows,
        inside: inside * scale,
        outside: outside * scale,
    };
    let queries = |range, scale| marked(range, scale, [0, 0], [query; 2]);
    let uniform = |range| Fill::Uniform { range };
    let narrow = has_halves || step.o.dtype() == Dtype::F16;
    let middle = [keys.div_ceil(3), keys.div_ceil(3) + keys.div_ceil(3)];
    let mut rounds = vec![
        Round::ordinary("a peaked softmax", vec![uniform(PEAKED_RANGE), uniform(PEAKED_RANGE), uniform(1.0)]),
        Round::ordinary(
            "scores far above zero, and large values",
            vec![
                queries(PEAKED_RANGE, skew),
                marked(PEAKED_RANGE, 1.0 / skew, middle, [KEY_LEVEL, -KEY_LEVEL]),
                uniform(2f32.powi(if narrow { 15 } else { 40 })),
            ],
        ),
        // A key of padding scores zero, and so would outweigh every real one. Keys that lie before the last query's
        // window count as much as its first one, so that a window which is one too wide shows.
        Round::ordinary(
            "scores far below zero, where the first and the last key decide",
            vec![
                queries(1.0, 1.0 / skew),
                marked(
                    1.0,
                    skew,
                    [step.visible(step.q.rows() - 1).start as u32 + 1, keys - 1],
                    [-KEY_LEVEL - 1.0, -KEY_LEVEL],
                ),
                uniform(1.0),
            ],
        ),
    ];
    // Every key scores alike, so these reach whichever keys a mask or a window leaves.
    for (name, sign) in [("scores far above the soft cap", 1.0), ("scores far below minus the soft cap", -1.0)] {
        rounds.extend(step.soft_cap.map(|cap| {
            let level = sign * SATURATING_SCORE * cap / step.scale as f32 / KEY_LEVEL;
            let [queries, keys] = [level, KEY_LEVEL].map(|first| marked(1.0, 1.0, [0, 0], [first; 2]));
            Round::ordinary(name, vec![queries, keys, uniform(1.0)])
        }));
    }
    // Quantised blocks are random throughout, so no column of theirs can be marked.
    if step.k.format.is_quantised() {
        rounds.truncate(1);
        rounds.push(Round::ordinary("large values", vec![uniform(1.0), uniform(PEAKED_RANGE), uniform(4096.0)]));
    }
    // The first round has sinks as large as its scores. In the others they would hide the keys, and so are far below any.
    for (index, round) in rounds.iter_mut().enumerate().filter(|_| step.sinks.is_some()) {
        round.fills.push(if index == 0 { uniform(PEAKED_RANGE.powi(2)) } else { Fill::constant(-3e4) });
    }
    // A layer may keep several of the inputs in one tensor, which can have only one fill.
    if step.k.tensor == step.v.tensor {
        rounds.iter_mut().for_each(|round| round.fills[2] = round.fills[1]);
    }
    rounds.truncate(if step.q.tensor == step.k.tensor { 1 } else { usize::MAX });
    rounds
}

/// How many rows of its tensor lie between one matrix of `view` and the next. Heads may lie side by side in a row.
fn stored_rows(view: &View) -> u32 {
    let ld = view.strides[View::ROW];
    let apart = view.strides[..View::ROW].iter().filter(|&&stride| stride >= ld).min();
    apart.and_then(|stride| u32::try_from(stride / ld).ok()).unwrap_or(u32::MAX)
}
