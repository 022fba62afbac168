//! Checks every element of a step's output.
//!
//! The device compares the output with that of a simple reference kernel. The host checks the
//! reference, and the comparison, in f64 on some blocks. So a driver that runs nothing cannot pass.

mod bounds;
pub mod cause;
mod fault;
mod host;
mod known;
mod locate;
mod loop_cap;
mod outliers;
mod pattern;
mod rehearsal;
mod softfloat;
mod steps;
mod unseen;
mod walk;

use self::{
    bounds::Tolerance,
    fault::{Element, Mismatch},
};
pub use self::{bounds::typical_bound, fault::Fault};
use crate::{
    Result,
    kernel::{Lowered, Summary, harness, planner},
    plan::{Loaded, Lowerings, Plan, band_elements},
    shader::{Arithmetic, Expected, Launch},
    workload::{ALIGN_BYTES, Exact, Fill, HostInput, Inputs, PointwiseStep, Step, TensorId, View},
};

/// What a check found.
#[derive(Debug, Clone, Default)]
pub struct Verdict {
    /// The largest error, if the comparison got that far and every element is finite.
    pub error: Option<f64>,
    pub bound: f64,
    pub fault: Option<Fault>,
    /// `kept` or `flushed`, for a load that computes on subnormal numbers.
    pub subnormals: Option<&'static str>,
}

impl Verdict {
    pub fn share_of_bound(&self) -> f64 {
        self.error.unwrap_or_default() / self.bound.max(f64::MIN_POSITIVE)
    }

    /// Bounds differ a little between the parts of an output. The record gets the error that came closest to its own.
    fn or_tighter(self, other: Self) -> Self {
        if self.error.is_none() || other.share_of_bound() > self.share_of_bound() { other } else { self }
    }
}

/// A check on other inputs than the timed ones, which found a fault.
#[derive(Debug, Clone)]
pub struct Failure {
    /// Its place in the plan, unless the fault is the whole plan's.
    pub step: Option<usize>,
    /// Which check it was, as the opening of a sentence.
    pub when: String,
    pub verdict: Verdict,
}

impl Failure {
    /// That of a model whose logits were not finite, though no step could be blamed.
    pub fn no_numbers(when: String) -> Self {
        Self { step: None, when, verdict: Verdict { fault: Some(Fault::NoNumbers), ..Verdict::default() } }
    }

    /// The first of `verdicts`, which are those of a plan's steps, that has a fault.
    fn first_of(verdicts: Vec<Verdict>, when: &str) -> Option<Self> {
        let (step, verdict) = verdicts.into_iter().enumerate().find(|(_, verdict)| verdict.fault.is_some())?;
        Some(Self { step: Some(step), when: when.to_owned(), verdict })
    }
}

pub struct Verifier {
    flops_per_launch: f64,
    /// A row checks the same step several times, and a model has the same steps in each layer.
    references: Lowerings,
    /// The work that the reference kernel has done, in FLOPs and milliseconds.
    pub reference_work: (f64, f64),
}

impl Verifier {
    /// `flops_per_launch` is the most work that one launch of the reference kernel may hold.
    pub fn new(flops_per_launch: f64) -> Self {
        Self { flops_per_launch, references: Lowerings::default(), reference_work: (0.0, 0.0) }
    }

    /// Checks what `step` last wrote, from the inputs as they now stand. `unit` is that of its kernel.
    async fn check_output(
        &mut self,
        loaded: &mut Loaded,
        step: &Step,
        unit: Option<Arithmetic>,
        inputs: Inputs,
    ) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        let mut mismatch = Mismatch { shape: step.output().1.shape, ..Mismatch::default() };
        for (origin, band) in bands(&loaded.plan, step) {
            let mut found = self.check_band(loaded, (&band, origin), unit, inputs, &mut mismatch).await?;
            let fault = found.fault.take();
            verdict = verdict.or_tighter(found);
            if fault.is_some() {
                return Ok(Verdict { fault, ..verdict });
            }
        }
        verdict.error = verdict.error.filter(|_| mismatch.not_finite == 0);
        mismatch.worst = verdict.error.map(|error| [error, verdict.bound]);
        let dtype = step.precision().output;
        let too_large = mismatch.first.iter().map(|it| it.expected).find(|it| it.abs() > dtype.normal_range().1);
        verdict.fault = match (mismatch.wrong, too_large.filter(|it| it.is_finite() && loaded.held.is_some())) {
            (0, _) => self.check_padding(loaded, step.output().1.tensor).await?,
            (_, Some(value)) => Some(Fault::Overflow { value, dtype }),
            _ => Some(Fault::Mismatch(Box::new(mismatch))),
        };
        Ok(verdict)
    }

    /// Elements past the bound go into `mismatch`; any other fault into the verdict.
    async fn check_band(
        &mut self,
        loaded: &mut Loaded,
        (band, origin): (&Step, [u64; 4]),
        unit: Option<Arithmetic>,
        inputs: Inputs,
        mismatch: &mut Mismatch,
    ) -> Result<Verdict> {
        let got = self.decoded(loaded, band.output().1).await?;
        let expected = loaded.job.tensors.scratch("expected", got.shape);
        let reference = band.as_reference(expected);
        loaded.fill(expected.tensor, 1, Fill::Poison).await?;
        self.run_reference(loaded, &reference, inputs).await?;

        let blocks = host::blocks(band, inputs, loaded.seed);
        let samples = host::samples(loaded, &blocks, [got, expected]).await?;
        let (mut answers, mut twins) = (Vec::new(), Vec::new());
        for ((_, part), sample) in blocks.iter().zip(&samples) {
            loaded.job.stop.check()?;
            answers.push(part.exact(&sample.inputs));
            if let (Some(Arithmetic::SoftFloat), Step::Gemm(gemm)) = (unit, part) {
                twins.push(Exact { values: softfloat::product(gemm, &sample.inputs), ..Exact::default() });
            }
        }
        let backend = loaded.plan.target.backend;
        let has_activations = matches!(band, Step::Gemm(it) if !loaded.generated.contains_key(&it.a.tensor));
        let tolerance_of = |step: &Step, unit, answers: &[Exact]| {
            let usual = Tolerance::new(step, inputs, unit, answers, backend);
            if has_activations { usual.for_uneven_rows(answers, step.precision().output) } else { usual }
        };
        let (tolerance, of_reference) = (tolerance_of(band, unit, &answers), tolerance_of(&reference, None, &answers));
        let failed = |fault| Ok(Verdict { error: None, bound: tolerance.bound, fault: Some(fault), subnormals: None });
        let sampled = Sampled { origin, blocks: &blocks, samples: &samples, answers: &answers };
        if let Some(element) = sampled.first_wrong(|it| &it.expected, &of_reference, 1.0) {
            return failed(Fault::Reference(element));
        }

        let Tolerance { bound, scale, by_row, flushed, .. } = tolerance;
        let against =
            Expected { view: expected, bound: bound as f32, scale: scale as f32, by_row, flushed: flushed as f32 };
        let summary = self.compare(loaded, got, Some(&against)).await?;
        if summary.seen != got.elements() {
            return failed(Fault::Unseen { seen: summary.seen, total: got.elements() });
        }
        let fault = if summary.wrong > 0 {
            let own = |answers: &[Exact]| tolerance_of(band, unit, answers);
            if summary.not_finite == 0
                && outliers::may_occur(loaded, band)
                && let Some(verdict) = outliers::judge(loaded, band, [got, expected], &tolerance, own).await?
            {
                return Ok(verdict);
            }
            mismatch.wrong += summary.wrong;
            mismatch.not_finite += summary.not_finite;
            locate::add_places(&mut loaded.job, ([got, expected], origin), &tolerance, mismatch).await?;
            None
        } else {
            // The output is within one bound of the reference, and that within one of the answer.
            let missed = sampled.first_wrong(|it| &it.got, &tolerance, 2.0);
            let inexact = Sampled { answers: &twins, ..sampled }.first_wrong(|it| &it.got, &tolerance, 0.0);
            missed.map(Fault::Missed).or(inexact.map(Fault::Inexact))
        };
        let error = (summary.not_finite < summary.seen).then_some(summary.worst.into());
        Ok(Verdict { error, bound, fault, subnormals: None })
    }

    /// The numbers that `output` holds, in a type that the comparison reads.
    async fn decoded(&mut self, loaded: &mut Loaded, output: View) -> Result<View> {
        if !output.format.is_quantised() {
            return Ok(output);
        }
        let y = loaded.job.tensors.scratch("decoded", output.shape);
        loaded.fill(y.tensor, 1, Fill::Poison).await?;
        let launches = self.reference(loaded, &Step::Pointwise(PointwiseStep::copy(output, y)))?;
        loaded.job.start_once(&launches).await.map(|()| y)
    }

    /// The launches with which the reference kernel computes `step`.
    fn reference(&mut self, Loaded { plan, job, .. }: &mut Loaded, step: &Step) -> Result<Vec<Launch>> {
        let mut lower = || harness::reference(step, &plan.target, &mut job.tensors, self.flops_per_launch);
        Ok(self.references.reuse_or(&[step], || Ok(Lowered { launches: lower()?, ..Lowered::default() }))?.launches)
    }

    /// Compiles the reference kernels of a plan of several steps side by side, which is quicker than as each is needed.
    async fn compile_references(&mut self, loaded: &mut Loaded) -> Result<()> {
        let distinct = loaded.plan.steps.iter().filter(|step| step.is_distinct).flat_map(|step| step.parts());
        let parts = distinct.flat_map(|part| bands(&loaded.plan, &part.placed_at(loaded.position)));
        let mut launches = Vec::new();
        for (_, band) in parts.collect::<Vec<_>>() {
            let expected = loaded.job.tensors.scratch("expected", band.output().1.shape);
            launches.extend(self.reference(loaded, &band.as_reference(expected))?);
        }
        loaded.job.compile_ahead(&launches).await
    }

    /// It is timed on a distinct step's real inputs, and on others if it is so long that it takes several launches.
    async fn run_reference(&mut self, loaded: &mut Loaded, step: &Step, inputs: Inputs) -> Result<()> {
        let launches = self.reference(loaded, step)?;
        if inputs == Inputs::TimedAgain || (inputs != Inputs::Timed && launches.len() == 1) {
            return loaded.job.start_once(&launches).await;
        }
        self.reference_work.1 += loaded.job.run_once(&launches).await?;
        self.reference_work.0 += step.flops();
        Ok(())
    }

    async fn compare(&self, loaded: &mut Loaded, got: View, expected: Option<&Expected>) -> Result<Summary> {
        let (launches, summary) = harness::compare(got, expected, &loaded.plan.target, &mut loaded.job.tensors)?;
        loaded.job.start_once(&launches).await?;
        Ok(Summary::decode(&loaded.job.read(summary, 0..Summary::BYTES).await?))
    }

    /// The elements between a tensor's rows belong to someone else, and must still be poison.
    async fn check_padding(&self, loaded: &mut Loaded, id: TensorId) -> Result<Option<Fault>> {
        let tensor = loaded.job.tensors[id].clone();
        let (rows, cols, ld) = (tensor.rows(), tensor.cols(), tensor.ld);
        if ld == cols {
            return Ok(None);
        }
        let padding = View {
            tensor: id,
            format: tensor.format,
            offset: cols,
            shape: [1, 1, rows, ld - cols],
            strides: [0, 0, ld],
        };
        let band = (band_elements(&loaded.plan.graph)
            .min((loaded.plan.target.limits.binding_bytes - 2 * ALIGN_BYTES) / 4)
            / ld)
            .max(1);
        let mut overwritten = 0;
        for first in (0..rows).step_by(band as usize) {
            overwritten +=
                self.compare(loaded, padding.narrow(View::ROW, &(first..rows.min(first + band))), None).await?.wrong;
        }
        Ok((overwritten > 0).then_some(Fault::Padding(overwritten)))
    }
}

/// The parts of `step` that are checked one after another, each with the place at which it starts.
fn bands(plan: &Plan, step: &Step) -> Vec<([u64; 4], Step)> {
    let binding_bytes = plan.target.limits.binding_bytes;
    planner::bands(step, band_elements(&plan.graph).min((binding_bytes - ALIGN_BYTES) / 4), binding_bytes)
}

/// The host's answers for some blocks of a band that starts at `origin`.
struct Sampled<'a> {
    origin: [u64; 4],
    blocks: &'a [host::Block],
    samples: &'a [host::Sample],
    answers: &'a [Exact],
}

impl Sampled<'_> {
    /// The first element of the samples' `output` that is more than `bounds` bounds from its answer.
    fn first_wrong(
        &self,
        output: fn(&host::Sample) -> &HostInput,
        tolerance: &Tolerance,
        bounds: f64,
    ) -> Option<Element> {
        self.blocks.iter().zip(self.samples).zip(self.answers).find_map(|(((block, step), sample), answer)| {
            let mut errors = tolerance.errors_of(output(sample), step.output().1, answer);
            let (element, _) = errors.find(|(_, error)| *error > bounds * tolerance.bound)?;
            let at = std::array::from_fn(|dim| self.origin[dim] + block[dim].start + element.at[dim]);
            Some(Element { at, ..element })
        })
    }
}
