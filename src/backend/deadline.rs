//! Threads for compilers: to give up on one that does not finish, and to run several at once.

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

/// The results of `work` on each of `items`, which all have a thread of their own.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let work = &work;
        let start = |item| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || work(item));
        let threads: Vec<_> = items.iter().map(|item| start(item).map_err(|_| item)).collect();
        let crashed = |_| Err(Error::Driver("the compiler crashed".to_owned()));
        // An item for which no thread could be started is done on this one.
        let results: Vec<_> =
            threads.into_iter().map(|it| it.map_or_else(work, |it| it.join().unwrap_or_else(crashed))).collect();
        results.into_iter().collect()
    })
}
