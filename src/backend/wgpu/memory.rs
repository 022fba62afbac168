//! How much memory a device has, and how much of it is free. wgpu passes on neither, so each API is asked itself.
//!
//! Most drivers grant an allocation past their budget, and then page. The row would be right, and several times too
//! slow. wgpu's own guard against that leaves out Metal, and counts only one heap of an integrated GPU.
#![allow(unsafe_code)]

use super::Memory;

/// A browser tells nothing.
pub(super) fn of(adapter: &wgpu::Adapter) -> Option<Memory> {
    match adapter.get_info().backend {
        #[cfg(target_os = "linux")]
        wgpu::Backend::Vulkan => super::vulkan::memory(adapter)
            .map(|memory| Memory { free_bytes: memory.free_bytes.or_else(|| free_by_amdgpu(adapter)), ..memory }),
        #[cfg(any(target_os = "android", windows))]
        wgpu::Backend::Vulkan => super::vulkan::memory(adapter),
        #[cfg(target_vendor = "apple")]
        wgpu::Backend::Metal => of_metal(adapter),
        #[cfg(windows)]
        wgpu::Backend::Dx12 => of_directx(adapter),
        _ => None,
    }
}

/// RADV's budget is not to be had, but the kernel's driver under it counts what every process holds.
#[cfg(target_os = "linux")]
fn free_by_amdgpu(adapter: &wgpu::Adapter) -> Option<u64> {
    let info = adapter.get_info();
    let card = crate::backend::amdgpu::Card::at("/".as_ref(), &info.device_pci_bus_id);
    card.free_bytes(info.device_type == wgpu::DeviceType::IntegratedGpu)
}

#[cfg(target_vendor = "apple")]
fn of_metal(adapter: &wgpu::Adapter) -> Option<Memory> {
    use objc2_metal::MTLDevice;
    // SAFETY: the device is only queried, and is not kept past this call.
    let hal = unsafe { adapter.as_hal::<wgpu::hal::api::Metal>() }?;
    let (total_bytes, used_bytes) =
        (hal.raw_device().recommendedMaxWorkingSetSize(), hal.raw_device().currentAllocatedSize() as u64);
    (total_bytes > 0).then_some(Memory { total_bytes, free_bytes: Some(total_bytes.saturating_sub(used_bytes)) })
}

#[cfg(windows)]
fn of_directx(adapter: &wgpu::Adapter) -> Option<Memory> {
    // SAFETY: the adapter is only queried, and is not kept past this call.
    let hal = unsafe { adapter.as_hal::<wgpu::hal::api::Dx12>() }?;
    // The default group of segments is the local one, which on an integrated GPU is all of its memory.
    let local = hal.raw_adapter().query_video_memory_info(Default::default()).ok()?;
    let free_bytes = Some(local.Budget.saturating_sub(local.CurrentUsage));
    (local.Budget > 0).then_some(Memory { total_bytes: local.Budget, free_bytes })
}
