//! How long to warm up and to sample. `docs/method.md` gives the reasons at length.

use super::Timer;

#[derive(Debug, Clone, PartialEq)]
pub struct Protocol {
    pub min_warm_up_ms: f64,
    pub max_warm_up_ms: f64,
    /// The rate is flat when the medians of the last two such windows differ by at most `flat`.
    pub window_ms: f64,
    pub flat: f64,
    /// Runs to add to the warm-up.
    pub extra_warm_up: u64,
    pub min_sampling_ms: f64,
    /// The least sampling for a rate that moves at all.
    pub swings_ms: f64,
    pub max_sampling_ms: f64,
    /// A fixed number of samples, in place of the stopping rule.
    pub samples: Option<u32>,
    /// The length of the load on which the device's timer is checked against the wall clock.
    pub timer_check_ms: f64,
    /// Whether the device has a clock that drops when it idles, and so needs the clock watch.
    pub watch_clock: bool,
}

impl Protocol {
    /// No submission should run longer: desktop drivers reset the GPU at 2 s.
    pub const SUBMISSION_MS: f64 = 500.0;

    /// An H200 needs about a second of load to reach its clock. At its power cap, an H100's clock
    /// swings by 6% about once a second, so sampling may go on for several swings.
    pub const GPU: Self = Self {
        min_warm_up_ms: 1000.0,
        max_warm_up_ms: 2500.0,
        window_ms: 250.0,
        flat: 0.01,
        extra_warm_up: 0,
        min_sampling_ms: 500.0,
        swings_ms: 4000.0,
        max_sampling_ms: 6000.0,
        samples: None,
        timer_check_ms: 200.0,
        watch_clock: true,
    };

    /// A processor has no such ramp, and shares its cores, so it would never get as steady.
    pub const SOFTWARE: Self = Self {
        min_warm_up_ms: 20.0,
        max_warm_up_ms: 300.0,
        window_ms: 10.0,
        flat: 0.25,
        min_sampling_ms: 100.0,
        swings_ms: 0.0,
        max_sampling_ms: 500.0,
        timer_check_ms: 100.0,
        watch_clock: false,
        ..Self::GPU
    };

    /// Stops sampling after `ms` at the latest, but no earlier than the least time.
    pub fn sampling_at_most(self, ms: f64) -> Self {
        Self { max_sampling_ms: self.max_sampling_ms.min(ms).max(self.min_sampling_ms), ..self }
    }

    /// Long enough that the pause between samples does not let the clock drop, and for the wall
    /// clock, that the cost of submitting is lost in it.
    pub(super) fn sample_ms(&self, timer: &Timer) -> f64 {
        if *timer == Timer::Device { 10.0 } else { 100.0 }
    }
}
