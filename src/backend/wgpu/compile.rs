//! From a dispatch's source to a pipeline.
#![allow(unsafe_code)]

use crate::kernel::Dispatch;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// `checked` keeps bounds checks, loop guards and zeroed workgroup memory, as a browser does.
/// A user's shader always has them.
pub(super) fn compile(device: &wgpu::Device, dispatch: &Dispatch, checked: bool) -> Pipeline {
    let program = &dispatch.program;
    #[cfg(target_arch = "wasm32")]
    let program = &with_subgroups_enabled(program);
    #[cfg(wgbench_page)]
    crate::web::compiled::note(program);
    let (label, checked) = (Some(program.label.as_str()), checked || !program.trusted);
    let descriptor =
        wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(program.source.as_str().into()) };
    let module = if checked {
        device.create_shader_module(descriptor)
    } else {
        // SAFETY: the shader is a built-in one. Its loops have constant bounds, its divisors are
        // not zero, and it tests the edges of the views that its bindings were cut to cover.
        unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) }
    };

    let entry = |binding, ty| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    let storage =
        dispatch.bindings.iter().map(|b| entry(b.slot, wgpu::BufferBindingType::Storage { read_only: !b.written }));
    let entries: Vec<_> =
        storage.chain(dispatch.args.iter().map(|args| entry(args.slot, wgpu::BufferBindingType::Uniform))).collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let layouts = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layouts)),
        module: &module,
        entry_point: Some(&dispatch.entry),
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: checked,
        },
        cache: None,
    });
    Pipeline { pipeline, layout }
}

/// Browsers require the directive, and naga, which reads every shader first, rejects it.
#[cfg(target_arch = "wasm32")]
fn with_subgroups_enabled(program: &crate::kernel::Program) -> crate::kernel::Program {
    let mut code = program.source.lines().filter_map(|line| line.split("//").next());
    let directive = if code.any(|code| code.contains("subgroup")) { "enable subgroups;\n" } else { "" };
    crate::kernel::Program { source: format!("{directive}{}", program.source), ..program.clone() }
}
