//! The benchmark in a browser. `scripts/web` builds the page with `--cfg wgbench_page`.
//!
//! The page loads this module into two workers. One calls `measuring`, and is ended if it does not stop when asked.
//! The other calls `showing`, and holds the results. `assets/web/wgbench.d.ts` lists both for the type checker.

mod measuring;
mod schedules;
mod showing;
mod state;

type Answer<T> = Result<T, wasm_bindgen::JsError>;
