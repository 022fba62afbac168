//! The SPIR-V that a Vulkan driver is given.

use naga::{
    Barrier, Statement,
    back::spv,
    proc::{BoundsCheckPolicies, BoundsCheckPolicy},
};

use super::Module;
use crate::{Error, Result, shader::Program};

/// What decides that code, beside the source.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    /// Whether it has run-time checks, and zeroes its workgroup memory.
    pub checked: bool,
    /// See [`corrected`].
    pub is_ordered_anyway: bool,
}

/// The module to compile in place of the source, if it must differ.
///
/// For Vulkan, naga gives `subgroupBarrier()` only the memory semantics that Vulkan ignores, so it would
/// not order the workgroup memory through which lanes exchange values. No WGSL can ask for that.
/// A driver under which that memory `is_ordered_anyway` is spared the cost; `assets/drivers.toml` lists those.
pub fn corrected(program: &Program, is_ordered_anyway: bool) -> Option<naga::Module> {
    let mut module = (program.uses.subgroup_barrier && !is_ordered_anyway)
        .then(|| naga::front::wgsl::parse_str(&program.source))?
        .ok()?;
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    for function in functions.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function)) {
        order_workgroup_memory(&mut function.body);
    }
    Some(module)
}

/// naga keeps such a barrier within the subgroup.
fn order_workgroup_memory(block: &mut naga::Block) {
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

/// All entry points, with the options that wgpu gives naga for a Vulkan 1.3 driver, which guards its buffers itself.
pub fn write(program: &Program, Settings { checked, is_ordered_anyway }: Settings) -> Result<Vec<u32>> {
    let mut module = Module::parse(&program.label, &program.source, &program.source)?;
    module.ir = corrected(program, is_ordered_anyway).unwrap_or(module.ir);
    let unchecked = BoundsCheckPolicy::Unchecked;
    let index = if checked { BoundsCheckPolicy::Restrict } else { unchecked };
    let zeroing = if checked {
        spv::ZeroInitializeWorkgroupMemoryMode::Native
    } else {
        spv::ZeroInitializeWorkgroupMemoryMode::None
    };
    let options = spv::Options {
        lang_version: (1, 6),
        flags: spv::WriterFlags::LABEL_VARYINGS,
        bounds_check_policies: BoundsCheckPolicies {
            index,
            buffer: unchecked,
            image_load: unchecked,
            binding_array: unchecked,
        },
        zero_initialize_workgroup_memory: zeroing,
        force_loop_bounding: checked,
        emit_int_div_checks: checked,
        ..Default::default()
    };
    spv::write_vec(&module.ir, &module.validate()?, &options, None)
        .map_err(|error| Error::Input(format!("{} cannot be put in SPIR-V: {error}", program.label)))
}
