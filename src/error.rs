//! What can go wrong, by what the caller should do about it.

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A flag, a file or a workload is not valid.
    #[error("{0}")]
    Input(String),
    /// The machine has no device that could do the work.
    #[error("{0}")]
    NoDevice(String),
    /// The device or the kernel lacks something that the work needs.
    #[error("{0}")]
    Unsupported(String),
    /// The work does not fit in the device's memory.
    #[error("{0}")]
    TooLarge(String),
    /// The driver refused a call, ran out of memory, or lost the device.
    #[error("the driver reported: {0}")]
    Driver(String),
    /// The device did not finish a submission, or its compiler a kernel, within this many seconds.
    #[error(
        "the device did not finish within {0} s; look for a loop that never ends or a shader too large to compile, or raise --timeout"
    )]
    Timeout(u64),
    /// The caller asked for the run to stop.
    #[error("stopped")]
    Stopped,
}

impl Error {
    /// The same error, with a mistake in the input put down to `what`: a file or a row.
    pub(crate) fn about(self, what: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(why) => Self::Input(format!("{what}: {why}")),
            other => other,
        }
    }

    /// A name that is none of the `valid` ones.
    pub(crate) fn unknown<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> Self {
        let valid: Vec<String> = valid.into_iter().map(|s| s.as_ref().to_owned()).collect();
        Self::Input(format!("unknown {what} `{name}`; choose from: {}", valid.join(", ")))
    }
}

/// The error of a device or a kernel that lacks what the work needs.
pub fn unsupported<T>(why: &str) -> Result<T> {
    Err(Error::Unsupported(why.to_owned()))
}
