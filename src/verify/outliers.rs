//! Judges the outliers of a model that runs on its stored weights.
//!
//! Rounding errors are as large as a sum's terms, and attention magnifies them by the size of its scores. With generated
//! weights those are alike throughout a step, so a few sampled blocks set the tolerance for all of it. A few of a real
//! model's columns and heads have far larger ones, and by the others' measure a right answer would be wrong there. So the
//! host computes each element that is in doubt in f64, and takes its tolerance from that answer in place of the samples'.

use super::{Verdict, bounds::Tolerance, host, locate};
use crate::{
    Result,
    plan::Loaded,
    workload::{Exact, Step, View},
};

/// How many elements have their inputs read back together.
const TOGETHER: usize = 256;

/// Whether `step` reads stored weights, or what has come of them.
pub fn may_occur(loaded: &Loaded, step: &Step) -> bool {
    loaded.held.is_some() && step.inputs().iter().any(|(_, view)| !loaded.generated.contains_key(&view.tensor))
}

/// The verdict on the `outputs` of `step`, which are the kernel's and the reference's, if each element that is past the
/// `usual` tolerance is within the one that `own` gives for its answer.
pub async fn judge(
    loaded: &mut Loaded,
    step: &Step,
    outputs: [View; 2],
    usual: &Tolerance,
    own: impl Fn(&[Exact]) -> Tolerance,
) -> Result<Option<Verdict>> {
    let (mut worst, mut doubted) = (0.0, Vec::new());
    locate::each_row(&mut loaded.job, (outputs, [0; 4]), usual, |row| {
        for (element, error) in row {
            if *error > usual.bound { doubted.push(element.at) } else { worst = error.max(worst) }
        }
    })
    .await?;
    let mut tightest = Verdict { error: Some(worst), bound: usual.bound, ..Verdict::default() };
    for places in doubted.chunks(TOGETHER) {
        let mut blocks: Vec<_> = places.iter().map(|at| smallest_block(step, at)).collect();
        blocks.dedup_by(|one, other| one.0 == other.0);
        for ((_, part), sample) in blocks.iter().zip(host::samples(loaded, &blocks, outputs).await?) {
            let answer = part.exact(&sample.inputs);
            let tolerance = own(std::slice::from_ref(&answer));
            let errors = tolerance.errors_of(&sample.got, part.output().1, &answer).map(|(_, error)| error);
            let error = errors.fold(0.0, f64::max);
            if error > tolerance.bound {
                return Ok(None);
            }
            tightest =
                tightest.or_tighter(Verdict { error: Some(error), bound: tolerance.bound, ..Verdict::default() });
        }
    }
    Ok(Some(tightest))
}

fn smallest_block(step: &Step, at: &[u64; 4]) -> host::Block {
    let mut block = at.map(|index| index..index + 1);
    let part = host::narrowed(step, &mut block);
    (block, part)
}
