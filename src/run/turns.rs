//! Runs a whole model as its user would: the host sends tokens, submits the steps, and reads the next tokens back.

use super::{loaded::Loaded, plan::Answer};
use crate::{
    Result,
    backend::Copies,
    device::{DeviceTime, Timing},
    verify::Failure,
    workload::{Inputs, Turns},
};

impl Loaded {
    /// Takes the first `turns.count` turns, from the tokens that the device holds. The device's time is read only if
    /// `timed`, since that costs a submission of its own.
    pub(super) async fn take_turns(&mut self, turns: Turns, timed: bool) -> Result<Timing> {
        let first = self.job.read(turns.tokens, 0..self.job.tensors[turns.tokens].bytes()).await?;
        self.sent_tokens = vec![first];
        self.job.take_turns(&self.submissions, turns, timed, &mut self.sent_tokens).await
    }

    /// The device's own time for one whole run, if the plan has turns.
    pub(super) async fn device_ms(&mut self) -> Result<Option<f64>> {
        let Some(turns) = self.plan.graph.turns else { return Ok(None) };
        Ok(match self.take_turns(turns, true).await?.device {
            DeviceTime::Read { ms, .. } => Some(ms).filter(|&ms| ms > 0.0),
            _ => None,
        })
    }

    /// Every other check finds the cache full. This one stops a third of the way, and checks the steps that depend on
    /// the position.
    pub(super) async fn check_early_turn(&mut self) -> Result<Option<Failure>> {
        let graph = self.plan.graph.clone();
        let Some(turns) = graph.turns.filter(|turns| turns.count > 1) else { return Ok(None) };
        let position = turns.count / 3;
        self.reset(Copies::First).await?;
        self.take_turns(Turns { count: position + 1, ..turns }, false).await?;
        for index in self.distinct_steps() {
            let planned = &self.plan.steps[index];
            let (Some(step), Answer::Computed(_)) = (graph.steps[index].1.at(position), &planned.answer) else {
                continue;
            };
            let verdict = self.verifier.check(&mut self.job, &step, planned.code.arithmetic, Inputs::Ordinary).await?;
            if verdict.fault.is_some() {
                return Ok(Some(Failure { step: Some(index), when: format!("at token {position}"), verdict }));
            }
        }
        Ok(None)
    }
}
