//! The forms in which the libraries log their calls.

/// A library, and one of the ways in which it logs a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    RocblasBench,
    RocblasProfile,
    HipblasltBench,
    HipblasltProfile,
    CublasLt,
    TunableOp,
}

impl Form {
    pub fn is_rocblas(self) -> bool {
        matches!(self, Self::RocblasBench | Self::RocblasProfile)
    }

    pub fn is_hipblaslt(self) -> bool {
        matches!(self, Self::HipblasltBench | Self::HipblasltProfile)
    }
}
