//! Checks a whole model, whose activations do not outlast a run.
//!
//! The walk runs the model again from the same start, a step at a time, and checks each step as soon as it has run. It
//! keeps the activations of a whole layer apart. The run that is being checked must then have given the same tokens and
//! the same logits, bit for bit.

use std::collections::HashSet;

use super::{Failure, Fault, Verdict, Verifier, steps::Depth};
use crate::{
    Result,
    format::Format,
    plan::{Loaded, Produced},
    workload::{Fill, Inputs, Role, Turns},
};

impl Verifier {
    /// The verdicts on the last turn's steps, and the failure of an earlier turn or of the run that has `produced` this.
    pub(super) async fn walk(
        &mut self,
        loaded: &mut Loaded,
        turns: &Turns,
        produced: &Produced,
        depth: Depth,
    ) -> Result<(Vec<Verdict>, Option<Failure>)> {
        loaded.job.rehome(&loaded.plan.sharing.checked);
        loaded.refill_state().await?;
        loaded.begin_turns(turns).await?;
        // The last turn finds the cache full. An early one is checked too, since it has keys that it must not see.
        let (last, mut early_failure) = (turns.count - 1, None);
        let early = Some(turns.count / 3).filter(|&turn| turn < last && depth == Depth::Every);
        if let Some(turn) = early {
            loaded.take_turns(turns, 0..turn).await?;
            let verdicts = self.walk_turn(loaded, turns, turn, Depth::Distinct).await?;
            early_failure = Failure::first_of(verdicts, &format!("at token {turn}"));
        }
        loaded.take_turns(turns, early.map_or(0, |turn| turn + 1)..last).await?;
        let verdicts = self.walk_turn(loaded, turns, last, depth).await?;
        let walked = loaded.produced().await?.unwrap_or_default();
        loaded.job.rehome(&loaded.plan.sharing.timed);
        let differs = difference(produced, &walked).map(|fault| Failure {
            step: None,
            when: "beside the checked walk through its layers".to_owned(),
            verdict: Verdict { fault: Some(fault), ..Verdict::default() },
        });
        Ok((verdicts, early_failure.or(differs)))
    }

    async fn walk_turn(&mut self, loaded: &mut Loaded, turns: &Turns, turn: u64, depth: Depth) -> Result<Vec<Verdict>> {
        loaded.begin_turn(turns, turn)?;
        let verdicts = self.walk_steps(loaded, depth).await?;
        let next = loaded.job.read_all(turns.next).await?;
        loaded.tokens.push(next);
        Ok(verdicts)
    }

    /// A step that `depth` leaves out gets an empty verdict.
    pub(super) async fn walk_steps(&mut self, loaded: &mut Loaded, depth: Depth) -> Result<Vec<Verdict>> {
        let (mut verdicts, mut written) = (Vec::new(), HashSet::new());
        for index in 0..loaded.steps.len() {
            let outputs: Vec<_> = loaded.plan.steps[index].parts().iter().map(|part| part.output().1.tensor).collect();
            let inputs: Option<Inputs> = depth.inputs(&loaded.plan.steps[index]);
            for tensor in outputs {
                // What an earlier activation left in its buffer must not pass for an answer.
                if written.insert(tensor) && inputs.is_some() && loaded.plan.tensors[tensor].role == Role::Output {
                    loaded.fill(tensor, 1, Fill::Poison).await?;
                }
            }
            loaded.job.start(loaded.steps[index].clone()).await?;
            verdicts.push(match inputs {
                Some(inputs) => self.check_step(loaded, index, inputs).await?,
                None => Verdict::default(),
            });
        }
        Ok(verdicts)
    }
}

fn difference(run: &Produced, walked: &Produced) -> Option<Fault> {
    let words = run.logits.chunks(Format::F32.block_bytes() as usize).zip(walked.logits.chunks(4));
    let logits = words.filter(|(one, other)| one != other).count();
    let turn = run.tokens.iter().zip(&walked.tokens).skip(1).position(|(one, other)| one != other);
    (run != walked).then_some(Fault::Unrepeated { logits, turn })
}
