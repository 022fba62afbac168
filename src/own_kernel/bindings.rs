//! Whether the variables of a user's shader suit the tensors that they get, and the device's limits.

use naga::{AddressSpace, ArraySize, GlobalVariable, Handle, Scalar, ScalarKind, StorageAccess, TypeInner};

use crate::{
    Result,
    device::Target,
    format::Dtype,
    shader::{
        Call, Dispatch, Header, Space,
        wgsl::{
            Module,
            bind::{check_count, codebooks},
            binding_range,
        },
    },
    workload::View,
};

/// Refuses a dispatch whose groups, buffers or immediates pass the device's limits.
pub fn check_limits(dispatch: &Dispatch, Target { limits, .. }: &Target) -> Result<()> {
    let in_space = |wanted: fn(Space) -> bool| dispatch.args.iter().filter(move |args| wanted(args.space));
    let storage = dispatch.bindings.len() + in_space(|space| matches!(space, Space::Storage { .. })).count();
    let immediate_bytes = in_space(|space| space == Space::Immediate).map(|args| 4 * args.words.len()).sum();
    check_count(dispatch.groups(), limits.bind_groups, "bind groups")?;
    check_count(storage, limits.storage_buffers, "storage buffers")?;
    check_count(immediate_bytes, limits.immediate_bytes, "bytes of immediates")
}

/// Refuses a variable that is not what its slot of the header holds, and says what was expected.
pub fn check(module: &Module, header: &Header, call: &Call, target: &Target) -> Result<()> {
    let codebooks: Vec<_> = codebooks(header, call).iter().map(|it| (it.group, it.slot)).collect();
    for (handle, variable) in module.ir.global_variables.iter() {
        let (Some(at), own_name) = (&variable.binding, variable.name.as_deref().unwrap_or_default()) else { continue };
        if codebooks.contains(&(at.group, at.binding)) {
            continue;
        }
        let refuse = |why: String| Err(module.error_in(module.ir.global_variables.get_span(handle), &why));
        let (slot, declared) = (at.binding, header.bindings.get(at.binding as usize));
        let (AddressSpace::Storage { access }, 0, Some(declared)) = (variable.space, at.group, declared) else {
            let slots = (0..).zip(&header.bindings).map(|(slot, it): (u32, _)| format!("{slot} is `{}`", it.name));
            return refuse(format!(
                "nothing is bound as `{own_name}`. Sizes come as constants, and the header's bindings as var<storage> \
                 in @group(0): {}. A shader of another form runs from a TOML file",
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
        call.operand(name).into_iter().try_for_each(|(_, view)| check_type(module, handle, name, view, target))?;
    }
    Ok(())
}

/// Refuses a variable whose type cannot hold the operand `name`.
pub fn check_type(
    module: &Module,
    handle: Handle<GlobalVariable>,
    name: &str,
    view: &View,
    target: &Target,
) -> Result<()> {
    let (ir, ty) = (&module.ir, module.ir.global_variables[handle].ty);
    let refuse = |why: String| Err(module.error_in(ir.global_variables.get_span(handle), &why));
    let (declared_bytes, range) = (ir.types[ty].inner.size(ir.to_ctx()), binding_range(view));
    let (bound, held) = (range.end - range.start, view.dtype());
    if u64::from(declared_bytes) > bound {
        return refuse(format!("`{name}` has {bound} bytes here, not {declared_bytes}; give its array no length"));
    }
    if matches!(&ir.types[ty].inner, TypeInner::Struct { members, .. } if members.len() > 1 && is_open_ended(ir, ty)) {
        return refuse(format!(
            "`{name}` holds elements and nothing else; move the other members to a buffer of their own"
        ));
    }
    if view.format.is_quantised()
        && float_type(ir, ty).is_some()
        && !matches!(ir.types[ty].inner, TypeInner::Array { base, .. } if matches!(ir.types[base].inner, TypeInner::Struct { .. }))
    {
        return refuse(format!(
            "`{name}` holds blocks of {}, so its elements must be integers or structs",
            view.format
        ));
    }
    if let Some(float) = float_type(ir, ty).filter(|_| !view.format.is_quantised())
        && (held != float || target.packs(held))
    {
        let wanted = if target.packs(held) { "u32, two values to each".to_owned() } else { held.to_string() };
        return refuse(format!(
            "`{name}` holds {held}, so its elements must be {wanted}, not {float}; or use --dtype {float}"
        ));
    }
    Ok(())
}

/// The floating-point type of an array's elements. Integers may hold the bits of any.
fn float_type(ir: &naga::Module, ty: naga::Handle<naga::Type>) -> Option<Dtype> {
    match &ir.types[ty].inner {
        TypeInner::Array { base, .. } => float_type(ir, *base),
        TypeInner::Struct { members, .. } if is_open_ended(ir, ty) => float_type(ir, members.last()?.ty),
        other => match other.scalar()? {
            Scalar::F16 => Some(Dtype::F16),
            scalar => (scalar.kind == ScalarKind::Float).then_some(Dtype::F32),
        },
    }
}

/// Whether it is, or ends in, an array whose length the buffer decides.
pub fn is_open_ended(ir: &naga::Module, ty: Handle<naga::Type>) -> bool {
    match &ir.types[ty].inner {
        TypeInner::Array { size, .. } => *size == ArraySize::Dynamic,
        TypeInner::Struct { members, .. } => members.last().is_some_and(|last| is_open_ended(ir, last.ty)),
        _ => false,
    }
}
