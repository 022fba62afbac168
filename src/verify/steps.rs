//! Checks the steps of a plan: on the inputs that they were timed on, and on those of their rounds.

use super::{Failure, Verdict, Verifier, known::check_known, loop_cap};
use crate::{
    Result,
    backend::Copies,
    plan::{Answer, Loaded, PlannedStep, Produced},
    shader::Launch,
    workload::{Fill, Inputs, Role, Round, Step, TensorId, Tensors},
};

/// Which steps a check takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// All of them, on the inputs that they were timed on.
    Every,
    /// Those that stand for the others, on new inputs.
    Distinct,
}

impl Depth {
    /// What is known of the inputs of `step`, if it is to be checked.
    pub fn inputs(self, step: &PlannedStep) -> Option<Inputs> {
        match self {
            Self::Every => Some(if step.is_distinct { Inputs::Timed } else { Inputs::TimedAgain }),
            Self::Distinct => step.is_distinct.then_some(Inputs::Ordinary),
        }
    }
}

impl Verifier {
    /// Checks what `step` last wrote, from its inputs as they now stand.
    pub(super) async fn check_step(&mut self, loaded: &mut Loaded, step: usize, inputs: Inputs) -> Result<Verdict> {
        let PlannedStep { answer, code, .. } = loaded.plan.steps[step].clone();
        let parts = match answer {
            Answer::Known(answer) => return check_known(&mut loaded.job, &answer, loaded.runs).await,
            Answer::Computed(parts) => parts,
        };
        let mut worst = Verdict::default();
        for part in parts.iter().map(|part| part.placed_at(loaded.position)).collect::<Vec<_>>() {
            // A kernel that changed its inputs must not change the reference's answer with them.
            if code.launches.iter().any(|launch| may_write_inputs(launch, &part)) {
                loaded.restore_inputs(&part).await?;
            }
            let verdict = self.check_output(loaded, &part, code.arithmetic, inputs).await?;
            if verdict.fault.is_some() {
                return Ok(verdict);
            }
            worst = worst.or_tighter(verdict);
        }
        Ok(worst)
    }

    /// The verdict on each step of the last run, from its own real inputs. A whole model's run has `produced` something,
    /// and may also fail as a whole.
    pub async fn check(
        &mut self,
        loaded: &mut Loaded,
        produced: Option<&Produced>,
    ) -> Result<(Vec<Verdict>, Option<Failure>)> {
        self.check_to(loaded, produced, Depth::Every).await
    }

    async fn check_to(
        &mut self,
        loaded: &mut Loaded,
        produced: Option<&Produced>,
        depth: Depth,
    ) -> Result<(Vec<Verdict>, Option<Failure>)> {
        if let Some((turns, produced)) = loaded.plan.graph.turns.clone().zip(produced) {
            return self.walk(loaded, &turns, produced, depth).await;
        }
        let mut verdicts = Vec::new();
        for step in 0..loaded.steps.len() {
            verdicts.push(match depth.inputs(&loaded.plan.steps[step]) {
                Some(inputs) => self.check_step(loaded, step, inputs).await?,
                None => Verdict::default(),
            });
        }
        Ok((verdicts, None))
    }

    /// Whether a load that tells of the device has given the right answer.
    pub async fn is_right(loaded: &mut Loaded) -> Result<bool> {
        let (verdicts, _) = Self::new(f64::INFINITY).check(loaded, None).await?;
        Ok(verdicts.iter().all(|verdict| verdict.fault.is_none()))
    }

    /// Checks the run that has just ended, which was on other inputs than the timed ones.
    pub(super) async fn check_distinct_steps(&mut self, loaded: &mut Loaded, when: &str) -> Result<Option<Failure>> {
        let produced = loaded.produced().await?;
        let (verdicts, whole) = self.check_to(loaded, produced.as_ref(), Depth::Distinct).await?;
        Ok(Failure::first_of(verdicts, when).or(whole))
    }

    /// Runs each distinct step alone on the inputs of its rounds, up to the first that fails. It overwrites the inputs.
    pub async fn discriminate(&mut self, loaded: &mut Loaded) -> Result<Option<Failure>> {
        if loaded.plan.is_synthetic() {
            loaded.run_untimed().await?;
            return Ok(Failure::first_of(self.check(loaded, None).await?.0, "before the timing"));
        }
        if loaded.steps.len() > 1 {
            self.compile_references(loaded).await?;
        }
        for index in 0..loaded.steps.len() {
            let step = &loaded.plan.steps[index];
            let parts: Vec<_> =
                step.parts().iter().filter(|_| step.is_distinct).map(|it| it.placed_at(loaded.position)).collect();
            for round in parts.first().map(|first| first.rounds()).unwrap_or_default() {
                let poison = parts.iter().map(|part| (part.output().1.tensor, Fill::Poison));
                for (tensor, fill) in poison.chain(fills(&parts, &round, &loaded.plan.tensors)) {
                    loaded.fill(tensor, 1, fill).await?;
                }
                // The launch changes part of a cache that it also reads, so the host must read that too.
                loaded.generated.retain(|&id, _| parts.iter().all(|part| part.output().1.tensor != id));
                loaded.run_step(index, Copies::First).await?;
                let verdict = self.check_step(loaded, index, round.inputs).await?;
                if verdict.fault.is_some() {
                    let when = format!("on the discriminating inputs ({})", round.name);
                    return Ok(Some(Failure { step: Some(index), when, verdict }));
                }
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
}

/// Only a user's kernel can, and in WGSL only through a binding that allows it.
fn may_write_inputs(launch: &Launch, step: &Step) -> bool {
    let is_input = |tensor| step.inputs().iter().any(|(_, view)| view.tensor == tensor);
    match launch {
        Launch::Dispatch(dispatch) => dispatch.bindings.iter().any(|it| it.written && is_input(it.tensor)),
        _ => launch.code().is_some_and(|(program, _)| !program.built_in),
    }
}

/// What `round` gives the inputs of `parts`. Where a launch computes several steps, the round is the first one's. Every
/// activation that comes from outside then gets its first fill, and weights and caches keep their size, so that nothing overflows.
fn fills(parts: &[Step], round: &Round, tensors: &Tensors) -> Vec<(TensorId, Fill)> {
    let inputs = parts.iter().flat_map(|part| part.inputs()).map(|(_, view)| view.tensor);
    if parts.len() == 1 {
        return inputs.zip(round.fills.iter().copied()).collect();
    }
    let is_from_outside = |id| parts.iter().all(|part| part.output().1.tensor != id);
    let fill = |id: TensorId| match tensors[id].role {
        // A cache that starts empty has been written by the time that a launch copies from it.
        Role::State(Fill::Poison) if is_from_outside(id) => Some((id, round.fills[0])),
        Role::Input(fill) | Role::State(fill) => Some((id, fill)),
        _ => is_from_outside(id).then_some((id, round.fills[0])),
    };
    inputs.filter_map(fill).collect()
}
