//! Plain data about a device: what it is, and what kernels may use of it.

mod info;
mod native;
mod target;

pub use info::{DeviceInfo, DeviceKind, Subgroup};
pub(crate) use info::{MatrixShape, vendor_name};
#[cfg(any(feature = "hip", feature = "cuda"))]
pub(crate) use native::pci_address;
pub(crate) use native::{NativeInfo, Runtime};
pub(crate) use target::{Limits, Target};
