//! Gives up on a compiler that does not finish.

use std::{sync::mpsc, thread, time::Duration};

use crate::{Error, Result};

/// Room for the deepest shader that `own_kernel::depth` lets through.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on a thread of its own. No compiler can be interrupted, so one that is late is left running.
pub fn within<T: Send + 'static>(timeout: Duration, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, result) = mpsc::channel();
    let started = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(work())));
    started.map_err(|error| Error::Driver(format!("no thread could be started to compile on: {error}")))?;
    result.recv_timeout(timeout).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(Error::Timeout(timeout.as_secs())),
        mpsc::RecvTimeoutError::Disconnected => Err(Error::Driver("the compiler crashed".to_owned())),
    })
}
