//! What stderr shows during a run: a bar on a terminal, and a line for each row elsewhere.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::note;
use crate::{Event, Workload};

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {elapsed:>3}  {prefix}: {wide_msg}");
        let bar = ProgressBar::new(1).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.enable_steady_tick(Duration::from_millis(500));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn start(&self, index: usize, total: usize, workload: &Workload) {
        self.0.set_length(total as u64);
        self.0.set_position(index as u64);
        self.0.set_prefix(workload.label());
        if self.0.is_hidden() && total > 1 {
            note(&format!("[{}/{total}] {}", index + 1, workload.label()));
        }
    }

    pub fn show(&self, event: &Event) {
        match *event {
            Event::Started { index, total, workload } => self.start(index, total, workload),
            Event::Phase(phase) => self.0.set_message(phase.to_string()),
            Event::Peaks(_) | Event::Recorded(_) => {}
            Event::Finished(_) => self.0.inc(1),
        }
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }

    /// Takes the bar off the screen while `print` writes.
    pub fn above<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
