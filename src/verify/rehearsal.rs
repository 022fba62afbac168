//! Runs a model on its stored weights before it is timed. Real values may overflow at any token, and the walk checks only some.

use super::{Failure, Verifier, steps::Depth};
use crate::{Result, format::Format, plan::Loaded, workload::Turns};

impl Verifier {
    /// Takes the turns one by one, up to the first whose logits are no numbers, and checks each step of that one. It also
    /// finds the turn that gives an end token, with which later runs end.
    pub async fn rehearse(&mut self, loaded: &mut Loaded) -> Result<Option<Failure>> {
        let turns = loaded.plan.graph.turns.clone().filter(|turns| turns.position.is_some());
        let Some((turns, held)) = turns.zip(loaded.held.as_ref()) else { return Ok(None) };
        let (first, end_tokens) = match held.prompt.is_empty() {
            true => (turns.first_position, Vec::new()),
            false => (0, held.given.stored.end_tokens.clone()),
        };
        for position in first..turns.first_position + turns.count {
            loaded.run_at(&turns, position).await?;
            let logits: Vec<f32> = bytemuck::pod_collect_to_vec(&loaded.job.read_all(turns.logits).await?);
            if !logits.iter().all(|logit| logit.is_finite()) {
                return self.check_at(loaded, &turns, first..position).await;
            }
            let token = Format::F32.decode(&loaded.job.read_all(turns.next).await?, 0) as u32;
            if position >= turns.first_position && end_tokens.contains(&token) {
                loaded.end_after(position - turns.first_position + 1);
                break;
            }
        }
        loaded.refill_state().await.map(|()| None)
    }

    /// Checks each step of the turn that follows those at the `earlier` positions.
    async fn check_at(
        &mut self,
        loaded: &mut Loaded,
        turns: &Turns,
        earlier: std::ops::Range<u64>,
    ) -> Result<Option<Failure>> {
        loaded.job.rehome(&loaded.plan.sharing.checked);
        loaded.refill_state().await?;
        for position in earlier.clone() {
            loaded.run_at(turns, position).await?;
        }
        loaded.stand_at(turns, earlier.end).await?;
        let verdicts = self.walk_steps(loaded, Depth::Every).await?;
        loaded.job.rehome(&loaded.plan.sharing.timed);
        let when = format!("at position {}", earlier.end);
        Ok(Failure::first_of(verdicts, &when).or(Some(Failure::no_numbers(when))))
    }
}
