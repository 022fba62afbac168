//! Which tensor each of a shader's variables gets.

use naga::{AddressSpace, StorageAccess};

use super::{Module, binding_range};
use crate::{
    Error, Result,
    device::Target,
    shader::{Binding, Call, Header},
    units,
    workload::{Tensors, View},
};

/// A binding for each storage variable that the shader declares.
pub fn storage(
    module: &Module,
    header: &Header,
    call: &Call,
    target: &Target,
    tensors: &mut Tensors,
) -> Result<Vec<Binding>> {
    let mut bindings = Vec::new();
    for (_, variable) in module.ir.global_variables.iter() {
        let (AddressSpace::Storage { access }, Some(at)) = (variable.space, &variable.binding) else { continue };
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
    check_count(bindings.len(), target.limits.storage_buffers, "storage buffers").map(|()| bindings)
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
