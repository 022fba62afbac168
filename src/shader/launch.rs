//! Launches: what a kernel turns a step into, and what a back end runs.

use std::{ops::Range, sync::Arc};

use sha2::{Digest, Sha256};

use super::{BEGIN, text::Language, wgsl::matrices};
use crate::workload::{AttentionStep, Fill, GemmStep, TensorId, View};

#[derive(Debug, Clone)]
#[cfg_attr(not(any(feature = "hip", feature = "cuda")), allow(dead_code))]
pub enum Launch {
    Dispatch(Dispatch),
    Hip(HipLaunch),
    /// A call to a vendor's library. Their GEMMs work in place, so `restore` first copies `c_in` to C.
    Library {
        call: LibraryCall,
        restore: Option<HipLaunch>,
    },
    Host(Task),
    /// Sends `data` from the host to the start of a tensor.
    Upload {
        tensor: TensorId,
        data: Arc<[u8]>,
    },
    /// Fetches the first `bytes` of a tensor to the host.
    Download {
        tensor: TensorId,
        bytes: u64,
    },
}

impl Launch {
    /// The code that it runs and its grid, unless those are a library's.
    pub fn code(&self) -> Option<(&Program, [u32; 3])> {
        match self {
            Self::Dispatch(dispatch) => Some((&dispatch.program, dispatch.grid)),
            Self::Hip(kernel) => Some((&kernel.program, kernel.grid)),
            _ => None,
        }
    }

    /// Whether it moves data between the host and the device, and so is timed by the host's clock.
    pub fn is_transfer(&self) -> bool {
        matches!(self, Self::Upload { .. } | Self::Download { .. })
    }

    pub fn grid(&self) -> Option<[u32; 3]> {
        match self {
            Self::Library { restore, .. } => restore.as_ref().map(|kernel| kernel.grid),
            _ => self.code().map(|(_, grid)| grid),
        }
    }
}

#[derive(Debug, Clone)]
#[cfg_attr(not(any(feature = "hip", feature = "cuda")), allow(dead_code))]
pub enum LibraryCall {
    /// cuBLAS or rocBLAS.
    Blas(GemmStep),
    /// cuBLASLt or hipBLASLt, with the fastest of the first `candidates` algorithms that its heuristic offers.
    BlasLt {
        gemm: GemmStep,
        candidates: u32,
    },
    Cudnn(AttentionStep),
}

/// A kernel in HIP source, for HIP or CUDA.
#[derive(Debug, Clone)]
#[cfg_attr(not(any(feature = "hip", feature = "cuda")), allow(dead_code))]
pub struct HipLaunch {
    pub program: Arc<Program>,
    pub entry: String,
    /// Tensors, each with an offset in bytes. An operand that the step lacks is a null pointer.
    pub pointers: Vec<Option<(TensorId, u64)>>,
    pub words: Vec<u64>,
    pub grid: [u32; 3],
    pub threads: [u32; 3],
}

impl HipLaunch {
    pub const MAX_POINTERS: usize = 8;
}

/// What an output is compared with, and how closely. `verify::bounds::Tolerance` explains the fields.
#[derive(Debug, Clone, Copy)]
pub struct Expected {
    /// It is dense f32.
    pub view: View,
    pub bound: f32,
    pub scale: f32,
    pub by_row: bool,
    pub flushed: f32,
}

/// Work for the processor.
#[derive(Debug, Clone)]
#[cfg_attr(target_arch = "wasm32", allow(dead_code))]
pub enum Task {
    Gemm(GemmStep),
    Reference(GemmStep),

    Fill { tensor: TensorId, copies: u64, fill: Fill, key: u32 },
    Compare { got: View, expected: Option<Expected>, summary: TensorId },
}

/// The complete source of a shader.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub label: String,
    pub source: String,
    pub language: Language,
    /// Whether it is ours, and so known to stay inside its arrays and to end.
    pub built_in: bool,
    pub uses: Uses,
}

/// The optional parts of WGSL that naga found in a shader.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Uses {
    pub subgroup_builtins: bool,
    pub subgroup_operations: bool,
    pub subgroup_barrier: bool,
    pub matrices: bool,
}

impl Uses {
    /// Whether the invocations of a subgroup work together, so that its size matters.
    pub fn works_across_lanes(self) -> bool {
        self.subgroup_operations || self.subgroup_barrier || self.matrices
    }
}

impl Program {
    /// The text that this build's compiler gets.
    pub fn compiled_text(&self) -> std::borrow::Cow<'_, str> {
        if cfg!(target_arch = "wasm32") { self.browser_text() } else { self.source.as_str().into() }
    }

    /// Browsers require `enable subgroups;`, and naga rejects it.
    pub fn browser_text(&self) -> std::borrow::Cow<'_, str> {
        if self.uses.matrices {
            return format!("enable subgroups;\n{}", matrices::for_chrome(&self.source)).into();
        }
        if self.uses.subgroup_builtins || self.uses.subgroup_operations {
            return format!("enable subgroups;\n{}", self.source).into();
        }
        self.source.as_str().into()
    }
}

#[derive(Debug, Clone)]
pub struct Dispatch {
    pub program: Arc<Program>,
    pub entry: String,
    pub bindings: Vec<Binding>,
    pub args: Vec<Args>,
    pub grid: [u32; 3],
}

impl Dispatch {
    /// The group and the slot of each buffer.
    pub fn places(&self) -> impl Iterator<Item = (u32, u32)> {
        let args = self.args.iter().filter(|args| args.space != Space::Immediate).map(|it| (it.group, it.slot));
        self.bindings.iter().map(|it| (it.group, it.slot)).chain(args)
    }

    /// How many bind groups its layout has, empty ones included.
    pub fn groups(&self) -> usize {
        self.places().map(|(group, _)| group as usize + 1).max().unwrap_or(0)
    }
}

/// Part of a tensor, as a shader sees it. The range is within one copy of the tensor, unless a
/// launch that runs only once means to reach the others.
#[derive(Debug, Clone)]
pub struct Binding {
    pub group: u32,
    pub slot: u32,
    pub tensor: TensorId,
    pub bytes: Range<u64>,
    pub written: bool,
}

/// Values passed at run time, so that changing them needs no new compilation.
#[derive(Debug, Clone)]
pub struct Args {
    pub group: u32,
    pub slot: u32,
    pub space: Space,
    pub words: Vec<u32>,
}

/// Where a shader finds its [`Args`]. Immediates have no group or slot.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Space {
    Uniform,
    Storage { written: bool },
    Immediate,
}

impl Args {
    /// A uniform buffer in group 0.
    pub fn uniform(slot: u32, words: Vec<u32>) -> Self {
        Self { group: 0, slot, space: Space::Uniform, words }
    }
}

/// The distinct programs of `launches`, in order of first use.
pub fn programs(launches: &[Launch]) -> Vec<&Program> {
    let mut distinct = Vec::new();
    for (program, _) in launches.iter().filter_map(Launch::code) {
        if !distinct.contains(&program) {
            distinct.push(program);
        }
    }
    distinct
}

/// Sixteen hex digits of the SHA-256 of the sources that `launches` run, if they run any.
pub fn source_hash(launches: &[Launch]) -> Option<String> {
    let programs = programs(launches);
    // A manifest changes what a shader does without touching its text.
    let calls = launches.iter().filter_map(|launch| match launch {
        Launch::Dispatch(it) if !it.program.built_in && !it.program.source.contains(BEGIN) => {
            let bytes: Vec<_> =
                it.bindings.iter().map(|it| (it.group, it.slot, it.bytes.end - it.bytes.start)).collect();
            Some(format!("{:?}", (&it.entry, bytes, &it.args, it.grid)))
        }
        _ => None,
    });
    let calls: Vec<String> = calls.collect();
    let texts = programs.iter().map(|program| program.source.as_str()).chain(calls.iter().map(String::as_str));
    (!programs.is_empty()).then(|| short_hash(texts))
}

pub fn short_hash<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let digest = texts.fold(Sha256::new(), |hash, text| hash.chain_update(text)).finalize();
    digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
