//! Launches: what a kernel turns a step into, and what a back end runs.

use std::{ops::Range, sync::Arc};

use sha2::{Digest, Sha256};

use crate::workload::TensorId;

#[derive(Debug, Clone)]
pub enum Launch {
    Dispatch(Dispatch),
}

/// The complete source of a shader.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub label: String,
    pub source: String,
    /// Ours, and so known to stay inside its arrays and to end: it may run without run-time checks.
    pub trusted: bool,
}

#[derive(Debug, Clone)]
pub struct Dispatch {
    pub program: Arc<Program>,
    pub entry: String,
    pub bindings: Vec<Binding>,
    pub args: Option<Args>,
    pub grid: [u32; 3],
}

/// Part of a tensor, as a shader sees it. The range is within one copy of the tensor, unless a
/// launch that runs only once means to reach the others.
#[derive(Debug, Clone)]
pub struct Binding {
    pub slot: u32,
    pub tensor: TensorId,
    pub bytes: Range<u64>,
    pub written: bool,
}

/// Values passed at run time, so that changing them needs no new compilation.
#[derive(Debug, Clone)]
pub struct Args {
    pub slot: u32,
    pub words: Vec<u32>,
}

/// The distinct programs of `launches`, in order of first use.
pub fn programs(launches: &[Launch]) -> Vec<&Program> {
    let mut distinct = Vec::new();
    for Launch::Dispatch(dispatch) in launches {
        if !distinct.contains(&&*dispatch.program) {
            distinct.push(&*dispatch.program);
        }
    }
    distinct
}

/// Sixteen hex digits of the SHA-256 of the sources that `launches` run, if they run any.
pub fn source_hash(launches: &[Launch]) -> Option<String> {
    let programs = programs(launches);
    let digest = programs.iter().fold(Sha256::new(), |hash, program| hash.chain_update(&program.source)).finalize();
    (!programs.is_empty()).then(|| digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect())
}
