//! A plan that has been loaded on a device: its tensors allocated, and its launches compiled and ready to run.

use std::{collections::HashSet, ops::Range};

use super::{Options, Plan, control::now_ms, plan::Answer};
use crate::{
    Cache, Resources, Result, Stop,
    backend::{Connection, Copies, Job},
    device::Timing,
    kernel::{self, Launch, lang::wgsl::loop_cap},
    measure::{Load, Measurement, Protocol, Timer, stats},
    verify::{Failure, Verdict, Verifier},
    workload::{Fill, Inputs, Role, Step},
};

/// Steps are timed in this many rounds, or in fewer if those would take longer than this.
const STEP_ROUNDS: usize = 7;
const STEP_TIMING_MS: f64 = 250.0;

pub struct Loaded {
    pub plan: Plan,
    pub job: Job,
    pub verifier: Verifier,
    pub compile_ms: f64,
    /// The job's numbers for the launches of each step.
    pub steps: Vec<Range<usize>>,
    /// All launches, in groups that each fit one submission.
    pub(super) submissions: Vec<Range<usize>>,
    /// For a whole model, what each turn of the last run was sent.
    pub sent_tokens: Vec<Vec<u8>>,
    /// How often the whole plan has run since its last reset.
    pub runs: u32,
}

pub enum FirstRun {
    Took {
        wall_ms: f64,
    },
    /// A launch was too long for one submission.
    Overran {
        ms: f64,
    },
}

impl Loaded {
    /// `reference_flops` is the most work that one launch of the reference kernel may hold.
    pub async fn new(
        connection: &Connection,
        plan: Plan,
        options: &Options,
        reference_flops: f64,
        stop: &Stop,
    ) -> Result<Self> {
        // A whole model keeps in the cache whatever it would for its user.
        let rotates = options.cache == Cache::Cold && plan.graph.turns.is_none();
        let tensors = if rotates { plan.rotating()? } else { plan.tensors.clone() };
        let mut job = Job::new(connection, tensors, options.checks(), stop.clone());
        let (mut steps, mut compile_ms) = (Vec::new(), 0.0);
        for step in &plan.steps {
            let prepared = job.prepare(&step.code.launches).await?;
            compile_ms += prepared.compile_ms;
            steps.push(prepared.launches);
        }
        let verifier = Verifier::new(plan.target.clone(), options.seed, reference_flops);
        Ok(Self { plan, job, verifier, compile_ms, steps, submissions: Vec::new(), sent_tokens: Vec::new(), runs: 0 })
    }

    /// Gives the inputs their real values, and poisons the outputs.
    pub async fn reset(&mut self, copies: Copies) -> Result<()> {
        for (id, tensor) in self.plan.graph.tensors.iter() {
            let fill = if let Role::Input(fill) | Role::State(fill) = tensor.role { fill } else { Fill::Poison };
            let copies = if copies == Copies::Rotate { self.job.tensors[id].copies } else { 1 };
            self.verifier.fill(&mut self.job, id, copies, fill).await?;
            if matches!(tensor.role, Role::State(_)) {
                self.verifier.forget(id);
            }
        }
        for step in &self.plan.steps {
            if let Answer::Known(answer) = &step.answer {
                self.verifier.reset_known(&mut self.job, answer).await?;
            }
        }
        self.runs = 0;
        Ok(())
    }

    /// Runs each launch alone, and so learns how many fit in a submission. If `may_give_up`, it
    /// ends at the first that takes too long.
    pub async fn first_run(&mut self, may_give_up: bool) -> Result<FirstRun> {
        self.reset(Copies::First).await?;
        let (mut wall_ms, mut filled_ms) = (0.0, 0.0);
        for launch in self.steps.clone().into_iter().flatten() {
            let timing = self.job.run(launch..launch + 1, 1, Copies::First).await?;
            wall_ms += timing.wall_ms;
            let mut ms = timing.best_guess_ms();
            if ms > Protocol::SUBMISSION_MS {
                // Some drivers compile on first use.
                ms = self.job.run(launch..launch + 1, 1, Copies::First).await?.best_guess_ms();
            }
            if ms > Protocol::SUBMISSION_MS && may_give_up {
                return Ok(FirstRun::Overran { ms });
            }
            filled_ms += ms;
            match self.submissions.last_mut() {
                Some(submission) if filled_ms <= Protocol::SUBMISSION_MS => submission.end = launch + 1,
                _ => {
                    self.submissions.push(launch..launch + 1);
                    filled_ms = ms;
                }
            }
        }
        Ok(FirstRun::Took { wall_ms })
    }

    /// Runs `launches` once, in as many submissions as they need.
    async fn submit_part(&mut self, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        let mut total = Timing::ZERO;
        for submission in &self.submissions {
            let part = launches.start.max(submission.start)..launches.end.min(submission.end);
            if !part.is_empty() {
                total = total.then(self.job.run(part, repeats, copies).await?);
            }
        }
        Ok(total)
    }

    /// Runs one step once.
    pub async fn run_step(&mut self, step: usize, copies: Copies) -> Result<Timing> {
        self.submit_part(self.steps[step].clone(), 1, copies).await
    }

    /// Runs the whole plan `repeats` times.
    pub async fn submit(&mut self, repeats: u32, copies: Copies) -> Result<Timing> {
        self.runs = self.runs.wrapping_add(repeats);
        if let Some(turns) = self.plan.graph.turns {
            let mut total = Timing::ZERO;
            for _ in 0..repeats {
                total = total.then(self.take_turns(turns, false).await?);
            }
            return Ok(total);
        }
        // Work of several submissions repeats as a whole, so that each step reads fresh results.
        let (rounds, repeats) = if self.submissions.len() == 1 { (1, repeats) } else { (repeats, 1) };
        let mut total = Timing::ZERO;
        for _ in 0..rounds {
            total = total.then(self.submit_part(0..usize::MAX, repeats, copies).await?);
        }
        Ok(total)
    }

    /// Runs the whole plan once on its real inputs, untimed.
    pub async fn run_untimed(&mut self) -> Result<()> {
        self.reset(Copies::First).await?;
        self.submit(1, Copies::First).await.map(drop)
    }

    /// What the compiler made of the step that takes longest: by `steps_ms` if the steps were timed, or else by its work.
    pub fn resources(&self, steps_ms: &[f64]) -> Option<Resources> {
        let size = |step: &usize| steps_ms.get(*step).copied().unwrap_or(self.plan.steps[*step].flops);
        let longest =
            (0..self.steps.len()).filter(|_| !self.plan.is_synthetic()).max_by(|a, b| size(a).total_cmp(&size(b)))?;
        let executable =
            self.job.inspect(self.steps[longest].start + self.plan.steps[longest].code.main_launch(), false)?;
        Some(executable.resources).filter(|resources| *resources != Resources::default())
    }

    /// The median time of each step, right after `whole` was measured. The steps run in order, each in a
    /// submission of its own, so that each finds the cache as the one before left it.
    pub async fn time_steps(&mut self, whole: &Measurement, timer: &Timer) -> Result<Vec<f64>> {
        let rounds = ((STEP_TIMING_MS / whole.median_ms) as usize).clamp(1, STEP_ROUNDS);
        let mut times = vec![Vec::new(); self.steps.len()];
        for _ in 0..rounds {
            // The pauses between those submissions would let the clock drop.
            self.run(whole.repeats).await?;
            for (step, times) in times.iter_mut().enumerate() {
                let timing = self.run_step(step, Copies::Rotate).await?;
                times.push(if *timer == Timer::Device { timing.best_guess_ms() } else { timing.wall_ms });
            }
        }
        Ok(times.iter().map(|times| stats::median(times)).collect())
    }

    /// Checks what `step` last wrote, from its inputs as they now stand.
    pub async fn check_step(&mut self, step: usize, inputs: Inputs) -> Result<Verdict> {
        let step = &self.plan.steps[step];
        match &step.answer {
            Answer::Computed(computed) => {
                // A kernel that changed its inputs must not change the reference's answer with them.
                if step.code.launches.iter().any(|launch| may_write_inputs(launch, computed)) {
                    self.verifier.restore_inputs(&mut self.job, computed).await?;
                }
                self.verifier.check(&mut self.job, computed, step.code.arithmetic, inputs).await
            }
            Answer::Known(answer) => self.verifier.check_known(&mut self.job, answer, self.runs).await,
        }
    }

    /// Checks what the last run wrote, each step from its own real inputs.
    pub async fn check(&mut self) -> Result<Vec<Verdict>> {
        let (distinct, mut verdicts) = (self.distinct_steps(), Vec::new());
        for step in 0..self.steps.len() {
            let inputs = if distinct.contains(&step) { Inputs::Timed } else { Inputs::TimedAgain };
            verdicts.push(self.check_step(step, inputs).await?);
        }
        Ok(verdicts)
    }

    /// Whether llvmpipe ends the loops of a user's shader early. It runs that shader once more.
    pub async fn meets_loop_cap(&mut self) -> Result<bool> {
        if !self.plan.target.llvmpipe {
            return Ok(false);
        }
        let flag = self.job.tensors.scratch("loop cap", [1, 1, 1, loop_cap::FLAG_BYTES / 4]).tensor;
        let room = self.plan.target.limits.storage_buffers as usize;
        let tested = self.plan.launches().into_iter().filter_map(|launch| match launch {
            Launch::Dispatch(it) if !it.program.built_in && it.places().count() < room => {
                loop_cap::with_test(&it, flag)
            }
            _ => None,
        });
        let tested: Vec<_> = tested.map(Launch::Dispatch).collect();
        self.verifier.fill(&mut self.job, flag, 1, Fill::Zero).await?;
        self.job.run_once(&tested).await?;
        Ok(self.job.read(flag, 0..4).await? != [0; 4])
    }

    /// The first of each set of steps that run the same code, as a model's layers do. It stands for them all.
    pub fn distinct_steps(&self) -> Vec<usize> {
        let mut seen = HashSet::new();
        let is_new = |&index: &usize| match (&self.plan.steps[index].answer, &self.plan.steps[index].code) {
            (Answer::Computed(step), code) => kernel::source_hash(&code.launches)
                .is_none_or(|code| seen.insert((code, format!("{:?}", step.constants())))),
            (Answer::Known(_), _) => true,
        };
        (0..self.steps.len()).filter(is_new).collect()
    }

    /// Runs each distinct step alone on the inputs of its rounds, up to the first that fails. It overwrites the inputs.
    pub async fn discriminate(&mut self) -> Result<Option<Failure>> {
        let failure = |step, when, verdict: Verdict| {
            verdict.fault.is_some().then_some(Failure { step: Some(step), when, verdict })
        };
        for index in self.distinct_steps() {
            let Answer::Computed(step) = self.plan.steps[index].answer.clone() else {
                self.run_untimed().await?;
                return Ok(failure(
                    index,
                    "before the timing".to_owned(),
                    self.check_step(index, Inputs::Timed).await?,
                ));
            };
            for round in step.rounds() {
                let inputs = step.inputs().into_iter().map(|(_, view)| view.tensor).zip(round.fills);
                for (tensor, fill) in inputs.chain([(step.output().1.tensor, Fill::Poison)]) {
                    self.verifier.fill(&mut self.job, tensor, 1, fill).await?;
                }
                self.run_step(index, Copies::First).await?;
                let when = format!("on the discriminating inputs ({})", round.name);
                if let Some(failure) = failure(index, when, self.check_step(index, round.inputs).await?) {
                    return Ok(Some(failure));
                }
            }
        }
        self.check_early_turn().await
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

impl Load for Loaded {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        self.submit(repeats, Copies::Rotate).await
    }

    fn now_ms(&self) -> f64 {
        now_ms()
    }
}
