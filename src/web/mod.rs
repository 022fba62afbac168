//! The benchmark in a browser. `scripts/web` builds the page with `--cfg wgbench_page`.

mod exports;
mod schedules;
mod state;
