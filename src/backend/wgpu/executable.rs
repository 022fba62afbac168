//! Asks a Vulkan driver what its compiler made of a shader, through `VK_KHR_pipeline_executable_properties`.
//!
//! A driver tells that only of a pipeline which was made with a flag that wgpu does not set. So the shader is compiled
//! a second time, from the same SPIR-V and on the same device, into a pipeline that never runs.
#![allow(unsafe_code)]

use std::ffi::CString;

use ash::{khr::pipeline_executable_properties as extension, vk};
use wgpu::hal::api::Vulkan;

use crate::{
    backend::{Checks, Executable},
    device::Resources,
    shader::{Dispatch, Space, wgsl::spirv},
};

/// What NVIDIA's, AMD's and Mesa's drivers call each figure.
const REGISTERS: &[&str] = &["Register Count", "VGPRs", "numUsedVgprs", "Number of GPRs"];
const SPILLED: &[&str] =
    &["Local Memory Size", "Scratch size", "scratchMemUsageInBytes", "Scratch Memory Size", "SLM size", "Scratch"];
const WORKGROUP: &[&str] = &["Shared Memory Size", "LDS size", "ldsUsageSizeInBytes", "Workgroup Memory Size"];

/// Mesa counts an Adreno's registers in fours, and those of Apple's GPUs in halves. For an Adreno it tells only how many
/// instructions store a spilled register.
const REGISTER_FOURS: &[&str] = &["Registers used"];
const HALF_REGISTERS: &[&str] = &["GPRs"];
const SPILLING_STORES: &[&str] = &["STP Count"];

/// Opens the device with the extension, if it is a Vulkan one that offers it.
pub(super) fn open(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor,
) -> Option<(wgpu::Device, wgpu::Queue)> {
    // SAFETY: the adapter is only used to open a device, and is not kept past this call.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }?;
    let capabilities = hal.physical_device_capabilities();
    if !capabilities.supports_extension(extension::NAME) || capabilities.properties().api_version < vk::API_VERSION_1_3
    {
        return None;
    }
    // Every driver that has the extension has its one feature.
    let mut feature =
        vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
    let feature = &mut feature;
    let add = Box::new(move |args: wgpu::hal::vulkan::CreateDeviceCallbackArgs<'_, '_, '_>| {
        args.extensions.push(extension::NAME);
        args.create_info.p_next = std::ptr::from_mut(feature).cast();
    });
    let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = descriptor;
    // SAFETY: the features and limits are the adapter's own. The callback removes nothing, and starts an empty
    // chain with a structure that outlives the call.
    let opened =
        unsafe { hal.open_with_callback(*required_features, required_limits, memory_hints, Some(add)) }.ok()?;
    drop(hal);
    // SAFETY: the device comes from this adapter, and has the descriptor's features.
    unsafe { adapter.create_device_from_hal(opened, descriptor) }.ok()
}

/// `None` if the driver tells nothing. wgpu must accept `dispatch`, which makes it valid for the driver too.
pub(super) fn inspect(gpu: &super::Gpu, dispatch: &Dispatch, checks: Checks, with_code: bool) -> Option<Executable> {
    // SAFETY: the device is only used to make objects that are destroyed before this call returns.
    let hal = unsafe { gpu.device.as_hal::<Vulkan>() }?;
    if !hal.enabled_device_extensions().contains(&extension::NAME) {
        return None;
    }
    let settings =
        spirv::Settings { checked: checks.cover(&dispatch.program), is_ordered_anyway: gpu.is_ordered_anyway };
    let words = spirv::write(&dispatch.program, settings).ok()?;
    let mut objects = Objects::new(hal.raw_device());
    objects.compile(dispatch, &words, with_code)?;
    let queries = extension::Device::new(hal.shared_instance().raw_instance(), hal.raw_device());
    let executable = vk::PipelineExecutableInfoKHR::default().pipeline(objects.pipeline).executable_index(0);
    Some(Executable {
        resources: resources(&queries, &executable)?,
        machine_code: with_code.then(|| machine_code(&queries, &executable)).flatten(),
    })
}

/// A pipeline and what it is made from. Those that were not made are null, which Vulkan lets us destroy.
struct Objects<'a> {
    device: &'a ash::Device,
    module: vk::ShaderModule,
    sets: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
}

impl<'a> Objects<'a> {
    fn new(device: &'a ash::Device) -> Self {
        Self {
            device,
            module: Default::default(),
            sets: Vec::new(),
            layout: Default::default(),
            pipeline: Default::default(),
        }
    }

    fn compile(&mut self, dispatch: &Dispatch, words: &[u32], with_code: bool) -> Option<()> {
        let (device, stages) = (self.device, vk::ShaderStageFlags::COMPUTE);
        for group in 0..dispatch.groups() as u32 {
            let binding = |(_, slot): (u32, u32)| {
                let is_uniform =
                    dispatch.args.iter().any(|it| (it.group, it.slot, it.space) == (group, slot, Space::Uniform));
                let kind =
                    if is_uniform { vk::DescriptorType::UNIFORM_BUFFER } else { vk::DescriptorType::STORAGE_BUFFER };
                vk::DescriptorSetLayoutBinding::default()
                    .binding(slot)
                    .descriptor_type(kind)
                    .descriptor_count(1)
                    .stage_flags(stages)
            };
            let bindings: Vec<_> = dispatch.places().filter(|place| place.0 == group).map(binding).collect();
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: each slot is listed once, and `bindings` outlives the call.
            self.sets.push(unsafe { device.create_descriptor_set_layout(&set, None) }.ok()?);
        }
        let immediates = dispatch.args.iter().filter(|args| args.space == Space::Immediate);
        let ranges = immediates.map(|args| vk::PushConstantRange {
            stage_flags: stages,
            offset: 0,
            size: 4 * args.words.len() as u32,
        });
        let ranges: Vec<_> = ranges.collect();
        let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&self.sets).push_constant_ranges(&ranges);
        // SAFETY: the sets are this device's, and a shader has at most one range of immediates.
        self.layout = unsafe { device.create_pipeline_layout(&layout, None) }.ok()?;
        // SAFETY: naga wrote the words from a module that it had validated.
        self.module =
            unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None) }.ok()?;

        let entry = CString::new(dispatch.entry.as_str()).ok()?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(stages).module(self.module).name(&entry);
        let mut flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        if with_code {
            flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        let pipeline = vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(self.layout);
        // SAFETY: the layout covers every binding of the dispatch, and the device has the features that the shader needs.
        self.pipeline =
            unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[pipeline], None) }.ok()?[0];
        Some(())
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        // SAFETY: each is this device's or null, and none was ever submitted.
        unsafe {
            self.device.destroy_pipeline(self.pipeline, None);
            self.device.destroy_shader_module(self.module, None);
            self.device.destroy_pipeline_layout(self.layout, None);
            self.sets.iter().for_each(|&set| self.device.destroy_descriptor_set_layout(set, None));
        }
    }
}

fn resources(queries: &extension::Device, executable: &vk::PipelineExecutableInfoKHR) -> Option<Resources> {
    // SAFETY: the pipeline was made to capture statistics, and a compute pipeline has one executable.
    let statistics = unsafe { queries.get_pipeline_executable_statistics(executable) }.ok()?;
    let figure = |names: &[&str]| {
        let is_named = |it: &&vk::PipelineExecutableStatisticKHR| {
            it.name_as_c_str().is_ok_and(|name| names.contains(&&*name.to_string_lossy()))
        };
        let found = statistics
            .iter()
            .find(is_named)
            .filter(|it| it.format == vk::PipelineExecutableStatisticFormatKHR::UINT64)?;
        // SAFETY: the format says that this member of the union holds the value. NVIDIA keeps other things in its high half.
        Some(unsafe { found.value.u64 } & u64::from(u32::MAX))
    };
    Some(Resources {
        registers: figure(REGISTERS)
            .or(figure(REGISTER_FOURS).map(|fours| 4 * fours))
            .or(figure(HALF_REGISTERS).map(|halves| halves.div_ceil(2))),
        spill_bytes: figure(SPILLED).or(figure(SPILLING_STORES).map(|stores| 4 * stores)),
        workgroup_bytes: figure(WORKGROUP),
        ..Resources::default()
    })
}

/// Drivers list their forms of a shader from the first to the machine's.
fn machine_code(queries: &extension::Device, executable: &vk::PipelineExecutableInfoKHR) -> Option<String> {
    // SAFETY: the pipeline was made to capture these forms. With no buffers given, the call tells only their sizes.
    let mut forms = unsafe { queries.get_pipeline_executable_internal_representations(executable) }.ok()?;
    let is_assembly = |name: &std::ffi::CStr| {
        ["Assembly", "assembly", "ISA"].iter().any(|word| name.to_string_lossy().contains(word))
    };
    let last =
        forms.iter().rposition(|form| form.is_text == vk::TRUE && form.name_as_c_str().is_ok_and(is_assembly))?;
    let (mut text, mut count) = (vec![0u8; forms[last].data_size], forms.len() as u32);
    forms[last].p_data = text.as_mut_ptr().cast();
    let fill = queries.fp().get_pipeline_executable_internal_representations_khr;
    // SAFETY: `forms` has `count` entries, and the only buffer among them has the size that the driver asked for.
    unsafe { fill(queries.device(), executable, &raw mut count, forms.as_mut_ptr()) }.result().ok()?;
    Some(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned())
}
