//! How a caller watches and stops a run.

use super::Outcome;
use crate::{Record, Row, Stop, Workload};

/// Hears a run's events, and may stop it. With the default nobody listens, and the run goes on to its end.
#[derive(Clone)]
pub struct Control<'a> {
    pub(super) stop: Stop,
    pub(super) emit: &'a dyn Fn(Event),
}

/// Something that has happened in a run.
#[non_exhaustive]
pub enum Event<'a> {
    /// A row has begun.
    #[non_exhaustive]
    Started {
        /// Its place among the rows, from 0.
        index: usize,
        /// How many rows the run has.
        total: usize,
        /// What it computes.
        workload: &'a Workload,
    },
    /// The row in progress has reached a new phase.
    Phase(Phase),
    /// Peaks were measured, before the rows that need them. These are all that the run has so far.
    Peaks(&'a [Row]),
    /// A row has ended, in whatever status.
    Finished(&'a Outcome),
    /// This is the record so far. A caller that saves it loses no finished row to an error or a stop.
    Recorded(&'a Record),
}

/// What a run is busy with.
#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Phase {
    /// It is opening the device, and checking its timer.
    Calibrating,
    /// It is choosing a row's tilings, by compiling a few and timing them.
    Choosing,
    /// It is compiling a row's kernels.
    Compiling,
    /// It is sending stored weights to the device.
    #[strum(to_string = "loading the weights, {percent}%")]
    Loading {
        /// How much is done.
        percent: u64,
    },
    /// It is working out a perplexity.
    #[strum(to_string = "scoring the text, {percent}%")]
    Scoring {
        /// How much is done.
        percent: u64,
    },
    /// It is checking a row's answers.
    Checking,
    /// It is warming up, or taking samples.
    Measuring,
}

impl Default for Control<'_> {
    fn default() -> Self {
        Self::new(Stop::default(), &|_| {})
    }
}

impl<'a> Control<'a> {
    /// The run calls `on_event` as things happen, and ends early once `stop` is requested.
    pub fn new(stop: Stop, on_event: &'a dyn Fn(Event)) -> Self {
        Self { stop, emit: on_event }
    }

    pub(super) fn enter(&self, phase: Phase) {
        (self.emit)(Event::Phase(phase));
    }
}
