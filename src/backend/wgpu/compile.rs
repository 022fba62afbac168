//! From a dispatch's source to a pipeline.
#![allow(unsafe_code)]

use crate::{
    backend::Checks,
    kernel::{Dispatch, Program},
};

#[derive(Clone)]
pub(super) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub(super) fn compile(device: &wgpu::Device, dispatch: &Dispatch, checks: Checks) -> Pipeline {
    let program = &dispatch.program;
    #[cfg(target_arch = "wasm32")]
    let program = &with_subgroups_enabled(program);
    #[cfg(wgbench_page)]
    super::browser::compiled::note(program);
    let checked = checks == Checks::All || (checks == Checks::UsersOnly && !program.built_in);
    let label = Some(program.label.as_str());
    let descriptor = wgpu::ShaderModuleDescriptor { label, source: source(device, program) };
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

#[cfg(target_arch = "wasm32")]
fn source<'a>(_: &wgpu::Device, program: &'a Program) -> wgpu::ShaderSource<'a> {
    wgpu::ShaderSource::Wgsl(program.source.as_str().into())
}

/// For Vulkan, naga gives `subgroupBarrier()` only the memory semantics that Vulkan ignores, so it would
/// not order the workgroup memory through which lanes exchange values. No WGSL can ask for that.
#[cfg(not(target_arch = "wasm32"))]
fn source<'a>(device: &wgpu::Device, program: &'a Program) -> wgpu::ShaderSource<'a> {
    let needs_it = program.source.contains("subgroupBarrier") && device.adapter_info().backend == wgpu::Backend::Vulkan;
    match needs_it.then(|| naga::front::wgsl::parse_str(&program.source)) {
        Some(Ok(mut module)) => {
            let functions = module.functions.iter_mut().map(|(_, function)| function);
            for function in functions.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function)) {
                order_workgroup_memory(&mut function.body);
            }
            wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(module))
        }
        _ => wgpu::ShaderSource::Wgsl(program.source.as_str().into()),
    }
}

/// naga keeps such a barrier within the subgroup.
#[cfg(not(target_arch = "wasm32"))]
fn order_workgroup_memory(block: &mut naga::Block) {
    use naga::{Barrier, Statement};
    for statement in block.iter_mut() {
        match statement {
            Statement::ControlBarrier(barrier) if barrier.contains(Barrier::SUB_GROUP) => {
                *barrier |= Barrier::WORK_GROUP
            }
            Statement::Block(body) => order_workgroup_memory(body),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(order_workgroup_memory);
            }
            Statement::Switch { cases, .. } => cases.iter_mut().for_each(|case| order_workgroup_memory(&mut case.body)),
            _ => {}
        }
    }
}

/// Browsers require the directive, and naga, which reads every shader first, rejects it.
#[cfg(target_arch = "wasm32")]
fn with_subgroups_enabled(program: &Program) -> Program {
    let uses_them = crate::kernel::source::text::without_comments(&program.source).contains("subgroup");
    let directive = if uses_them { "enable subgroups;\n" } else { "" };
    Program { source: format!("{directive}{}", program.source), ..program.clone() }
}
