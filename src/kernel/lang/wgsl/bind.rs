//! Which tensor each of a shader's variables gets, and whether the variable suits it.

use naga::{AddressSpace, Scalar, ScalarKind, StorageAccess, TypeInner};

use super::{Module, binding_range};
use crate::{
    Error, Result,
    device::Target,
    kernel::{
        Binding,
        lang::{Call, Header},
    },
    units,
    workload::{Dtype, Tensors},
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
                if bytes > target.limits.binding_bytes {
                    let (needed, allowed) = (units::bytes(bytes), units::bytes(target.limits.binding_bytes));
                    let why = format!("needs {needed} of scratch memory; one binding holds {allowed}");
                    return Err(Error::Unsupported(why));
                }
                tensors.scratch(name, [1, 1, 1, bytes.div_ceil(4)])
            }
            // An optional input that this step lacks gets a stand-in, which the shader must not read.
            None => {
                call.operand(name).or(call.inputs.first()).ok_or_else(|| module.error("there is nothing to bind"))?.1
            }
        };
        let written = access.contains(StorageAccess::STORE);
        bindings.push(Binding { slot: at.binding, tensor: view.tensor, bytes: binding_range(&view), written });
    }
    if bindings.len() > target.limits.storage_buffers as usize {
        let (needed, allowed) = (bindings.len(), target.limits.storage_buffers);
        return Err(Error::Unsupported(format!("needs {needed} storage buffers; the adapter allows {allowed}")));
    }
    Ok(bindings)
}

/// Refuses a variable that is not what its slot of the header holds, and says what was expected.
pub fn check(module: &Module, header: &Header, call: &Call, target: &Target) -> Result<()> {
    for (handle, variable) in module.ir.global_variables.iter() {
        let (Some(at), own_name) = (&variable.binding, variable.name.as_deref().unwrap_or_default()) else { continue };
        let refuse = |why: String| Err(module.error_in(module.ir.global_variables.get_span(handle), &why));
        let (slot, declared) = (at.binding, header.bindings.get(at.binding as usize));
        let (AddressSpace::Storage { access }, 0, Some(declared)) = (variable.space, at.group, declared) else {
            let slots = (0..).zip(&header.bindings).map(|(slot, it): (u32, _)| format!("{slot} is `{}`", it.name));
            return refuse(format!(
                "nothing is bound as `{own_name}`. Sizes come as constants, and the header's bindings as var<storage> \
                 in @group(0): {}",
                slots.collect::<Vec<_>>().join(", ")
            ));
        };
        let name = &declared.name;
        if let Some(listed) = header.slot(own_name).filter(|&listed| listed != slot) {
            return refuse(format!(
                "@binding({slot}) is `{name}`; the header lists `{own_name}` at @binding({listed})"
            ));
        }
        let written = call.writes(name) || header.scratch.contains_key(name);
        if access.contains(StorageAccess::STORE) != written {
            let access = if written { "read_write" } else { "read" };
            return refuse(format!("@binding({slot}) is `{name}`, so it must be var<storage, {access}>"));
        }
        let Some((_, view)) = call.operand(name) else { continue };
        let (declared_bytes, range) =
            (module.ir.types[variable.ty].inner.size(module.ir.to_ctx()), binding_range(view));
        let (bound, held) = (range.end - range.start, view.dtype());
        if u64::from(declared_bytes) > bound {
            return refuse(format!("`{name}` has {bound} bytes here, not {declared_bytes}; give its array no length"));
        }
        if let Some(float) = float_type(&module.ir, variable.ty)
            && (held != float || target.packs(held))
        {
            let wanted = if target.packs(held) { "u32, two values to each".to_owned() } else { held.to_string() };
            return refuse(format!(
                "`{name}` holds {held}, so its elements must be {wanted}, not {float}; or use --dtype {float}"
            ));
        }
    }
    Ok(())
}

/// The floating-point type of an array's elements. Integers may hold the bits of any.
fn float_type(ir: &naga::Module, ty: naga::Handle<naga::Type>) -> Option<Dtype> {
    match &ir.types[ty].inner {
        TypeInner::Array { base, .. } => float_type(ir, *base),
        other => match other.scalar()? {
            Scalar::F16 => Some(Dtype::F16),
            scalar => (scalar.kind == ScalarKind::Float).then_some(Dtype::F32),
        },
    }
}
