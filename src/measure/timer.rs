//! Which clock to believe.

use std::sync::LazyLock;

use web_time::Instant;

use super::{Load, MAX_REPEATS, Protocol, Warning};
use crate::{
    Error, Result,
    device::{DeviceTime, Timing},
};

/// How far the device's timer may be from the wall clock on a long load.
const AGREEMENT: f64 = 0.05;

/// The wall clock also counts whatever delayed the host, so one disagreement proves nothing.
const CHECKS: usize = 3;

/// The coarsest that a host's clock gets: a browser's `performance.now()`.
const WALL_STEP_MS: f64 = if cfg!(target_arch = "wasm32") { 1.0 } else { 0.001 };

#[derive(Debug, Clone, PartialEq)]
pub enum Timer {
    Device,
    /// With the reason for which the device's timer is not used.
    Wall(Warning),
}

impl Timer {
    pub fn name(&self) -> &'static str {
        if *self == Self::Device { "device" } else { "wall" }
    }

    pub(super) fn warning(&self) -> Option<Warning> {
        match self {
            Self::Device => None,
            Self::Wall(why) => Some(why.clone()),
        }
    }

    /// The time by this timer, and its step. An impossible reading turns it to the wall clock.
    pub(super) fn read(&mut self, timing: &Timing) -> (f64, f64) {
        if *self == Self::Device {
            *self = Self::Wall(match timing.device {
                // Nothing runs for longer than the host waited, but a wrapped counter says so.
                DeviceTime::Read { ms, step_ms }
                    if ms <= (1.0 + AGREEMENT) * (timing.wall_ms + WALL_STEP_MS) + step_ms =>
                {
                    return (ms, step_ms);
                }
                DeviceTime::Missing => Warning::NoTimer,
                _ => Warning::BadTimestamps,
            });
        }
        (timing.wall_ms, WALL_STEP_MS)
    }

    /// The time of a lone submission, unless rounding may have made up most of it.
    pub fn read_once(&self, timing: &Timing) -> Option<f64> {
        let (ms, step_ms) = self.clone().read(timing);
        (ms >= 2.0 * step_ms).then_some(ms)
    }

    /// Gives up on a timer by which a whole sample took no time.
    pub(super) fn distrust(&mut self) -> Result<()> {
        if *self != Self::Device {
            return Err(Error::Driver("work that took no time by any clock, so it cannot have run".to_owned()));
        }
        *self = Self::Wall(Warning::BadTimestamps);
        Ok(())
    }

    /// Compares the device's timer with the wall clock on a long run of `load`, which takes about
    /// `load_ms` once.
    pub async fn check(&mut self, load: &mut impl Load, load_ms: f64, protocol: &Protocol) -> Result<()> {
        let mut repeats = protocol.timer_check_ms / load_ms;
        let mut ratio = 0.0;
        for _ in 0..CHECKS {
            let count = (repeats.ceil() as u32).clamp(1, MAX_REPEATS);
            let timing = load.run(count).await?;
            ratio = self.read(&timing).0 / timing.wall_ms.max(WALL_STEP_MS);
            if *self != Self::Device || (ratio - 1.0).abs() <= AGREEMENT {
                return Ok(());
            }
            // A longer load, in which a fixed delay weighs less.
            repeats = f64::from(count) * (0.8 * Protocol::SUBMISSION_MS / timing.wall_ms).min(2.0);
        }
        *self = Self::Wall(if ratio > 0.0 { Warning::TimerDisagrees { ratio } } else { Warning::BadTimestamps });
        Ok(())
    }
}

/// The wall clock, in milliseconds since it was first read.
pub fn now_ms() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64() * 1e3
}
