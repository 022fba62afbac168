//! Ctrl-C, and leaving while a driver still has work.

use std::{
    sync::{LazyLock, Mutex, PoisonError},
    thread,
    time::Duration,
};

use super::Exit;
use crate::Stop;

/// How long a run has to stop by itself. A submission ends within half of that; a compile or a
/// kernel that loops may not.
const GRACE: Duration = Duration::from_secs(1);

static STOP: LazyLock<Stop> = LazyLock::new(Stop::default);
static LAST_WORDS: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// From now on the first Ctrl-C asks the run to stop, and a second does not wait.
pub fn catch() {
    let on_interrupt = || {
        if STOP.is_requested() {
            leave_now(Exit::Interrupted);
        }
        STOP.request();
        thread::spawn(|| {
            thread::sleep(GRACE);
            LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner).take().into_iter().for_each(|say| say());
            leave_now(Exit::Interrupted)
        });
    };
    ctrlc::set_handler(on_interrupt).unwrap_or_default();
}

/// The switch that Ctrl-C throws.
pub fn stop() -> Stop {
    STOP.clone()
}

/// What to do, from another thread, if the run does not stop in time.
pub fn before_leaving(last_words: impl FnOnce() + Send + 'static) {
    *LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(last_words));
}

/// Without the drivers' exit handlers, which would wait for their work to end.
pub fn leave_now(exit: Exit) -> ! {
    signal_hook::low_level::exit(exit as i32)
}
