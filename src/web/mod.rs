//! The benchmark in a browser. `scripts/web` builds the page and the npm package with `--cfg wgbench_page`.
//!
//! Each run loads this module into a worker of its own, which calls `measuring`. The page keeps one more worker, which
//! calls `showing`. Either may call `models`. `assets/web/wgbench.d.ts` lists all three for the type checker.

mod measuring;
mod models;
mod schedules;
mod showing;
mod state;

type Answer<T> = Result<T, wasm_bindgen::JsError>;
