//! From a dispatch's source to a pipeline.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use super::Gpu;
use crate::{
    backend::{Checks, Executable},
    shader::{Dispatch, Program, Space},
};

#[derive(Clone)]
pub(super) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    /// One for each group.
    pub layouts: Vec<wgpu::BindGroupLayout>,
    pub compile_ms: f64,
    /// What the compiler made of it, once that has been asked. Asking compiles it again.
    pub inspected: Arc<OnceLock<Option<Executable>>>,
}

pub(super) fn compile(gpu: &Gpu, dispatch: &Dispatch, checks: Checks) -> Pipeline {
    let (device, program) = (&gpu.device, &dispatch.program);
    let checked = checks.cover(program);
    let label = Some(program.label.as_str());
    let descriptor = wgpu::ShaderModuleDescriptor { label, source: source(gpu, program) };
    let module = if checked {
        device.create_shader_module(descriptor)
    } else {
        // SAFETY: a built-in shader's loops have constant bounds, its divisors are not zero, and it
        // tests the edges of the views that its bindings were cut to cover. A user has vouched for theirs.
        unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) }
    };

    let entry = |binding, ty| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    let storage = |written: bool| wgpu::BufferBindingType::Storage { read_only: !written };
    let tensors = dispatch.bindings.iter().map(|it| (it.group, entry(it.slot, storage(it.written))));
    let args = dispatch.args.iter().filter_map(|it| match it.space {
        Space::Uniform => Some((it.group, entry(it.slot, wgpu::BufferBindingType::Uniform))),
        Space::Storage { written } => Some((it.group, entry(it.slot, storage(written)))),
        Space::Immediate => None,
    });
    let entries: Vec<_> = tensors.chain(args).collect();
    let layout = |group| {
        let entries: Vec<_> = entries.iter().filter(|it| it.0 as usize == group).map(|it| it.1).collect();
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries })
    };
    let layouts: Vec<_> = (0..dispatch.groups()).map(layout).collect();
    let bind_group_layouts = &layouts.iter().map(Some).collect::<Vec<_>>();
    let immediates = dispatch.args.iter().filter(|args| args.space == Space::Immediate);
    let immediate_size = immediates.map(|args| 4 * args.words.len() as u32).sum();
    let whole = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts, immediate_size };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&whole)),
        module: &module,
        entry_point: Some(&dispatch.entry),
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: checked,
        },
        cache: None,
    });
    Pipeline { pipeline, layouts, compile_ms: 0.0, inspected: Arc::default() }
}

#[cfg(target_arch = "wasm32")]
fn source<'a>(_: &Gpu, program: &'a Program) -> wgpu::ShaderSource<'a> {
    wgpu::ShaderSource::Wgsl(program.compiled_text())
}

#[cfg(not(target_arch = "wasm32"))]
fn source<'a>(gpu: &Gpu, program: &'a Program) -> wgpu::ShaderSource<'a> {
    let adapter = gpu.device.adapter_info();
    if adapter.backend == wgpu::Backend::Metal && program.uses.matrices {
        return wgpu::ShaderSource::Wgsl(crate::shader::wgsl::matrices::for_metal(&program.source).into());
    }
    let for_vulkan = adapter.backend == wgpu::Backend::Vulkan;
    match for_vulkan.then(|| crate::shader::wgsl::spirv::corrected(program, gpu.is_ordered_anyway)).flatten() {
        Some(module) => wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(module)),
        None => wgpu::ShaderSource::Wgsl(program.source.as_str().into()),
    }
}
