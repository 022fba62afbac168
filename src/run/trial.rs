//! A laid-out workload on the device: its first run, its checks and its timing.

use std::{collections::HashSet, ops::Range};

use super::{Control, Layout, Options, Phase, bench::Open, watch::Watched};
use crate::{
    Cache, Result,
    backend::{Copies, Job},
    device::{DeviceTime, Target, Timing},
    kernel::source_hash,
    measure::{Load, Measurement, Protocol, Timer, measure, stats},
    verify::{Inputs, Verdict, Verifier},
    workload::{Fill, Graph, Role},
};

/// Steps are timed in this many rounds, or in fewer if those would take longer than this.
const STEP_ROUNDS: usize = 7;
const STEP_TIMING_MS: f64 = 250.0;

pub struct Trial<'a> {
    pub job: Job,
    pub verifier: Verifier<'a>,
    pub compile_ms: f64,
    graph: &'a Graph,
    control: &'a Control<'a>,
    /// The launches of each step.
    steps: Vec<Range<usize>>,
    /// All launches, in runs that each fit one submission.
    submissions: Vec<Range<usize>>,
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

impl<'a> Trial<'a> {
    pub async fn compile(
        open: &Open,
        graph: &'a Graph,
        layout: &Layout,
        (target, options): (&Target, &Options),
        verifier: Verifier<'a>,
        control: &'a Control<'a>,
    ) -> Result<Self> {
        control.enter(Phase::Compiling);
        let tensors = if options.cache == Cache::Cold { layout.rotating(target)? } else { layout.tensors.clone() };
        let job = open.connection.job(tensors, options.checks());
        let mut trial =
            Self { job, verifier, compile_ms: 0.0, graph, control, steps: Vec::new(), submissions: Vec::new() };
        for step in &layout.steps {
            control.check_stop()?;
            let prepared = trial.job.prepare(&step.launches).await?;
            trial.compile_ms += prepared.compile_ms;
            trial.steps.push(prepared.launches);
        }
        Ok(trial)
    }

    /// Gives the inputs their real values, and poisons the outputs.
    pub async fn reset(&mut self, copies: Copies) -> Result<()> {
        for (id, tensor) in self.graph.tensors.iter() {
            let fill = if let Role::Input(fill) | Role::State(fill) = tensor.role { fill } else { Fill::Poison };
            let copies = if copies == Copies::Rotate { self.job.tensors[id].copies } else { 1 };
            self.verifier.fill(&mut self.job, id, copies, fill).await?;
            if matches!(tensor.role, Role::State(_)) {
                self.verifier.forget(id);
            }
        }
        Ok(())
    }

    async fn launch(&mut self, launch: usize) -> Result<Timing> {
        self.control.check_stop()?;
        self.job.run(launch..launch + 1, 1, Copies::First).await
    }

    /// Runs each launch alone, and so learns how many fit in a submission. Gives up at one that
    /// overruns, if `may_give_up`.
    pub async fn first_run(&mut self, may_give_up: bool) -> Result<FirstRun> {
        self.reset(Copies::First).await?;
        let (mut wall_ms, mut filled_ms) = (0.0, 0.0);
        for launch in self.steps.clone().into_iter().flatten() {
            let timing = self.launch(launch).await?;
            wall_ms += timing.wall_ms;
            let mut ms = timing.best_guess_ms();
            if ms > Protocol::SUBMISSION_MS {
                // Some drivers compile on first use.
                ms = self.launch(launch).await?.best_guess_ms();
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

    /// Runs each step alone on inputs that leave a fault nowhere to hide, up to the first that fails.
    /// Of steps that run the same code, as a model's layers do, one stands for all. It overwrites the inputs.
    pub async fn discriminate(&mut self, layout: &Layout) -> Result<Vec<Verdict>> {
        self.control.enter(Phase::Checking);
        let mut verdicts: Vec<Verdict> = Vec::new();
        let mut tried = HashSet::new();
        for (((_, step), launches), lowered) in self.graph.steps.iter().zip(self.steps.clone()).zip(&layout.steps) {
            if source_hash(&lowered.launches)
                .is_some_and(|code| !tried.insert((code, format!("{:?}", step.constants()))))
            {
                verdicts.push(Verdict::default());
                continue;
            }
            let inputs = step.inputs().into_iter().map(|(_, view)| view.tensor).zip(step.discriminating_inputs());
            for (tensor, fill) in inputs.chain([(step.output().1.tensor, Fill::Poison)]) {
                self.verifier.fill(&mut self.job, tensor, 1, fill).await?;
            }
            for launch in launches {
                self.launch(launch).await?;
            }
            let verdict = self.verifier.check(&mut self.job, step, lowered.arithmetic, Inputs::Discriminating).await?;
            let failed = verdict.fault.is_some();
            verdicts.push(verdict);
            if failed {
                break;
            }
        }
        Ok(verdicts)
    }

    /// Times the whole workload. Nothing may compile or verify in here: the clock would drop.
    pub async fn measure(&mut self, open: &mut Open, protocol: &Protocol) -> Result<Measurement> {
        self.reset(Copies::Rotate).await?;
        self.control.enter(Phase::Measuring);
        let mut load = Watched::new(self, &mut open.watch, &mut open.sentinel);
        measure(&mut load, &mut open.timer, protocol).await
    }

    /// The median time of each step, right after [`Self::measure`]. The steps run in order, each in a
    /// submission of its own, so that each finds the cache as the one before left it.
    pub async fn time_steps(&mut self, whole: &Measurement) -> Result<Vec<f64>> {
        let rounds = ((STEP_TIMING_MS / whole.median_ms) as usize).clamp(1, STEP_ROUNDS);
        let mut times = vec![Vec::new(); self.steps.len()];
        for _ in 0..rounds {
            // The pauses between those submissions would let the clock drop.
            self.run(whole.repeats).await?;
            for (launches, times) in self.steps.iter().zip(&mut times) {
                let mut ms = 0.0;
                for submission in &self.submissions {
                    let part = launches.start.max(submission.start)..launches.end.min(submission.end);
                    if !part.is_empty() {
                        self.control.check_stop()?;
                        let timing = self.job.run(part, 1, Copies::Rotate).await?;
                        ms += if whole.timer == Timer::Device { timing.best_guess_ms() } else { timing.wall_ms };
                    }
                }
                times.push(ms);
            }
        }
        Ok(times.iter().map(|times| stats::median(times)).collect())
    }

    /// Runs the whole workload once on its real inputs, untimed.
    pub async fn run_untimed(&mut self) -> Result<()> {
        self.reset(Copies::First).await?;
        self.submit(1, Copies::First).await.map(drop)
    }

    async fn submit(&mut self, repeats: u32, copies: Copies) -> Result<Timing> {
        // Work of several submissions repeats as a whole, so that each step reads fresh results.
        let (rounds, repeats) = if self.submissions.len() == 1 { (1, repeats) } else { (repeats, 1) };
        let mut total = Timing { device: DeviceTime::Read { ms: 0.0, step_ms: 0.0 }, wall_ms: 0.0 };
        for _ in 0..rounds {
            for submission in &self.submissions {
                self.control.check_stop()?;
                total = total.then(self.job.run(submission.clone(), repeats, copies).await?);
            }
        }
        Ok(total)
    }

    /// Checks what the last run wrote, each step from its own real inputs.
    pub async fn check(&mut self, layout: &Layout) -> Result<Vec<Verdict>> {
        self.control.enter(Phase::Checking);
        let mut verdicts = Vec::new();
        for ((_, step), lowered) in self.graph.steps.iter().zip(&layout.steps) {
            verdicts.push(self.verifier.check(&mut self.job, step, lowered.arithmetic, Inputs::Real).await?);
        }
        Ok(verdicts)
    }
}

impl Load for Trial<'_> {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        self.submit(repeats, Copies::Rotate).await
    }

    fn now_ms(&self) -> f64 {
        self.control.now_ms()
    }
}
