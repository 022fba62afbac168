//! How a caller watches and stops a run.

use std::sync::LazyLock;

use web_time::Instant;

use super::Outcome;
use crate::{Error, Result, Row, Workload};

pub struct Control<'a> {
    /// Milliseconds from any fixed moment.
    pub clock: &'a dyn Fn() -> f64,
    /// Asked between submissions.
    pub stop: &'a dyn Fn() -> bool,
    pub emit: &'a dyn Fn(Event),
}

pub enum Event<'a> {
    Started {
        index: usize,
        total: usize,
        workload: &'a Workload,
    },
    Phase(Phase),
    /// Measured before the first row, for the rows to be held against.
    Peaks(&'a [Row]),
    Finished(&'a Outcome),
}

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Calibrating,
    Compiling,
    Checking,
    Measuring,
}

impl Control<'_> {
    /// By the wall clock. Nothing stops the run, and no one hears of its events.
    pub fn unwatched() -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self { clock: &|| START.elapsed().as_secs_f64() * 1e3, stop: &|| false, emit: &|_| {} }
    }

    pub fn now_ms(&self) -> f64 {
        (self.clock)()
    }

    pub fn check_stop(&self) -> Result<()> {
        if (self.stop)() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub(super) fn enter(&self, phase: Phase) {
        (self.emit)(Event::Phase(phase));
    }
}
