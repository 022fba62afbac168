//! A plan that has been loaded on a device: its tensors allocated, and its launches compiled and ready to run.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::Plan;
use crate::{
    Result, Stop,
    backend::{Checks, Connection, Copies, Job},
    device::{Resources, Timing},
    measure::{Load, Measurement, Protocol, Timer, now_ms, stats},
    workload::{Fill, Given, TensorId},
};

/// Steps are timed in this many rounds, or in fewer once those have taken this long.
const STEP_ROUNDS: usize = 7;
const STEP_TIMING_MS: f64 = 250.0;

pub struct Loaded {
    pub plan: Plan,
    pub job: Job,
    pub(super) setup: Setup,
    /// Picks the values that fills give.
    pub seed: u64,
    /// The tensors that the host can recompute, since no launch has written them, and the seed of each.
    pub generated: HashMap<TensorId, (Fill, u64)>,
    pub held: Option<Held>,
    pub compile_ms: f64,
    /// The job's numbers for the launches of each step.
    pub steps: Vec<Range<usize>>,
    /// All launches, in groups that each fit one submission.
    pub(super) submissions: Vec<Range<usize>>,
    /// For a whole model, the tokens that the last run was sent, and then those that each of its turns chose.
    pub tokens: Vec<Vec<u8>>,
    /// The position that the device holds.
    pub position: u64,
    /// How often the whole plan has run since its last reset.
    pub runs: u32,
}

/// What a model has been given, for as long as nothing generated has replaced it.
pub struct Held {
    pub given: Arc<Given>,
    /// The tokens that each sequence starts with. If there are none, they are generated.
    pub prompt: Vec<u32>,
    /// Whether the cache holds what comes before the first turn.
    pub(super) has_past: bool,
}

/// How a plan is loaded.
#[derive(Debug, Clone, Copy)]
pub struct Setup {
    pub seed: u64,
    pub checks: Checks,
    /// Whether launches rotate through copies of their inputs, so that none finds them in the cache.
    pub cold: bool,
    /// How many of a model's tokens may be submitted and not yet read back.
    pub in_flight: u32,
}

impl Setup {
    /// For a load that tells of the device, and has no inputs to speak of.
    pub const PROBE: Self = Self { seed: 0, checks: Checks::UsersOnly, cold: false, in_flight: 1 };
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
    pub async fn new(connection: &Connection, plan: Plan, setup: Setup, stop: &Stop) -> Result<Self> {
        // A whole model keeps in the cache whatever it would for its user.
        let rotates = setup.cold && plan.graph.turns.is_none();
        let tensors = if rotates { plan.rotating()? } else { plan.tensors.clone() };
        let mut job = Job::new(connection, tensors, setup.checks, stop.clone());
        // The tensors come first, so that a row which does not fit compiles nothing.
        job.prepare(&[]).await?;
        job.compile_ahead(&plan.launches()).await?;
        let (mut steps, mut compile_ms) = (Vec::new(), 0.0);
        for step in &plan.steps {
            let prepared = job.prepare(&step.code.launches).await?;
            compile_ms += prepared.compile_ms;
            steps.push(prepared.launches);
        }
        Ok(Self {
            plan,
            job,
            seed: setup.seed,
            generated: HashMap::new(),
            held: None,
            compile_ms,
            steps,
            submissions: Vec::new(),
            tokens: Vec::new(),
            position: 0,
            setup,
            runs: 0,
        })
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
    pub(super) async fn submit_part(&mut self, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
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
        if let Some(turns) = self.plan.graph.turns.clone() {
            let mut total = Timing::ZERO;
            for _ in 0..repeats {
                total = total.then(self.run_turns(&turns).await?);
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
    /// submission of its own, so that each finds the cache as the one before left it. There are none if the
    /// device's timer is too coarse for some step, as a browser's is.
    pub async fn time_steps(&mut self, whole: &Measurement, timer: &Timer) -> Result<Vec<f64>> {
        let (mut times, start_ms) = (vec![Vec::new(); self.steps.len()], now_ms());
        for _ in (0..STEP_ROUNDS).take_while(|&round| round == 0 || now_ms() - start_ms < STEP_TIMING_MS) {
            // The pauses between those submissions would let the clock drop.
            self.run(whole.repeats).await?;
            for (step, times) in times.iter_mut().enumerate() {
                let timing = self.run_step(step, Copies::Rotate).await?;
                let Some(ms) = timer.read_once(&timing) else { return Ok(Vec::new()) };
                times.push(ms);
            }
        }
        Ok(times.iter().map(|times| stats::median(times)).collect())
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
