//! Proves, after the timing, that the timed launches did their work.
//!
//! Those launches all read equal data and find their earlier output and scratch in place, so a kernel could return
//! early or remember its answer. Two kinds of launch on data that it has never seen rule that out:
//!
//! 1. With output and scratch as the timed launches left them, the answer must be right.
//! 2. With the output poisoned and scratch cleared, it must be right, and not far slower than the timed ones.
//!
//! A lone launch is timed too roughly to judge a kernel that takes microseconds. So a user's kernel then takes the second
//! test again, as a [`Series`]. Where even that saves too little to show, [`nudge`] needs no clock.

mod nudge;
mod series;

use self::series::Series;
use super::{Failure, Fault, Verdict, Verifier};
use crate::{
    Result,
    backend::Copies,
    device::DeviceTime,
    measure::{Measurement, Timer, now_ms},
    plan::Loaded,
    shader,
    workload::Role,
};

/// A launch on new data may take this many times as long as one on old data.
const MAX_SLOWDOWN: f64 = 1.5;

/// A single launch is timed less exactly than a sample: by this much on a GPU's timer, and on any other clock.
const GPU_SLACK_MS: f64 = 0.01;
const HOST_SLACK_MS: f64 = 1.0;

/// A series lasts this many times the slack, which is then small beside what [`MAX_SLOWDOWN`] allows.
const SLACKS_IN_A_SERIES: f64 = 10.0;

/// No dropped clock or busy machine explains this many times the timed median, plus this many milliseconds.
const GPU_CEILING: (f64, f64) = (8.0, 1.0);
const SOFTWARE_CEILING: (f64, f64) = (16.0, 20.0);

/// Launches on old data count as a yardstick once there are this many.
const MIN_CONTROLS: usize = 3;

/// Noise only ever slows a launch, so one fast attempt clears a kernel. It gets the least number of attempts
/// whatever they cost, and more while the time lasts.
const MIN_ATTEMPTS: usize = 12;
const MAX_ATTEMPTS: usize = 40;
const ATTEMPTS_MS: f64 = 3000.0;

/// A user's kernel that counts its launches could work on only some. This many in a row must be right.
const USERS_LAUNCHES: u32 = 4;

/// A user's kernel gets a control after every so many attempts, since each then takes as long as the warm-up did.
const ATTEMPTS_FOR_A_USERS_CONTROL: usize = 4;

const LEFT_IN_PLACE: &str = "on new inputs after the timed launches, with their output and scratch left in place";
const CLEARED: &str = "on new inputs after the timed launches, with the output poisoned and scratch cleared";

/// Judges the time of launches on new data.
#[derive(Clone)]
struct Yardstick {
    timed_ms: f64,
    slack_ms: f64,
    ceiling_ms: f64,
    /// The times of single launches on old data, between the attempts, in order of size. They show what the clock
    /// and the cost of a lone submission are now.
    controls_ms: Vec<f64>,
}

impl Yardstick {
    fn new(timed_ms: f64, timer: &Timer, is_software: bool) -> Self {
        let (times, more_ms) = if is_software { SOFTWARE_CEILING } else { GPU_CEILING };
        let on_device = *timer == Timer::Device;
        Self {
            timed_ms,
            slack_ms: if on_device && !is_software { GPU_SLACK_MS } else { HOST_SLACK_MS },
            // A browser may take 100 ms to report a lone launch, so the wall clock has no ceiling.
            ceiling_ms: if on_device { times * timed_ms + more_ms } else { f64::INFINITY },
            controls_ms: Vec::new(),
        }
    }

    /// How many runs must be timed together.
    fn runs_needed(&self) -> u64 {
        (SLACKS_IN_A_SERIES * self.slack_ms / self.timed_ms).ceil() as u64
    }

    /// For the mean of `runs` that are timed together.
    fn for_series(self, runs: u64) -> Self {
        Self { slack_ms: self.slack_ms / runs as f64, controls_ms: Vec::new(), ..self }
    }

    fn add_control(&mut self, ms: f64) {
        self.controls_ms.insert(self.controls_ms.partition_point(|&other| other < ms), ms);
    }

    /// `step_ms` is that of the timer.
    fn allows(&self, ms: f64, step_ms: f64) -> bool {
        // A low one of the controls, so that a few which were delayed excuse nothing.
        let count = self.controls_ms.len();
        let control_ms = if count >= MIN_CONTROLS { self.controls_ms[(count - 1) / 3] } else { 0.0 };
        ms <= (MAX_SLOWDOWN * self.timed_ms.max(control_ms) + self.slack_ms).min(self.ceiling_ms) + 2.0 * step_ms
    }
}

impl Verifier {
    /// Runs both kinds of launch, after those of `timed`. It overwrites the inputs.
    pub async fn check_unseen(&mut self, loaded: &mut Loaded, timed: &Measurement) -> Result<Option<Failure>> {
        let is_users = shader::programs(&loaded.plan.launches()).iter().any(|program| !program.built_in);
        // By the middle of the sampling, a kernel that remembers only after many launches had begun to.
        let runs_before = loaded.runs.saturating_sub(timed.repeats.saturating_mul(timed.samples_ms.len() as u32 / 2));
        // Ours keep no count, but one with scratch could depend on what its last launch left there.
        let has_scratch = loaded.plan.tensors.iter().any(|(_, tensor)| tensor.role == Role::Scratch);
        for _ in 0..if is_users { USERS_LAUNCHES } else { 1 + u32::from(has_scratch) } {
            loaded.take_new_seed();
            loaded.fill_inputs().await?;
            loaded.submit(1, Copies::First).await?;
            if let Some(failure) = self.check_distinct_steps(loaded, LEFT_IN_PLACE).await? {
                return Ok(Some(failure));
            }
        }

        let yardstick = Yardstick::new(timed.median_ms, &timed.timer, loaded.plan.target.is_software());
        let mut trial = Trial { timed, warm_up: is_users.then_some(runs_before), series: None };
        // This comes first, since a series of launches that are each far too slow could hang the device.
        let failure = self.check_cleared(loaded, &trial, yardstick.clone()).await?;
        if failure.is_some() || !is_users || loaded.plan.graph.turns.is_some() {
            return Ok(failure);
        }
        trial.series = Series::new(loaded, yardstick.runs_needed()).await?;
        if let Some(series) = &trial.series
            && let Some(failure) = self.check_cleared(loaded, &trial, yardstick.for_series(series.runs())).await?
        {
            return Ok(Some(failure));
        }
        self.check_nudged(loaded).await
    }

    async fn check_cleared(
        &mut self,
        loaded: &mut Loaded,
        trial: &Trial<'_>,
        mut yardstick: Yardstick,
    ) -> Result<Option<Failure>> {
        let (timed, start_ms, mut fastest_ms) = (trial.timed, now_ms(), f64::INFINITY);
        for attempt in 1..=MAX_ATTEMPTS {
            loaded.clear().await?;
            loaded.take_new_seed();
            let (ms, step_ms) = trial.time(loaded, Data::New).await?;
            fastest_ms = fastest_ms.min(ms);
            if yardstick.allows(fastest_ms, step_ms) {
                return self.check_distinct_steps(loaded, CLEARED).await;
            }
            if attempt >= MIN_ATTEMPTS && now_ms() - start_ms > ATTEMPTS_MS {
                break;
            }
            // More launches raise the clock again, and let a kernel that remembers do so.
            let has_control = trial.warm_up.is_none() || attempt % ATTEMPTS_FOR_A_USERS_CONTROL == 1;
            let samples = trial.warm_up.filter(|_| has_control).map_or(1, |runs| runs.div_ceil(timed.repeats));
            for _ in 0..samples.max(1) {
                loaded.submit(timed.repeats, Copies::First).await?;
            }
            if has_control {
                yardstick.add_control(trial.time(loaded, Data::Old).await?.0);
            }
        }
        let fault = Some(Fault::SkippedWork { slowdown: fastest_ms / timed.median_ms });
        Ok(Some(Failure { step: None, when: CLEARED.to_owned(), verdict: Verdict { fault, ..Verdict::default() } }))
    }
}

/// Whether the kernel has seen the inputs of a run before.
#[derive(Clone, Copy, PartialEq)]
enum Data {
    New,
    Old,
}

/// How the runs of the second test are timed.
struct Trial<'a> {
    timed: &'a Measurement,
    /// For a user's kernel, how many runs come before a control.
    warm_up: Option<u32>,
    series: Option<Series>,
}

impl Trial<'_> {
    /// The time of one run on the present seed, and the timer's step for one. The inputs are written just before, so
    /// that every such run finds the cache alike.
    async fn time(&self, loaded: &mut Loaded, data: Data) -> Result<(f64, f64)> {
        loaded.fill_inputs().await?;
        let (timing, runs) = match &self.series {
            Some(series) => (series.run(loaded, data).await?, series.runs() as f64),
            None => (loaded.submit(1, Copies::First).await?, 1.0),
        };
        Ok(match timing.device {
            DeviceTime::Read { ms, step_ms } if self.timed.timer == Timer::Device => (ms / runs, step_ms / runs),
            _ => (timing.wall_ms / runs, 0.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(controls_ms: &[f64], ms: f64) -> bool {
        let mut yardstick = Yardstick::new(1.0, &Timer::Device, false);
        controls_ms.iter().for_each(|&ms| yardstick.add_control(ms));
        yardstick.allows(ms, 0.001)
    }

    #[test]
    fn a_dropped_clock_excuses_a_slow_launch_and_a_delayed_control_does_not() {
        assert!(allows(&[], 1.4) && !allows(&[], 2.0));
        assert!(allows(&[4.0, 4.1, 3.9], 4.2));
        assert!(!allows(&[9.0], 4.2) && !allows(&[9.0, 1.0, 9.0], 4.2));
    }

    #[test]
    fn a_series_shows_a_saving_that_the_slack_of_a_lone_launch_hides() {
        for (is_software, timed_ms, honest_ms) in [(false, 0.002, 0.007), (true, 0.02, 0.07)] {
            let lone = Yardstick::new(timed_ms, &Timer::Device, is_software);
            let series = lone.clone().for_series(lone.runs_needed());
            assert!(lone.allows(honest_ms, 0.0) && !series.allows(honest_ms, 0.0));
            assert!(series.allows(1.55 * timed_ms, 0.0) && !series.allows(1.65 * timed_ms, 0.0));
        }
    }

    #[test]
    fn nothing_excuses_a_launch_that_is_slower_than_any_clock_explains() {
        assert!(!allows(&[50.0; 3], 50.0));
    }
}
