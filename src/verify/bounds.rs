//! How far an honest kernel may be from the answer. `docs/method.md` derives each term.
//!
//! An element's error is its difference from the answer over the larger of its own size and the
//! output's RMS. The bounds are statistical: worst-case ones would pass an output of all zeros.

use crate::{
    device::Backend,
    workload::{AttentionStep, Dtype, Exact, Graph, Operation, Precision, Step},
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

/// Roundoffs in a weight, for each unit of its score's size and of √head_dim.
const SCORE: f64 = 32.0;

/// Roundoffs of the input type that attention loses when it narrows its weights for the matrix units.
const NARROW_WEIGHTS: f64 = 6.0;

/// Below this many columns a row's RMS can be small by chance, and is no scale for its errors.
const MIN_ROW_FOR_RMS: u64 = 16;

/// Sums of this many values of −1, 0 and 1 stay far below 2048, up to which f16 holds every integer.
const MAX_EXACT_F16_DEPTH: u64 = 1 << 16;

/// Which values a step was run on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Inputs {
    /// Those that it is timed on.
    Real,
    /// See [`Operation::discriminating_inputs`].
    Discriminating,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tolerance {
    pub bound: f64,
    /// The least that a difference is divided by.
    pub scale: f64,
    /// Whether each row's own RMS raises `scale`.
    pub by_row: bool,
    /// A result of zero may stand for one up to this large.
    pub flushed: f64,
}

impl Tolerance {
    /// `samples` are the answers for some blocks of the step's output.
    pub fn new(step: &Step, inputs: Inputs, samples: &[Exact], runtime: Backend) -> Self {
        let Self { bound, scale, by_row, .. } = match step {
            Step::Gemm(gemm) => {
                for_product(step, gemm.alpha == 1.0 && [0.0, 1.0].contains(&gemm.beta.abs()), inputs, samples)
            }
            Step::Conv(_) => for_product(step, true, inputs, samples),
            Step::Norm(norm) => for_elements(step, norm.x.cols(), samples),
            Step::Pointwise(_) | Step::Rope(_) => for_elements(step, 1, samples),
            Step::Attention(attention) => for_attention(attention, samples),
        };
        // Below its smallest normal number, a format's error stops shrinking with the value.
        let least_normal = step.precision().output.normal_range().0;
        // WGSL and Vulkan let a device flush any subnormal result.
        let flushed = if runtime == Backend::Wgpu { least_normal } else { 0.0 };
        Self { bound: bound.min(MAX_BOUND), scale: scale.max(least_normal), by_row, flushed }
    }

    /// The error of a value against its right one, in a row whose right values are `row`. It is
    /// infinite for a value that is not finite.
    pub fn errors_in(&self, row: &[f64]) -> impl Fn(f64, f64) -> f64 + use<> {
        let scale = if self.by_row { self.scale.max(rms(row.iter().copied())) } else { self.scale };
        let flushed = self.flushed;
        move |got, expected| {
            let difference = if got == 0.0 { (expected.abs() - flushed).max(0.0) } else { (got - expected).abs() };
            if got.is_finite() { difference / scale.max(expected.abs()) } else { f64::INFINITY }
        }
    }
}

/// The bound for a workload on typical inputs in (−`range`, `range`), without running it. A workload of
/// several steps gets that of its longest product. Records carry it for the PyTorch script.
pub fn typical_bound(graph: &Graph, range: f32) -> Option<f64> {
    let products =
        graph.steps.iter().map(|(_, step)| step).filter(|step| graph.steps.len() == 1 || step.name() == "gemm");
    let step = products.max_by_key(|step| step.depth())?;
    let gain = if step.name() == "attention" { f64::from(range).powi(2) / 3.0 } else { 1.0 };
    Some(Tolerance::new(step, Inputs::Real, &[Exact { gain, ..Exact::default() }], Backend::Wgpu).bound)
}

fn rms(values: impl Iterator<Item = f64>) -> f64 {
    let (count, squares) = values.fold((0.0, 0.0), |(count, squares), value| (count + 1.0, squares + value * value));
    (squares / f64::max(count, 1.0)).sqrt()
}

/// A device may truncate when it narrows a result, which costs two roundoffs.
fn storing(output: Dtype) -> f64 {
    2.0 * output.roundoff()
}

/// The error of summing `depth` products of `input` in `acc`.
fn summing(depth: u64, input: Dtype, acc: Dtype) -> f64 {
    // True f32 never goes through a truncating unit, and is not allowed to seem to.
    let truncation = if input == Dtype::F32 { 0.0 } else { TRUNCATION * depth as f64 * Dtype::F32.roundoff() };
    (RANDOM_WALK * (depth as f64).sqrt() + EPILOGUE) * acc.roundoff() + truncation
}

/// The error of narrowing f32 inputs to tf32, by truncation at worst.
fn narrowing(input: Dtype) -> f64 {
    if input == Dtype::Tf32 { 2.0 * RANDOM_WALK * input.roundoff() } else { 0.0 }
}

/// `plain` says that the sums are not scaled, so that whole numbers stay whole.
fn for_product(step: &Step, plain: bool, inputs: Inputs, samples: &[Exact]) -> Tolerance {
    let Precision { input, acc, output } = step.precision();
    let holds_every_sum = output == Dtype::F32 || (output == Dtype::F16 && step.depth() <= MAX_EXACT_F16_DEPTH);
    let bound = match inputs {
        Inputs::Real => summing(step.depth(), input, acc) + narrowing(input) + storing(output),
        Inputs::Discriminating if plain && holds_every_sum => 0.0,
        Inputs::Discriminating => EPILOGUE * Dtype::F32.roundoff() + storing(output),
    };
    Tolerance { bound, scale: overall_rms(samples), ..Tolerance::default() }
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

fn overall_rms(samples: &[Exact]) -> f64 {
    let values = rms(samples.iter().flat_map(|sample| sample.values.iter().copied()));
    values.max(rms(samples.iter().map(|sample| sample.magnitude)))
}

fn for_attention(step: &AttentionStep, samples: &[Exact]) -> Tolerance {
    let largest = |field: fn(&Exact) -> f64| samples.iter().map(field).fold(0.0, f64::max);
    let spread = largest(|sample| sample.gain);
    let scores = SCORE * spread * ((step.head_dim() as f64).sqrt() + 2.0);
    let weights = if step.input == Dtype::F32 { 0.0 } else { NARROW_WEIGHTS * step.input.roundoff() };
    let bound = (FUNCTIONS + scores) * Dtype::F32.roundoff()
        + summing(step.depth(), step.input, Dtype::F32)
        + weights
        + (1.0 + spread) * narrowing(step.input)
        + storing(step.o.dtype());
    let scale = if step.head_dim() < MIN_ROW_FOR_RMS { largest(|sample| sample.magnitude) } else { 0.0 };
    Tolerance { bound, scale, by_row: true, ..Tolerance::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;

    fn bound(id: &str, inputs: Inputs) -> f64 {
        let graph = id.parse::<Workload>().unwrap().graph(1.0).unwrap();
        let sample = Exact { values: vec![1.0], magnitude: 1.0, gain: 1.0 / 3.0 };
        Tolerance::new(&graph.steps[0].1, inputs, &[sample], Backend::Wgpu).bound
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
            assert_eq!(format!("{:.1e}", bound(id, Inputs::Real)), documented, "{id}");
            let graph = id.parse::<Workload>().unwrap().graph(1.0).unwrap();
            assert_eq!(typical_bound(&graph, 1.0), Some(bound(id, Inputs::Real)), "{id}");
        }
    }

    #[test]
    fn no_bound_lets_zeros_pass_and_small_integers_must_be_exact() {
        assert_eq!(bound("gemm/f16/m=1,n=1,k=1000000,acc=f16", Inputs::Real), MAX_BOUND);
        assert_eq!(bound("gemm/f16/m=4096,acc=f16", Inputs::Discriminating), 0.0);
    }
}
