//! Questions put straight to the Vulkan driver.
#![allow(unsafe_code)]

use ash::{amd, nv, vk};

use super::Extras;

/// `None` if the adapter is not a Vulkan one.
pub(super) fn extras(adapter: &wgpu::Adapter) -> Option<Extras> {
    // SAFETY: the handles are only queried, never destroyed, and not kept past this call.
    let hal = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) = (hal.shared_instance().raw_instance(), hal.raw_physical_device());
    let offers = |extension| hal.physical_device_capabilities().supports_extension(extension);

    // SAFETY: `device` belongs to `instance`, and `hal` keeps both alive.
    let memory = unsafe { instance.get_physical_device_memory_properties(device) };
    let heaps = memory.memory_heaps_as_slice().iter();
    let memory_bytes =
        heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)).map(|heap| heap.size).max();

    let mut sms = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut cus = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default();
    if offers(nv::shader_sm_builtins::NAME) {
        properties = properties.push_next(&mut sms).push_next(&mut ids);
    }
    if offers(amd::shader_core_properties2::NAME) {
        properties = properties.push_next(&mut cus);
    }
    if !properties.p_next.is_null() {
        // SAFETY: as above. The chain holds only structures of extensions that the device offers,
        // and both of those require Vulkan 1.1, which has this function and the ids.
        unsafe { instance.get_physical_device_properties2(device, &mut properties) };
    }
    let compute_units = [sms.shader_sm_count, cus.active_compute_unit_count].into_iter().find(|&count| count > 0);
    Some(Extras { memory_bytes, compute_units, uuid: Some(ids.device_uuid).filter(|uuid| *uuid != [0; 16]) })
}
