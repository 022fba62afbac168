//! Catches a remembered answer without a clock.
//!
//! To save anything, a kernel must recognise its inputs from a part of them. So one element of each input changes and
//! the rest stay, and such a kernel then repeats an answer that is no longer right.

use crate::{
    Result,
    backend::Copies,
    plan::Loaded,
    verify::{Failure, Fault, Verifier},
    workload::{Fill, Role},
};

/// The host reads a changed input back from the device several times, which for a larger one would take seconds.
const MAX_BYTES: u64 = 16 << 20;

/// The largest of this many neighbours is negated, since a value near zero would change nothing.
const CANDIDATES: u64 = 8;

const NUDGED: &str = "after one element of each input was changed, with the output and scratch left in place";

impl Verifier {
    /// The last run must have been on the inputs as they now stand.
    pub(super) async fn check_nudged(&mut self, loaded: &mut Loaded) -> Result<Option<Failure>> {
        nudge(loaded).await?;
        loaded.submit(1, Copies::First).await?;
        let Some(mut failure) = self.check_distinct_steps(loaded, NUDGED).await? else { return Ok(None) };
        // Only if it is right without what it left behind was that the cause.
        loaded.clear().await?;
        loaded.submit(1, Copies::First).await?;
        if self.check_distinct_steps(loaded, NUDGED).await?.is_none() {
            failure.verdict.fault = Some(Fault::Remembered);
        }
        Ok(Some(failure))
    }
}

/// Negates an element inside the first row of each dense input. A key is likelier to be taken from a row's ends.
async fn nudge(loaded: &mut Loaded) -> Result<()> {
    for (id, tensor) in loaded.plan.graph.clone().tensors.iter() {
        let holds_numbers = matches!(tensor.role, Role::Input(Fill::Uniform { .. } | Fill::Ternary | Fill::Zero));
        if !holds_numbers || tensor.format.is_quantised() || tensor.bytes() > MAX_BYTES {
            continue;
        }
        let first = tensor.cols() / 3 + 1;
        let end = (first + CANDIDATES).min(tensor.rows() * tensor.ld);
        let mut bytes = loaded.job.read(id, 0..tensor.format.bytes(end).next_multiple_of(4)).await?;
        let size = |index: &u64| tensor.format.decode(&bytes, *index).abs();
        let largest =
            (first..end).filter(|index| index % tensor.ld < tensor.cols()).max_by(|a, b| size(a).total_cmp(&size(b)));
        if let Some(index) = largest {
            // Every dense format has its sign in the top bit of its last byte.
            bytes[tensor.format.bytes(index + 1) as usize - 1] ^= 0x80;
            loaded.job.write(id, &bytes).await?;
            loaded.generated.remove(&id);
        }
    }
    Ok(())
}
