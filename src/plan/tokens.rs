//! Runs a whole model as its user would: the host sends tokens, submits the steps, and reads the next tokens back.

use super::Loaded;
use crate::{
    Result,
    device::{DeviceTime, Timing},
    workload::Turns,
};

impl Loaded {
    /// Takes the first `turns.count` turns, from the tokens that the device holds. The device's time is read only if
    /// `timed`, since that costs a submission of its own.
    pub async fn take_turns(&mut self, turns: Turns, timed: bool) -> Result<Timing> {
        let first = self.job.read(turns.tokens, 0..self.job.tensors[turns.tokens].bytes()).await?;
        self.sent_tokens = vec![first];
        self.job.take_turns(&self.submissions, turns, timed, &mut self.sent_tokens).await
    }

    /// The device's own time for one whole run, if the plan has turns.
    pub async fn device_ms(&mut self) -> Result<Option<f64>> {
        let Some(turns) = self.plan.graph.turns else { return Ok(None) };
        Ok(match self.take_turns(turns, true).await?.device {
            DeviceTime::Read { ms, .. } => Some(ms).filter(|&ms| ms > 0.0),
            _ => None,
        })
    }
}
