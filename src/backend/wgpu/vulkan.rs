//! Questions put straight to the Vulkan driver.
#![allow(unsafe_code)]

use ash::{amd, ext, nv, vk};

use super::{Extras, Memory};

/// `None` if the adapter is not a Vulkan one.
pub(super) fn extras(adapter: &wgpu::Adapter) -> Option<Extras> {
    // SAFETY: the handles are only queried, never destroyed, and not kept past this call.
    let hal = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) = (hal.shared_instance().raw_instance(), hal.raw_physical_device());
    let offers = |extension| hal.physical_device_capabilities().supports_extension(extension);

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
        // SAFETY: `device` belongs to `instance`, and `hal` keeps both alive. The chain holds only structures of extensions
        // that the device offers, and both of those require Vulkan 1.1, which has this function and the ids.
        unsafe { instance.get_physical_device_properties2(device, &mut properties) };
    }
    let compute_units = [sms.shader_sm_count, cus.active_compute_unit_count].into_iter().find(|&count| count > 0);
    Some(Extras { compute_units, uuid: Some(ids.device_uuid).filter(|uuid| *uuid != [0; 16]) })
}

/// `None` if the adapter is not a Vulkan one.
pub(super) fn memory(adapter: &wgpu::Adapter) -> Option<Memory> {
    // SAFETY: the handles are only queried, never destroyed, and not kept past this call.
    let hal = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) = (hal.shared_instance().raw_instance(), hal.raw_physical_device());
    let capabilities = hal.physical_device_capabilities();
    // SAFETY: `device` belongs to `instance`, and `hal` keeps both alive.
    let heaps = unsafe { instance.get_physical_device_memory_properties(device) };

    // wgpu hides RADV's budget, which is not to be trusted (Mesa's issue 15725).
    let kind = capabilities.properties().device_type;
    let has_budget = capabilities.supports_extension(ext::memory_budget::NAME)
        && capabilities.properties().api_version >= vk::API_VERSION_1_1;
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    if has_budget {
        let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        // SAFETY: as above. Vulkan 1.1 has this function, and the device offers the extension of the chained structure.
        unsafe { instance.get_physical_device_memory_properties2(device, &mut properties) };
    }
    let used = heaps_in_use(heaps.memory_heaps_as_slice(), kind);
    // A software driver's usage is the whole host's, and says nothing once it passes the budget.
    let free = |&heap: &usize| {
        let free = budget.heap_budget[heap].checked_sub(budget.heap_usage[heap]);
        free.or((kind != vk::PhysicalDeviceType::CPU).then_some(0))
    };
    (!used.is_empty()).then(|| Memory {
        total_bytes: used.iter().map(|&heap| heaps.memory_heaps[heap].size).sum(),
        free_bytes: used.iter().map(free).sum::<Option<u64>>().filter(|_| has_budget),
    })
}

/// The heaps that hold tensors at full speed. All of an integrated GPU's are the same memory, of which the firmware may
/// call as little as 256 MB the device's own. A discrete GPU's smaller heaps are windows on its largest, or the host's.
fn heaps_in_use(heaps: &[vk::MemoryHeap], kind: vk::PhysicalDeviceType) -> Vec<usize> {
    if kind == vk::PhysicalDeviceType::INTEGRATED_GPU {
        return (0..heaps.len()).collect();
    }
    let local = (0..heaps.len()).filter(|&heap| heaps[heap].flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    local.max_by_key(|&heap| heaps[heap].size).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integrated_gpu_has_all_its_heaps_and_a_discrete_one_its_largest_local_one() {
        let (local, host) = (vk::MemoryHeapFlags::DEVICE_LOCAL, vk::MemoryHeapFlags::empty());
        let heaps = [(256, local), (8000, host), (512, local)].map(|(size, flags)| vk::MemoryHeap { size, flags });
        assert_eq!(heaps_in_use(&heaps, vk::PhysicalDeviceType::INTEGRATED_GPU), [0, 1, 2]);
        assert_eq!(heaps_in_use(&heaps, vk::PhysicalDeviceType::DISCRETE_GPU), [2]);
    }
}
