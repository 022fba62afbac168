//! Keeps the pipelines of built-in shaders for the later rows of a device, which have many of them in common.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::compile::Pipeline;
use crate::shader::{Dispatch, Program};

/// This holds those of a whole model's two rows, with the kernels that check them.
const MAX_KEPT: usize = 256;

/// A shader, its entry point, and whether it has run-time checks.
pub(super) type Key = (Arc<Program>, String, bool);

pub(super) fn key(dispatch: &Dispatch, checks: crate::backend::Checks) -> Key {
    (dispatch.program.clone(), dispatch.entry.clone(), checks.cover(&dispatch.program))
}

#[derive(Clone, Default)]
pub(super) struct Kept(Arc<Mutex<Inner>>);

#[derive(Default)]
struct Inner {
    /// Each has the value that `uses` had when it was last used.
    pipelines: HashMap<Key, (Pipeline, u64)>,
    uses: u64,
}

impl Kept {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        let mut inner = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        inner.uses += 1;
        inner
    }

    pub fn get(&self, key: &Key) -> Option<Pipeline> {
        let Inner { pipelines, uses } = &mut *self.lock();
        let (pipeline, last_use) = pipelines.get_mut(key)?;
        *last_use = *uses;
        Some(pipeline.clone())
    }

    /// If that makes too many, the one that has gone unused for longest is dropped.
    pub fn add(&self, key: Key, pipeline: Pipeline) {
        let Inner { pipelines, uses } = &mut *self.lock();
        pipelines.insert(key, (pipeline, *uses));
        if pipelines.len() > MAX_KEPT {
            let oldest = pipelines.values().map(|&(_, last_use)| last_use).min();
            pipelines.retain(|_, &mut (_, last_use)| Some(last_use) != oldest);
        }
    }
}
