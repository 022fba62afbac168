//! The benchmark in a browser. `scripts/web` builds the page with `--cfg wgbench_page`.

#[cfg(wgbench_page)]
mod exports;
#[cfg(wgbench_page)]
mod lists;
pub mod paste;
#[cfg(wgbench_page)]
mod state;

use crate::Options;

/// Rows run as under `--portable`, so that they stand beside that flag's.
fn options() -> Options {
    Options { portable: true, ..Options::default() }
}
