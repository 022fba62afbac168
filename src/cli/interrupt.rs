//! Ctrl-C, and leaving while a driver still has work.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use super::Exit;

/// How long a run has to stop by itself. A submission ends within half of that; a compile or a
/// kernel that loops may not.
const GRACE: Duration = Duration::from_secs(1);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static LAST_WORDS: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// From now on the first Ctrl-C asks the run to stop, and a second does not wait.
pub fn catch() {
    let on_interrupt = || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            leave_now(Exit::Interrupted);
        }
        thread::spawn(|| {
            thread::sleep(GRACE);
            LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner).take().into_iter().for_each(|say| say());
            leave_now(Exit::Interrupted)
        });
    };
    ctrlc::set_handler(on_interrupt).unwrap_or_default();
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// What to do, from another thread, if the run does not stop in time.
pub fn before_leaving(last_words: impl FnOnce() + Send + 'static) {
    *LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(last_words));
}

/// Without the drivers' exit handlers, which would wait for their work to end.
pub fn leave_now(exit: Exit) -> ! {
    signal_hook::low_level::exit(exit as i32)
}
