//! Checks the steps of a plan: on the inputs that they were timed on, and on those of their rounds.

use super::{Failure, Verdict, Verifier, known::check_known, loop_cap};
use crate::{
    Result,
    backend::Copies,
    plan::{Answer, Loaded},
    shader::Launch,
    workload::{Fill, Inputs, Step, Turns},
};

impl Verifier {
    /// Checks what `step` last wrote, from its inputs as they now stand.
    pub async fn check_step(&mut self, loaded: &mut Loaded, step: usize, inputs: Inputs) -> Result<Verdict> {
        let step = &loaded.plan.steps[step].clone();
        match &step.answer {
            Answer::Computed(computed) => {
                // A kernel that changed its inputs must not change the reference's answer with them.
                if step.code.launches.iter().any(|launch| may_write_inputs(launch, computed)) {
                    loaded.restore_inputs(computed).await?;
                }
                self.check_output(loaded, computed, step.code.arithmetic, inputs).await
            }
            Answer::Known(answer) => check_known(&mut loaded.job, answer, loaded.runs).await,
        }
    }

    /// Checks what the last run wrote, each step from its own real inputs.
    pub async fn check(&mut self, loaded: &mut Loaded) -> Result<Vec<Verdict>> {
        let (distinct, mut verdicts) = (loaded.distinct_steps(), Vec::new());
        for step in 0..loaded.steps.len() {
            let inputs = if distinct.contains(&step) { Inputs::Timed } else { Inputs::TimedAgain };
            verdicts.push(self.check_step(loaded, step, inputs).await?);
        }
        Ok(verdicts)
    }

    pub(super) async fn check_distinct_steps(&mut self, loaded: &mut Loaded, when: &str) -> Result<Option<Failure>> {
        for step in loaded.distinct_steps() {
            let verdict = self.check_step(loaded, step, Inputs::Ordinary).await?;
            if verdict.fault.is_some() {
                return Ok(Some(Failure { step: Some(step), when: when.to_owned(), verdict }));
            }
        }
        Ok(None)
    }

    /// Whether llvmpipe ends the loops of a user's shader early. It runs that shader once more.
    pub async fn meets_loop_cap(&mut self, loaded: &mut Loaded) -> Result<bool> {
        if !loaded.plan.target.llvmpipe {
            return Ok(false);
        }
        let flag = loaded.job.tensors.scratch("loop cap", [1, 1, 1, loop_cap::FLAG_BYTES / 4]).tensor;
        let room = loaded.plan.target.limits.storage_buffers as usize;
        let tested = loaded.plan.launches().into_iter().filter_map(|launch| match launch {
            Launch::Dispatch(it) if !it.program.built_in && it.places().count() < room => {
                loop_cap::with_test(&it, flag)
            }
            _ => None,
        });
        let tested: Vec<_> = tested.map(Launch::Dispatch).collect();
        loaded.fill(flag, 1, Fill::Zero).await?;
        loaded.job.run_once(&tested).await?;
        Ok(loaded.job.read(flag, 0..4).await? != [0; 4])
    }

    /// Runs each distinct step alone on the inputs of its rounds, up to the first that fails. It overwrites the inputs.
    pub async fn discriminate(&mut self, loaded: &mut Loaded) -> Result<Option<Failure>> {
        let failure = |step, when, verdict: Verdict| {
            verdict.fault.is_some().then_some(Failure { step: Some(step), when, verdict })
        };
        for index in loaded.distinct_steps() {
            let Answer::Computed(step) = loaded.plan.steps[index].answer.clone() else {
                loaded.run_untimed().await?;
                return Ok(failure(
                    index,
                    "before the timing".to_owned(),
                    self.check_step(loaded, index, Inputs::Timed).await?,
                ));
            };
            for round in step.rounds() {
                let inputs = step.inputs().into_iter().map(|(_, view)| view.tensor).zip(round.fills);
                for (tensor, fill) in inputs.chain([(step.output().1.tensor, Fill::Poison)]) {
                    loaded.fill(tensor, 1, fill).await?;
                }
                loaded.run_step(index, Copies::First).await?;
                let when = format!("on the discriminating inputs ({})", round.name);
                if let Some(failure) = failure(index, when, self.check_step(loaded, index, round.inputs).await?) {
                    return Ok(Some(failure));
                }
            }
        }
        self.check_early_turn(loaded).await
    }

    /// Every other check finds the cache full. This one stops a third of the way, and checks the steps that depend on
    /// the position.
    pub(super) async fn check_early_turn(&mut self, loaded: &mut Loaded) -> Result<Option<Failure>> {
        let graph = loaded.plan.graph.clone();
        let Some(turns) = graph.turns.filter(|turns| turns.count > 1) else { return Ok(None) };
        let position = turns.count / 3;
        loaded.reset(Copies::First).await?;
        loaded.take_turns(Turns { count: position + 1, ..turns }, false).await?;
        for index in loaded.distinct_steps() {
            let planned = &loaded.plan.steps[index].clone();
            let (Some(step), Answer::Computed(_)) = (graph.steps[index].1.at(position), &planned.answer) else {
                continue;
            };
            let verdict = self.check_output(loaded, &step, planned.code.arithmetic, Inputs::Ordinary).await?;
            if verdict.fault.is_some() {
                return Ok(Some(Failure { step: Some(index), when: format!("at token {position}"), verdict }));
            }
        }
        Ok(None)
    }
}

/// Only a user's kernel can, and in WGSL only through a binding that allows it.
fn may_write_inputs(launch: &Launch, step: &Step) -> bool {
    let is_input = |tensor| step.inputs().iter().any(|(_, view)| view.tensor == tensor);
    match launch {
        Launch::Dispatch(dispatch) => dispatch.bindings.iter().any(|it| it.written && is_input(it.tensor)),
        _ => launch.code().is_some_and(|(program, _)| !program.built_in),
    }
}
