//! A card's sensors, from whichever source has them.

use crate::{DeviceInfo, device::Sensors};

pub enum Monitor {
    #[cfg(feature = "cuda")]
    Nvml(super::nvml::Card),
    #[cfg(target_os = "linux")]
    Amdgpu(super::amdgpu::Card),
}

impl Monitor {
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        match device.vendor.as_deref()? {
            #[cfg(feature = "cuda")]
            "NVIDIA" => super::nvml::Card::open(device.pci.as_deref(), device.uuid).map(Self::Nvml),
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

    /// The processes that have compute work on the card, and whether our own may be among them.
    fn processes(&self) -> (Vec<u32>, bool) {
        match *self {
            #[cfg(feature = "cuda")]
            Self::Nvml(ref nvml) => (nvml.processes(), true),
            #[cfg(target_os = "linux")]
            Self::Amdgpu(ref card) => (card.processes(), card.lists_this_process()),
        }
    }

    /// How many other processes have compute work on the card. In a container this one is listed
    /// under a number that it cannot know, so one entry is then taken to be its own.
    pub fn other_processes(&self) -> usize {
        let (all, may_be_listed) = self.processes();
        all.into_iter().collect::<std::collections::BTreeSet<_>>().len().saturating_sub(may_be_listed.into())
    }
}
