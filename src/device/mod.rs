//! Plain data about a device: what it is, and what kernels may use of it.

mod info;
mod target;

pub use info::{DeviceInfo, DeviceKind, Subgroup};
pub(crate) use info::{MatrixShape, vendor_name};
pub(crate) use target::{Limits, Target};
