//! Keeps the pipelines of built-in shaders for the later rows of a device, which have many of them in common.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashlink::LruCache;

use super::compile::Pipeline;
use crate::shader::{Dispatch, Program};

/// This holds those of a whole model's two rows, with the kernels that check them.
const MAX_KEPT: usize = 256;

/// A shader, its entry point, and whether it has run-time checks.
pub(super) type Key = (Arc<Program>, String, bool);

pub(super) fn key(dispatch: &Dispatch, checks: crate::backend::Checks) -> Key {
    (dispatch.program.clone(), dispatch.entry.clone(), checks.cover(&dispatch.program))
}

#[derive(Clone)]
pub(super) struct Kept(Arc<Mutex<LruCache<Key, Pipeline>>>);

impl Default for Kept {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(MAX_KEPT))))
    }
}

impl Kept {
    fn lock(&self) -> MutexGuard<'_, LruCache<Key, Pipeline>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &Key) -> Option<Pipeline> {
        self.lock().get(key).cloned()
    }

    /// If that makes too many, the one that has gone unused for longest is dropped.
    pub fn add(&self, key: Key, pipeline: Pipeline) {
        self.lock().insert(key, pipeline);
    }
}
