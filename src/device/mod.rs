//! Plain data about a device: what it is, and what kernels may use of it.

mod chosen;
mod driver;
mod info;
mod known;
mod native;
mod peaks;
mod resources;
mod sensors;
mod subgroup;
mod target;
mod timing;
mod units;

pub use chosen::Choices;
pub(crate) use chosen::{Chosen, ChosenBy};
pub(crate) use driver::Driver;
pub use info::{DeviceInfo, DeviceKind};
pub(crate) use info::{MatrixShape, vendor_name};
pub use native::Backend;
pub(crate) use native::NativeInfo;
#[cfg(any(feature = "hip", feature = "cuda"))]
pub(crate) use native::pci_address;
pub(crate) use peaks::Peaks;
pub use resources::Resources;
pub use sensors::Sensors;
pub(crate) use subgroup::Observation;
pub use subgroup::Subgroup;
pub(crate) use target::{Limits, Target};
pub(crate) use timing::{DeviceTime, Timing};
pub(crate) use units::{ComputeUnits, Count};
