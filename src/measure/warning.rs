//! Doubts about a figure. Each says what happened and what to try.

/// An interval wider than this share of the median makes a figure a poor one to quote.
const NOISY: f64 = 0.05;

#[derive(Debug, Clone, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Warning {
    #[error("the adapter has no timestamps, so times are by the wall clock and include submitting")]
    NoTimer,
    #[error(
        "the device's timestamps were zero, backward or wrapped, so times are by the wall clock; try a newer driver"
    )]
    BadTimestamps,
    #[error("the device's timer read {:.0}% of the wall clock on a long load, so times are by the wall clock; close other programs and run again", ratio * 100.0)]
    TimerDisagrees { ratio: f64 },
    #[error("the rate was still changing when the warm-up ended; close other programs, or add --warmup")]
    NotSettled,
    #[error("the samples scatter widely; close other programs, or take more with --iters")]
    Noisy,
    #[error(
        "a fixed kernel ran {slowdown:.1}× slower after this row than at the start, twice; the clock had dropped or the card is shared, so the figure is too low"
    )]
    SlowClock { slowdown: f64 },
    #[error(
        "the fixed kernel that watches the clock gave a wrong answer, so a dropped clock would go unnoticed; try a newer driver"
    )]
    ClockUnchecked,
    #[error("this is {:.0}% of the measured peak; either the data stayed in a cache, or the peak was measured on a slower clock, so run again", share * 100.0)]
    AbovePeak { share: f64 },
    #[error("other processes are using the card ({others}), so the figure may be too low; stop them and run again")]
    SharedCard { others: usize },
    #[error("this uses the matrix units through an experimental feature of the browser, so it is not portable")]
    Experimental,
    #[error(
        "the matrix units are no faster than plain arithmetic, so the driver may emulate them; no row uses them unless --kernel names one that does"
    )]
    SlowMatrices,
    #[error("the model has what wgbench does not run, so its real time may differ: {what}")]
    NotModelled { what: String },
    #[error(
        "no browser has compiled this shader. It keeps the rules of WGSL that wgbench checks, which are not all; try it in one"
    )]
    NoBrowser,
    #[error(
        "the kernel spills {bytes} bytes of registers to memory, which is slow; smaller tiles or less unrolling would avoid it"
    )]
    Spills { bytes: u64 },
    #[error(
        "its launches could not be captured in a graph, so each has a gap of a microsecond or two before it; try a newer runtime"
    )]
    NoGraph,
    #[error(
        "its grid passes the limit of {limit} workgroups in one dimension, so wgbench ran the work in pieces; a dispatch past a device's limit is refused, so spread the grid over more dimensions"
    )]
    SplitGrid { limit: String },
    #[error("wgbench ran the work in pieces, each with its own constants, since {why}; a smaller size runs whole")]
    SplitWork { why: String },
    #[error(
        "the kernel does not name its operands' offsets and strides, so it was given dense copies, and their time counts; use those constants to avoid the copies"
    )]
    DenseCopies,
    #[error("the file is no valid kernel, so nothing of it ran; mend what the reason says")]
    InvalidKernel,
}

impl Warning {
    /// Its name in a record.
    pub fn code(&self) -> &'static str {
        self.into()
    }

    pub(super) fn if_noisy(relative_interval: f64) -> Option<Self> {
        (relative_interval > NOISY).then_some(Self::Noisy)
    }
}
