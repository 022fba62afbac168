//! Refuses a shader that asks for so much memory of its own that a driver would hang or crash in compiling it.

use naga::{AddressSpace, Expression, Handle, Span, Type};

use crate::{Result, shader::wgsl::Module, units};

/// Of one invocation. WGSL guarantees 8 KiB, and llvmpipe takes minutes to compile 256.
const MAX_PRIVATE_BYTES: u64 = 64 << 10;

/// Several times what any device has. Below this, the device's own limit decides.
const MAX_WORKGROUP_BYTES: u64 = 1 << 20;

pub fn check(module: &Module) -> Result<()> {
    let ir = &module.ir;
    let bytes = |ty: Handle<Type>| u64::from(ir.types[ty].inner.size(ir.to_ctx()));
    let globals = |space: AddressSpace| {
        let variables = ir.global_variables.iter().filter(move |(_, it)| it.space == space);
        variables.map(|(handle, it)| (bytes(it.ty), ir.global_variables.get_span(handle)))
    };
    let locals = module.functions().flat_map(|function| {
        let variables = &function.local_variables;
        variables.iter().map(|(handle, it)| (bytes(it.ty), variables.get_span(handle)))
    });
    // An array may also be a value, which no variable holds.
    let arenas = module.functions().map(|function| &function.expressions).chain([&ir.global_expressions]);
    let values = arenas.flat_map(|arena| {
        arena.iter().filter_map(|(handle, expression)| match *expression {
            Expression::ZeroValue(ty) => Some((bytes(ty), arena.get_span(handle))),
            _ => None,
        })
    });
    let within = |parts: Vec<(u64, Span)>, limit: u64, what: &str| {
        let total: u64 = parts.iter().map(|part| part.0).sum();
        let Some(&(_, largest)) = parts.iter().max_by_key(|part| part.0).filter(|_| total > limit) else {
            return Ok(());
        };
        let (total, limit) = (units::bytes(total), limit >> 10);
        let why =
            format!("the shader asks for {total} of {what}, past the limit of {limit} KiB; make this array smaller");
        Err(module.error_in(largest, &why))
    };
    let private = "private memory for each invocation";
    within(globals(AddressSpace::Private).chain(locals).collect(), MAX_PRIVATE_BYTES, private)?;
    within(values.max_by_key(|value| value.0).into_iter().collect(), MAX_PRIVATE_BYTES, private)?;
    within(globals(AddressSpace::WorkGroup).collect(), MAX_WORKGROUP_BYTES, "workgroup memory")
}
