//! From a dispatch's source to a pipeline.
#![allow(unsafe_code)]

use crate::{
    backend::Checks,
    kernel::{Dispatch, Program, Space},
};

#[derive(Clone)]
pub(super) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    /// One for each group.
    pub layouts: Vec<wgpu::BindGroupLayout>,
}

pub(super) fn compile(device: &wgpu::Device, dispatch: &Dispatch, checks: Checks) -> Pipeline {
    let program = &dispatch.program;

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
    Pipeline { pipeline, layouts }
}

#[cfg(target_arch = "wasm32")]
fn source<'a>(_: &wgpu::Device, program: &'a Program) -> wgpu::ShaderSource<'a> {
    wgpu::ShaderSource::Wgsl(program.compiled_text())
}

/// For Vulkan, naga gives `subgroupBarrier()` only the memory semantics that Vulkan ignores, so it would
/// not order the workgroup memory through which lanes exchange values. No WGSL can ask for that.
/// NVIDIA's driver gives right answers as it is, and a memory barrier costs `flash-coop` a tenth there.
#[cfg(not(target_arch = "wasm32"))]
fn source<'a>(device: &wgpu::Device, program: &'a Program) -> wgpu::ShaderSource<'a> {
    let adapter = device.adapter_info();
    if adapter.backend == wgpu::Backend::Metal && program.uses.matrices {
        return wgpu::ShaderSource::Wgsl(crate::kernel::lang::wgsl::matrices::for_metal(&program.source).into());
    }
    let is_nvidia = crate::device::vendor_name(adapter.vendor) == Some("NVIDIA");
    let needs_it = program.uses.subgroup_barrier && adapter.backend == wgpu::Backend::Vulkan && !is_nvidia;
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

#[cfg(test)]
mod tests {
    use naga::{back::spv, valid};

    #[test]
    fn a_subgroup_barrier_gains_workgroup_memory_and_stays_within_the_subgroup() {
        const CONTROL_BARRIER: u32 = 224;
        const CONSTANT: u32 = 43;
        let wgsl = "@compute @workgroup_size(64) fn main() { loop { if true { subgroupBarrier(); } break; } }";
        let scope_and_semantics = |module: &naga::Module| {
            let info =
                valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all()).validate(module);
            let options = spv::Options { lang_version: (1, 3), ..Default::default() };
            let words = spv::write_vec(module, &info.unwrap(), &options, None).unwrap();
            let barrier = words.windows(4).find(|it| it[0] == 4 << 16 | CONTROL_BARRIER).unwrap();
            [1, 3].map(|at| words.windows(4).find(|it| it[0] == 4 << 16 | CONSTANT && it[2] == barrier[at]).unwrap()[3])
        };
        let mut module = naga::front::wgsl::parse_str(wgsl).unwrap();
        assert_eq!(scope_and_semantics(&module), [3, 0x88]);
        super::order_workgroup_memory(&mut module.entry_points[0].function.body);
        assert_eq!(scope_and_semantics(&module), [3, 0x188]);
    }
}
