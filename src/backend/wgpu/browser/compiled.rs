//! The shaders that went to the browser's compiler, so that the page shows the very text that ran.

use std::cell::RefCell;

use crate::kernel::Program;

thread_local! {
    static COMPILED: RefCell<Vec<Program>> = RefCell::default();
}

pub fn note(program: &Program) {
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains(program) {
            compiled.push(program.clone());
        }
    });
}

/// Those since the last call, less the harness's own.
pub fn take() -> Vec<Program> {
    let is_harness = |label: &str| label.starts_with("check/") || label == "probe/sentinel.wgsl";
    COMPILED.take().into_iter().filter(|program| !is_harness(&program.label)).collect()
}
