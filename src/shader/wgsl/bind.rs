//! Which tensor each of a shader's variables gets.

use naga::{AddressSpace, StorageAccess};

use super::{Module, binding_range};
use crate::{
    Error, Result,
    device::Target,
    shader::{Args, Binding, Call, Header, Space},
    units,
    workload::{Operand, Tensors, View},
};

/// The name in a header of the buffer that holds [`Call::args`].
const ARGS: &str = "args";

/// The slot of the codebook of the operand at `slot`. It lies beyond those that the header lists.
pub fn codebook_slot(header: &Header, slot: u32) -> u32 {
    header.bindings.len() as u32 + slot
}

/// The codebooks that the included functions read. A shader that includes nothing decodes its weights by itself.
pub fn codebooks(header: &Header, call: &Call) -> Vec<Args> {
    let of_operand = |(name, view): &Operand| {
        let (slot, words) = (codebook_slot(header, header.slot(name)?), view.format.codebook()?.words());
        Some(Args { group: 0, slot, space: Space::Storage { written: false }, words })
    };
    call.operands().filter(|_| !header.includes.is_empty()).filter_map(of_operand).collect()
}

/// The buffer of [`Call::args`], in whichever address space the shader declares it.
pub fn args(module: &Module, header: &Header, call: &Call) -> Option<Args> {
    let (slot, mut variables) = (header.slot(ARGS)?, module.ir.global_variables.iter());
    let is_uniform =
        variables.any(|(_, it)| it.space == AddressSpace::Uniform && it.binding.is_some_and(|at| at.binding == slot));
    let space = if is_uniform { Space::Uniform } else { Space::Storage { written: false } };
    let mut words = call.args.clone();
    words.resize(words.len().max(1).next_multiple_of(4), 0);
    Some(Args { group: 0, slot, space, words })
}

/// A binding for each storage variable that the shader declares, apart from those that hold `given` words.
pub fn storage(
    module: &Module,
    header: &Header,
    (call, given): (&Call, &[Args]),
    target: &Target,
    tensors: &mut Tensors,
) -> Result<Vec<Binding>> {
    let mut bindings = Vec::new();
    for (_, variable) in module.ir.global_variables.iter() {
        let (AddressSpace::Storage { access }, Some(at)) = (variable.space, &variable.binding) else { continue };
        if given.iter().any(|args| args.slot == at.binding) {
            continue;
        }
        let name = header.bindings.get(at.binding as usize).map_or("", |declared| &declared.name);
        let view = match header.scratch.get(name) {
            Some(size) => {
                let bytes = size.evaluate(&|name| module.constant(name)).map_err(|why| module.error(&why))?;
                scratch(name, bytes, target, tensors)?
            }
            // An optional input that this step lacks gets a stand-in, which the shader must not read.
            None => {
                call.operand(name).or(call.inputs.first()).ok_or_else(|| module.error("there is nothing to bind"))?.1
            }
        };
        let written = access.contains(StorageAccess::STORE);
        bindings.push(Binding {
            group: 0,
            slot: at.binding,
            tensor: view.tensor,
            bytes: binding_range(&view),
            written,
        });
    }
    let stored = given.iter().filter(|args| args.space != Space::Uniform).count();
    check_count(bindings.len() + stored, target.limits.storage_buffers, "storage buffers").map(|()| bindings)
}

pub fn scratch(name: &str, bytes: u64, target: &Target, tensors: &mut Tensors) -> Result<View> {
    check_scratch(bytes, target).map(|()| tensors.scratch(name, [1, 1, 1, bytes.div_ceil(4)]))
}

pub fn check_scratch(bytes: u64, target: &Target) -> Result<()> {
    if bytes > target.limits.binding_bytes {
        let (needed, allowed) = (units::bytes(bytes), units::bytes(target.limits.binding_bytes));
        return Err(Error::Unsupported(format!("needs {needed} of scratch memory; one binding holds {allowed}")));
    }
    Ok(())
}

pub fn check_count(needed: usize, allowed: u32, what: &str) -> Result<()> {
    if needed > allowed as usize {
        return Err(Error::Unsupported(format!("needs {needed} {what}; the adapter allows {allowed}")));
    }
    Ok(())
}
