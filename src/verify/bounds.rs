//! How far an honest kernel may be from the answer. `docs/method.md` derives each term.
//!
//! An element's error is its difference from the answer over the larger of its own size and the
//! output's RMS. The bounds are statistical: worst-case ones would pass an output of all zeros.

use super::fault::Element;
use crate::{
    device::Backend,
    format::{Dtype, Precision},
    shader::Arithmetic,
    workload::{AttentionStep, DeltaRuleStep, Exact, Graph, HostInput, Inputs, Operation, Step, View},
};

/// An all-zero output has an error of 1, so no bound may come near that.
const MAX_BOUND: f64 = 0.5;

/// Rounding errors of a sum add up as a random walk. The worst of 16 million sums of K terms was
/// 2.5·√K roundoffs; this leaves a factor of two.
const RANDOM_WALK: f64 = 6.0;

/// Matrix units truncate as they accumulate, which errs in one direction: about K/46 roundoffs for
/// a typical element, and a few times that for the worst.
const TRUNCATION: f64 = 0.25;

/// Roundoffs for scaling by α, adding β·C, and the reference's own last steps.
const EPILOGUE: f64 = 8.0;

/// WGSL lets `exp`, roots and division be off by a few units in the last place.
const FUNCTIONS: f64 = 64.0;

/// Roundoffs that a recurrence's state loses to each token's decay, which may all err in one direction.
const DECAY: f64 = 4.0;

/// Roundoffs in a weight, for each unit of its score's size and of √head_dim.
const SCORE: f64 = 32.0;

/// Roundoffs of the input type that attention loses when it narrows its weights for the matrix units.
const NARROW_WEIGHTS: f64 = 6.0;

/// Roundoffs that a sum loses when each of its weights is rounded: 0.4 typically, and 2.5 at worst in 16 million.
const NARROW_DECODED: f64 = 4.0;
/// Below this many columns a row's RMS can be small by chance, and is no scale for its errors.
const MIN_ROW_FOR_RMS: u64 = 16;

/// Sums of this many values of −1, 0 and 1 stay far below 2048, up to which f16 holds every integer.
const MAX_EXACT_F16_DEPTH: u64 = 1 << 16;

/// RDNA 3's matrix units and dot products can be off in the last bits of a sum of small integers. A sum that may
/// have gone through them can be off by this share of one term, which leaves a wrong term in plain view.
const INTEGER_SLACK: f64 = 0.25;

/// Roundoffs of the accumulator in a sum of four terms. Four products and three additions that all truncate lose
/// eight, and scaling the sum loses four more.
const FEW_TERMS_F16: f64 = 12.0;

/// The same in f32, with room for terms that cancel and for matrix units, which align all terms to the largest.
const FEW_TERMS_F32: f64 = 32.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tolerance {
    pub bound: f64,
    /// The least that a difference is divided by.
    pub scale: f64,
    /// Whether each row's own RMS raises `scale`.
    pub by_row: bool,
    /// Whether the size of the terms of a block that the host computes does.
    pub by_block: bool,
    /// A result of zero may stand for one up to this large.
    pub flushed: f64,
}

impl Tolerance {
    /// `samples` are the answers for some blocks of the step's output, and `unit` is that of its kernel.
    pub fn new(step: &Step, inputs: Inputs, unit: Option<Arithmetic>, samples: &[Exact], runtime: Backend) -> Self {
        let Self { bound, scale, by_row, .. } = match step {
            Step::Gemm(gemm) => for_product(step, [gemm.alpha, gemm.beta], inputs, unit, samples),
            Step::Conv(_) => for_product(step, [1.0, 0.0], inputs, unit, samples),
            Step::Norm(norm) => for_elements(step, norm.x.cols(), samples),
            Step::Blend(blend) => for_elements(step, blend.logits.cols(), samples),
            Step::StoreBlocks(_) => for_elements(step, 1, samples),
            Step::ClampedGate(_) => for_elements(step, 2, samples),
            Step::ShortConv(conv) => for_elements(step, conv.weight.cols(), samples),
            Step::DeltaRule(rule) => for_delta_rule(step, rule, samples),
            Step::Top(_) => Self { scale: 1.0, ..Self::default() },
            Step::Pointwise(_) | Step::Rope(_) | Step::Embed(_) | Step::Quantise(_) => for_elements(step, 1, samples),
            Step::Attention(attention) => for_attention(attention, unit, samples),
        };
        // Below its smallest normal number, a format's error stops shrinking with the value.
        let least_normal = step.precision().output.normal_range().0;
        // WGSL and Vulkan let a device flush any subnormal result.
        let flushed = if runtime == Backend::Wgpu { least_normal } else { 0.0 };
        Self { bound: bound.min(MAX_BOUND), scale: scale.max(least_normal), by_row, by_block: false, flushed }
    }

    /// For a product whose rows of A are activations. Those differ in size, a real model's by thousands of times, and a row's
    /// rounding errors are as large as its own terms. So the middle one of the `samples` sets the least scale, and no large
    /// row can hide a fault in the others.
    pub fn for_uneven_rows(self, samples: &[Exact], output: Dtype) -> Self {
        let mut sizes: Vec<_> = samples.chunks(1).map(overall_rms).collect();
        sizes.sort_by(f64::total_cmp);
        let middle = sizes.get(sizes.len() / 2).map_or(self.scale, |&size| size.max(output.normal_range().0));
        Self { scale: self.scale.min(middle), by_row: true, by_block: true, ..self }
    }

    /// Each element that is `held` in a `block` of an output, with its error against the block's `answer`.
    pub fn errors_of<'a>(
        self,
        held: &'a HostInput,
        block: View,
        answer: &'a Exact,
    ) -> impl Iterator<Item = (Element, f64)> + 'a {
        let own = Self { scale: if self.by_block { self.scale.max(answer.magnitude) } else { self.scale }, ..self };
        let values = answer.values.chunks(block.cols() as usize).flat_map(move |row| {
            let error = own.errors_in(row);
            row.iter().map(move |&expected| (expected, error))
        });
        block.positions().zip(values).map(|(at, (expected, error))| {
            let got = f64::from(held(at));
            (Element { at, expected, got }, error(got, expected))
        })
    }

    /// The error of a value against its right one, in a row whose right values are `row`. It is
    /// infinite if either is not finite.
    pub fn errors_in(&self, row: &[f64]) -> impl Fn(f64, f64) -> f64 + Copy + use<> {
        let scale = if self.by_row { self.scale.max(rms(row.iter().copied())) } else { self.scale };
        let flushed = self.flushed;
        move |got, expected| {
            let difference = if got == 0.0 { (expected.abs() - flushed).max(0.0) } else { (got - expected).abs() };
            if got.is_finite() && expected.is_finite() { difference / scale.max(expected.abs()) } else { f64::INFINITY }
        }
    }
}

/// The bound for a workload on typical inputs in (−`range`, `range`), without running it. A workload of
/// several steps gets that of its longest product. Records carry it for the PyTorch script.
pub fn typical_bound(graph: &Graph, range: f32) -> Option<f64> {
    let products =
        graph.steps.iter().map(|(_, step)| step).filter(|step| graph.steps.len() == 1 || step.name() == "gemm");
    let step = products.max_by_key(|step| step.depth())?;
    let gain = match step {
        Step::Attention(_) => f64::from(range).powi(2) / 3.0,
        Step::Gemm(_) | Step::Conv(_) => 0.0,
        _ => 1.0,
    };
    Some(Tolerance::new(step, Inputs::Timed, None, &[Exact { gain, ..Exact::default() }], Backend::Wgpu).bound)
}

fn rms(values: impl Iterator<Item = f64>) -> f64 {
    let (count, squares) = values.fold((0.0, 0.0), |(count, squares), value| (count + 1.0, squares + value * value));
    (squares / f64::max(count, 1.0)).sqrt()
}

/// A device may truncate when it narrows a result, which costs two roundoffs.
fn storing(output: Dtype) -> f64 {
    2.0 * output.roundoff()
}

/// True f32 never goes through a truncating unit, and is not allowed to seem to.
fn truncating(depth: u64, input: Dtype) -> f64 {
    if input == Dtype::F32 { 0.0 } else { TRUNCATION * depth as f64 * Dtype::F32.roundoff() }
}

/// The error of summing `depth` products of `input` in `acc`.
fn summing(depth: u64, input: Dtype, acc: Dtype) -> f64 {
    (RANDOM_WALK * (depth as f64).sqrt() + EPILOGUE) * acc.roundoff() + truncating(depth, input)
}

/// The error of narrowing f32 inputs to tf32, by truncation at worst.
fn narrowing(input: Dtype) -> f64 {
    if input == Dtype::Tf32 { 2.0 * RANDOM_WALK * input.roundoff() } else { 0.0 }
}

/// The error of narrowing decoded weights to the activations' type, as a kernel must for the matrix units.
fn narrowing_weights(step: &Step) -> f64 {
    match step {
        Step::Gemm(gemm) if gemm.b.format.is_quantised() => NARROW_DECODED * gemm.input.roundoff(),
        _ => 0.0,
    }
}

fn for_product(
    step: &Step,
    [alpha, beta]: [f32; 2],
    inputs: Inputs,
    unit: Option<Arithmetic>,
    samples: &[Exact],
) -> Tolerance {
    let (Precision { input, acc, output }, depth, rms) = (step.precision(), step.depth(), overall_rms(samples));
    let on_matrix_units = matches!(unit, Some(Arithmetic::F32Matrix | Arithmetic::SplitF16Matrix));
    let of_sums = summing(depth, input, acc) + narrowing(input) + narrowing_weights(step);
    // Only a product with a fused activation has a gain.
    let gain = samples.iter().map(|sample| sample.gain).fold(0.0, f64::max);
    let usual =
        storing(output) + if gain > 0.0 { gain * (of_sums + FUNCTIONS * Dtype::F32.roundoff()) } else { of_sums };
    let epilogue = EPILOGUE * Dtype::F32.roundoff() + storing(output);
    let stays_whole = alpha == 1.0 && [0.0, 1.0].contains(&beta.abs());
    let holds_every_sum = output == Dtype::F32 || (output == Dtype::F16 && depth <= MAX_EXACT_F16_DEPTH);
    let (bound, scale) = match inputs {
        Inputs::Timed | Inputs::TimedAgain | Inputs::Ordinary => (usual, rms),
        Inputs::Mixed { largest_term } => (usual, rms.max(largest_term)),
        Inputs::Integers if input != Dtype::F32 || on_matrix_units => {
            // At this scale the bound amounts to the slack, and only a large output may be further off.
            (epilogue, INTEGER_SLACK * f64::from(alpha.abs()) / epilogue)
        }
        Inputs::Integers => (if stays_whole && holds_every_sum { 0.0 } else { epilogue }, rms),
        // f32 that is emulated on matrix units promises the usual bound, and no more.
        Inputs::FewTerms if input == Dtype::F32 && on_matrix_units => (usual.max(few_terms(step)), rms),
        Inputs::FewTerms => (few_terms(step), rms),
    };
    Tolerance { bound, scale, ..Tolerance::default() }
}

fn few_terms(step: &Step) -> f64 {
    let Precision { input, acc, output } = step.precision();
    let roundoffs = if acc == Dtype::F16 { FEW_TERMS_F16 } else { FEW_TERMS_F32 };
    roundoffs * acc.roundoff() + truncating(step.depth(), input) + narrowing(input) + storing(output)
}

/// For a few f32 operations on each element, after a sum of `terms`.
fn for_elements(step: &Step, terms: u64, samples: &[Exact]) -> Tolerance {
    let gain = samples.iter().map(|sample| sample.gain).fold(0.0, f64::max);
    let arithmetic = (FUNCTIONS + EPILOGUE * gain) * Dtype::F32.roundoff() + summing(terms, Dtype::F32, Dtype::F32);
    Tolerance {
        bound: arithmetic + storing(step.precision().output),
        scale: overall_rms(samples),
        ..Tolerance::default()
    }
}

/// Heads that forget slowly have far larger states than those that forget fast, so each row has its own scale.
fn for_delta_rule(step: &Step, rule: &DeltaRuleStep, samples: &[Exact]) -> Tolerance {
    let of_sums = for_elements(step, rule.k.cols(), samples);
    Tolerance { bound: of_sums.bound + DECAY * rule.tokens() as f64 * Dtype::F32.roundoff(), by_row: true, ..of_sums }
}

fn overall_rms(samples: &[Exact]) -> f64 {
    let values = rms(samples.iter().flat_map(|sample| sample.values.iter().copied()));
    values.max(rms(samples.iter().map(|sample| sample.magnitude)))
}

fn for_attention(step: &AttentionStep, unit: Option<Arithmetic>, samples: &[Exact]) -> Tolerance {
    let largest = |field: fn(&Exact) -> f64| samples.iter().map(field).fold(0.0, f64::max);
    let spread = largest(|sample| sample.gain);
    let scores = SCORE * spread * ((step.head_dim() as f64).sqrt() + 2.0);
    let weights = if step.input == Dtype::F32 { 0.0 } else { NARROW_WEIGHTS * step.input.roundoff() };
    // The matrix units are given a quantised cache rounded to f16.
    let is_narrowed = step.k.format.is_quantised() && unit == Some(Arithmetic::F16Matrix);
    let of_cache = if is_narrowed { (1.0 + spread) * NARROW_DECODED * Dtype::F16.roundoff() } else { 0.0 };
    let bound = (FUNCTIONS + scores) * Dtype::F32.roundoff()
        + summing(step.depth(), step.input, Dtype::F32)
        + weights
        + of_cache
        + (1.0 + spread) * narrowing(step.input)
        + storing(step.o.dtype());
    let scale = if step.v.cols() < MIN_ROW_FOR_RMS { largest(|sample| sample.magnitude) } else { 0.0 };
    Tolerance { bound, scale, by_row: true, ..Tolerance::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;

    fn tolerance(id: &str, inputs: Inputs) -> Tolerance {
        let graph = id.parse::<Workload>().unwrap().graph(1.0).unwrap();
        let gain = if id.starts_with("attention") { 1.0 / 3.0 } else { 0.0 };
        let sample = Exact { values: vec![1.0], magnitude: 1.0, gain };
        Tolerance::new(&graph.steps[0].1, inputs, None, &[sample], Backend::Wgpu)
    }

    fn bound(id: &str, inputs: Inputs) -> f64 {
        tolerance(id, inputs).bound
    }

    #[test]
    fn an_answer_that_is_no_number_passes_nothing() {
        let error = tolerance("gemm/f32/m=8", Inputs::Timed).errors_in(&[1.0]);
        assert_eq!([error(1.0, f64::NAN), error(0.0, f64::NAN), error(f64::NAN, 1.0)], [f64::INFINITY; 3]);
    }

    #[test]
    fn bounds_are_those_that_the_manual_gives() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/method.md")).unwrap();
        let table = manual.lines().skip_while(|line| !line.starts_with("| workload | bound")).skip(2);
        let rows: Vec<Vec<_>> =
            table.take_while(|line| line.starts_with('|')).map(|line| line.split('|').collect()).collect();
        assert!(rows.len() >= 6);
        for cells in rows {
            let (id, documented) = (cells[1].trim().trim_matches('`'), cells[2].trim());
            assert_eq!(format!("{:.1e}", bound(id, Inputs::Timed)), documented, "{id}");
            let graph = id.parse::<Workload>().unwrap().graph(1.0).unwrap();
            assert_eq!(typical_bound(&graph, 1.0), Some(bound(id, Inputs::Timed)), "{id}");
        }
    }

    #[test]
    fn a_huge_row_of_activations_hides_no_fault_in_the_others() {
        let samples = [1e3, 1.0, 1.0].map(|size| Exact { values: vec![size], magnitude: size, gain: 0.0 });
        let step = &"gemm/f16/m=64".parse::<Workload>().unwrap().graph(1.0).unwrap().steps[0].1;
        let tolerance =
            Tolerance::new(step, Inputs::Timed, None, &samples, Backend::Wgpu).for_uneven_rows(&samples, Dtype::F16);
        let passes = |row: f64| tolerance.errors_in(&[row])(0.1, 0.0) <= tolerance.bound;
        assert!(passes(1e3) && !passes(1.0));
    }

    #[test]
    fn no_bound_lets_zeros_pass_and_small_integers_must_be_exact_in_f32() {
        assert_eq!(bound("gemm/f16/m=1,n=1,k=1000000,acc=f16", Inputs::Timed), MAX_BOUND);
        assert_eq!(bound("gemm/f32/m=4096", Inputs::Integers), 0.0);
    }

    #[test]
    fn sums_of_16_bit_integers_may_be_off_in_their_last_bits_but_not_by_a_term() {
        for id in ["gemm/f16/m=4096,out_dtype=f32", "gemm/f16/m=4096", "gemm/f16/m=4096,acc=f16", "gemm/bf16/m=4096"] {
            let tolerance = tolerance(id, Inputs::Integers);
            let passes = |got, expected| tolerance.errors_in(&[])(got, expected) <= tolerance.bound;
            assert!(passes(1e-4, 0.0) && passes(-36.9999, -37.0), "{id}");
            assert!(!passes(1.0, 0.0) && !passes(-99.0, -100.0), "{id}");
        }
    }
}
