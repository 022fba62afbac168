//! A card's sensors, from whichever source has them.

use crate::{DeviceInfo, device::Sensors};

pub enum Monitor {
    #[cfg(feature = "cuda")]
    Nvml(super::native::Nvml),
    #[cfg(target_os = "linux")]
    Amdgpu(super::amdgpu::Card),
}

impl Monitor {
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        match device.vendor.as_deref()? {
            #[cfg(feature = "cuda")]
            "NVIDIA" => super::native::Nvml::open(device.pci.as_deref(), device.uuid).map(Self::Nvml),
            #[cfg(target_os = "linux")]
            "AMD" => Some(Self::Amdgpu(super::amdgpu::Card::at("/".as_ref(), device.pci.as_deref()?))),
            _ => None,
        }
    }

    pub fn read(&self) -> Sensors {
        match *self {
            #[cfg(feature = "cuda")]
            Self::Nvml(ref nvml) => nvml.read(),
            #[cfg(target_os = "linux")]
            Self::Amdgpu(ref card) => card.sensors(),
        }
    }

    fn processes(&self) -> Vec<u32> {
        match *self {
            #[cfg(feature = "cuda")]
            Self::Nvml(ref nvml) => nvml.processes(),
            #[cfg(target_os = "linux")]
            Self::Amdgpu(ref card) => card.processes(),
        }
    }

    /// How many other processes have compute work on the card. In a container this one is listed
    /// under a number that it cannot know, so one entry is always taken to be its own.
    pub fn other_processes(&self) -> usize {
        self.processes().into_iter().collect::<std::collections::BTreeSet<_>>().len().saturating_sub(1)
    }
}
