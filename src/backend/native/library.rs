//! Which file of each library suits a card and its driver.

use super::{
    Adapter,
    api::{Library, NvrtcOnly},
    search::{self, Found},
};
use crate::{Error, Result, device::Backend};

/// CUDA 13 dropped the cards before this compute capability.
const OLDEST_FOR_CUDA_13: i32 = 75;

impl Adapter {
    /// Loads a library that belongs with the runtime. A CUDA driver runs nothing from a later major release.
    pub(super) fn library(&self, library: Library) -> Result<Found> {
        let (stack, capability) = (&self.stack, self.native.compute_capability().unwrap_or(0));
        let load = |name, suffixes: &[&str]| search::load(name, suffixes, &stack.folders);
        let cuda: &[_] = if stack.version[0] >= 13 { &[".13", ".12"] } else { &[".12"] };
        let for_card = if capability < OLDEST_FOR_CUDA_13 { &[".12"] } else { cuda };
        match (library, stack.runtime) {
            (Library::Compiler, Backend::Hip) => load("hiprtc", &[&format!(".{}", stack.version[0]), ""]),
            (Library::Blas, Backend::Hip) => load("rocblas", &["", ".5", ".4", ".3", ".0"]),
            (Library::BlasLt, Backend::Hip) if stack.version[0] >= 6 => load("hipblaslt", &["", ".1", ".0"]),
            (Library::BlasLt, Backend::Hip) => {
                Err(Error::Unsupported("hipBLASLt had another interface before ROCm 6; upgrade ROCm".to_owned()))
            }
            (Library::Compiler, _) => {
                search::load_suitable("nvrtc", cuda, &stack.folders, |found| compiles_for(found, capability))
            }
            (Library::Blas, _) => load("cublas", for_card),
            (Library::BlasLt, _) => load("cublasLt", for_card),
            (Library::Cudnn, _) => load("cudnn", &[".9"]),
        }
    }

    /// Whether a run should add a row of the vendor's library `kernel` unasked. The plain BLAS always gets one, which
    /// says so if the library is missing. The others get one only where they are installed and made for the card.
    pub fn offers(&self, kernel: &str) -> bool {
        let library = match kernel {
            "cublaslt" | "hipblaslt" => Library::BlasLt,
            "cudnn" => Library::Cudnn,
            _ => return true,
        };
        !self.native.matrix_types().is_empty() && self.library(library).is_ok()
    }

    /// Why its compiler and its BLAS do not load, for each that does not.
    pub fn missing_libraries(&self) -> Vec<Error> {
        [Library::Compiler, Library::Blas].into_iter().filter_map(|library| self.library(library).err()).collect()
    }
}

/// Refuses an NVRTC that is too old or too new for a card of this compute capability.
#[allow(unsafe_code)]
pub(super) fn compiles_for(found: &Found, capability: i32) -> Result<()> {
    let (nvrtc, mut count) = (NvrtcOnly::bind(found, Backend::Cuda)?, 0);
    // SAFETY: the first call writes one number, and the second as many as that says.
    let known = unsafe {
        (nvrtc.count_architectures)(&mut count);
        let mut known = vec![0; count.max(0) as usize];
        if count > 0 {
            (nvrtc.architectures)(known.as_mut_ptr());
        }
        known
    };
    if known.contains(&capability) {
        return Ok(());
    }
    let needed = if known.iter().all(|&other| other < capability) { "a newer" } else { "an older" };
    Err(Error::Unsupported(format!(
        "{} cannot compile for sm_{capability}, which needs {needed} one",
        found.path.display()
    )))
}
