//! Warm-up, sampling and statistics. It knows no GPU API, so tests run it against a scripted clock.

pub mod contest;
mod protocol;
pub mod stats;
mod timer;
mod warning;

pub use self::{
    protocol::Protocol,
    timer::{Timer, now_ms},
    warning::Warning,
};
use crate::{Result, device::Timing};

/// A sample holds at most this many repeats: recording more would take longer than running them.
const MAX_REPEATS: u32 = 4096;

/// Sampling ends once the median's 95% interval is within this share of it.
const PRECISION: f64 = 0.01;

/// A clock that swings looks steady for a moment at each turn. So a row may stop before it has seen
/// several swings only if its interval is as narrow as this, as it is on a clock that holds still.
const STILL: f64 = 0.003;

/// An interval from fewer samples says little, so these are taken whatever the time budget.
const MIN_SAMPLES: usize = 3;

/// A sample lasts at least this many steps of the timer, so that rounding costs 0.5% at most.
const MIN_TIMER_STEPS: f64 = 200.0;

/// How much the second half of the samples may differ from the first.
const MAX_TREND: f64 = 0.03;

/// A power cap takes an H200 from 1980 MHz to 1485, which is 1.33× slower. Idling makes it 3.6×.
pub const POWER_CAP_SLOWDOWN: f64 = 1.6;

/// The work that is being timed.
pub trait Load {
    /// Runs it `repeats` times back to back.
    async fn run(&mut self, repeats: u32) -> Result<Timing>;

    /// The wall clock, in milliseconds from any fixed moment.
    fn now_ms(&self) -> f64;

    /// How many times slower a fixed kernel runs at this moment than it did when fully warm.
    async fn slowdown(&mut self) -> Result<f64> {
        Ok(1.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum StoppedBy {
    /// The interval became narrow enough.
    Precision,
    /// The time ran out first.
    Budget,
    /// The user fixed the number of samples.
    Iters,
}

/// Times are for one run of the load.
#[derive(Debug, Clone)]
pub struct Measurement {
    pub samples_ms: Vec<f64>,
    /// Runs of the load in each sample.
    pub repeats: u32,
    pub median_ms: f64,
    pub ci95_ms: Option<[f64; 2]>,
    pub wall_ms: f64,
    pub timer: Timer,
    pub stopped_by: StoppedBy,
    pub warnings: Vec<Warning>,
}

/// Warms `load` up, and samples it straight away; once more if the clock turns out to have dropped.
/// `timer` turns to the wall clock for good if the device's gives an impossible reading.
pub async fn measure(load: &mut impl Load, timer: &mut Timer, protocol: &Protocol) -> Result<Measurement> {
    let first = measure_once(load, timer, protocol).await?;
    if !protocol.watch_clock || load.slowdown().await? <= POWER_CAP_SLOWDOWN {
        return Ok(first);
    }
    let mut second = measure_once(load, timer, protocol).await?;
    let slowdown = load.slowdown().await?;
    second.warnings.extend((slowdown > POWER_CAP_SLOWDOWN).then_some(Warning::SlowClock { slowdown }));
    Ok(second)
}

async fn measure_once(load: &mut impl Load, timer: &mut Timer, protocol: &Protocol) -> Result<Measurement> {
    let mut sampler = Sampler { load, timer, protocol, repeats: 1, step_ms: 0.0 };
    let settled = sampler.warm_up().await?;
    let mut measurement = loop {
        if let Some(measurement) = sampler.sample().await? {
            break measurement;
        }
    };
    // A rate that swings around one level never looks flat, but its median is sound.
    let settled = settled || stats::trend(&measurement.samples_ms) <= MAX_TREND.max(protocol.flat);
    measurement.warnings.extend(sampler.timer.warning().into_iter().chain((!settled).then_some(Warning::NotSettled)));
    Ok(measurement)
}

struct Sampler<'a, L> {
    load: &'a mut L,
    timer: &'a mut Timer,
    protocol: &'a Protocol,
    /// Runs of the load in one sample.
    repeats: u32,
    step_ms: f64,
}

impl<L: Load> Sampler<'_, L> {
    /// The time of one run by the trusted timer, and by the wall clock.
    async fn take(&mut self) -> Result<(f64, f64)> {
        let timing = self.load.run(self.repeats).await?;
        let (ms, step_ms) = self.timer.read(&timing);
        self.step_ms = step_ms;
        Ok((ms / f64::from(self.repeats), timing.wall_ms / f64::from(self.repeats)))
    }

    /// Takes a sample, and sizes the next to last as long as the timer needs.
    async fn take_and_resize(&mut self) -> Result<f64> {
        let (ms, _) = self.take().await?;
        let wanted =
            self.protocol.sample_ms(self.timer).max(MIN_TIMER_STEPS * self.step_ms).min(Protocol::SUBMISSION_MS / 2.0);
        // Growth is limited, since one short reading may be rounding.
        self.repeats = ((wanted / ms).ceil() as u32).clamp(1, MAX_REPEATS.min(8 * self.repeats));
        Ok(ms)
    }

    /// A GPU that has been idle, even during a compile, runs at a fraction of its clock, and gives
    /// timings several times too slow with tiny variance. Only sustained load cures that, and longer
    /// load then lowers the clock again, to the power cap. So this goes by time, not by count, until
    /// the rate neither rises nor falls. Returns whether it came to that.
    async fn warm_up(&mut self) -> Result<bool> {
        let start = self.load.now_ms();
        let mut history = Vec::new();
        let settled = loop {
            let ms = self.take_and_resize().await?;
            let elapsed = self.load.now_ms() - start;
            history.push((elapsed, ms));
            let drift = stats::drift(&history, self.protocol.window_ms);
            if elapsed >= self.protocol.min_warm_up_ms && drift.is_some_and(|drift| drift <= self.protocol.flat) {
                break true;
            }
            if elapsed >= self.protocol.max_warm_up_ms && history.len() > 1 {
                break false;
            }
        };
        let mut extra = self.protocol.extra_warm_up;
        while extra > 0 {
            extra = extra.saturating_sub(self.repeats.into());
            self.take_and_resize().await?;
        }
        Ok(settled)
    }

    /// `None` if the timer failed on the way: samples by two clocks must not be mixed.
    async fn sample(&mut self) -> Result<Option<Measurement>> {
        let (start, timer) = (self.load.now_ms(), self.timer.clone());
        let (mut samples_ms, mut walls) = (Vec::new(), Vec::new());
        let stopped_by = loop {
            let (ms, wall_ms) = self.take().await?;
            if ms <= 0.0 {
                self.timer.distrust()?;
            }
            if *self.timer != timer {
                self.take_and_resize().await?;
                return Ok(None);
            }
            samples_ms.push(ms);
            walls.push(wall_ms);
            if let Some(reason) = self.reason_to_stop(&samples_ms, self.load.now_ms() - start) {
                break reason;
            }
        };
        let (median_ms, half) = (stats::median(&samples_ms), self.half_interval(&samples_ms));
        // A few scattered samples can give an interval that reaches zero, which no time can be.
        let floor = samples_ms.iter().copied().fold(f64::MAX, f64::min) / 2.0;
        let ci95_ms = half.map(|half| [(median_ms - half).max(floor), median_ms + half]);
        let warnings = half.and_then(|half| Warning::if_noisy(half / median_ms)).into_iter().collect();
        Ok(Some(Measurement {
            repeats: self.repeats,
            median_ms,
            ci95_ms,
            wall_ms: stats::median(&walls),
            samples_ms,
            timer,
            stopped_by,
            warnings,
        }))
    }

    fn half_interval(&self, samples: &[f64]) -> Option<f64> {
        stats::half_interval(samples).map(|half| half.max(self.step_ms / f64::from(self.repeats)))
    }

    fn reason_to_stop(&self, samples: &[f64], elapsed_ms: f64) -> Option<StoppedBy> {
        if let Some(count) = self.protocol.samples {
            return (samples.len() >= count as usize).then_some(StoppedBy::Iters);
        }
        if samples.len() < MIN_SAMPLES || elapsed_ms < self.protocol.min_sampling_ms {
            return None;
        }
        let precision =
            if elapsed_ms < self.protocol.swings_ms.min(self.protocol.max_sampling_ms) { STILL } else { PRECISION };
        if self.half_interval(samples).is_some_and(|half| half <= precision * stats::median(samples)) {
            return Some(StoppedBy::Precision);
        }
        (elapsed_ms >= self.protocol.max_sampling_ms).then_some(StoppedBy::Budget)
    }
}

#[cfg(test)]
mod tests;
