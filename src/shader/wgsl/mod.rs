//! From WGSL to launches. The harness appends the sizes, and the load and store functions.

pub mod bind;
pub mod generate;
pub mod matrices;
pub mod reflect;
pub mod spirv;
mod translate;
mod unroll;

use std::{ops::Range, sync::Arc};

pub use self::{
    generate::offset,
    reflect::Module,
    translate::{ShaderLanguage, translate},
};
use super::{Call, Dispatch, Header, Launch, Params, Program, Source, templates};
use crate::{
    Error, Result,
    device::Target,
    format::Dtype,
    workload::{ALIGN_BYTES, Step, Tensors, View},
};

/// The widest vector through which a shader reads a binding.
const VECTOR_BYTES: u64 = 16;

/// The bytes to bind for `view`: from the aligned address at or before it, to a whole vector.
pub fn binding_range(view: &View) -> Range<u64> {
    let Range { start, end } = view.byte_range();
    // It must also start with a whole block.
    let block = view.format.block_bytes();
    let step = block * ALIGN_BYTES / (1 << block.trailing_zeros()).min(ALIGN_BYTES);
    start / step * step..end.next_multiple_of(VECTOR_BYTES)
}

/// Lowers `step` with the built-in shader at `path`, whose template sees `params`.
pub fn lower(path: &str, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
    lower_call(path, &call(step, target)?, params, target, tensors)
}

/// Likewise for a `call` that is more than one step's.
pub fn lower_call(
    path: &str,
    call: &Call,
    params: &Params,
    target: &Target,
    tensors: &mut Tensors,
) -> Result<Vec<Launch>> {
    launches(&Source::built_in(path, &call.context(params, target))?, call, target, tensors)
}

/// A built-in shader that declares all it needs itself, from a template that sees the fields of `context`.
pub fn standalone(path: &str, context: &serde_json::Value) -> Result<Arc<Program>> {
    let source = Source::built_in(path, context)?;
    let text = unrolled(&source, &source.text, "")?;
    Ok(Module::parse(&source.label, &text, &text)?.program(true))
}

/// `text`, which is all or part of `source`, with its marked loops unrolled. It may use the constants of `beside`.
fn unrolled(source: &Source, text: &str, beside: &str) -> Result<String> {
    unroll::unroll(text, beside).map_err(|why| templates::unsuited(&source.label, why))
}

/// What a shader is given for `step`, if WGSL has its types.
pub fn call(step: &Step, target: &Target) -> Result<Call> {
    let precision = step.precision();
    if precision.input == Dtype::Tf32 {
        return Err(Error::Unsupported("cannot run tf32, which WGSL lacks; use --dtype f32".to_owned()));
    }
    if precision.acc == Dtype::F16 && !target.shader_f16 {
        return Err(Error::Unsupported("needs the shader-f16 feature to accumulate in f16".to_owned()));
    }
    Ok(Call::of(step))
}

/// The launches of a shader that is trusted as it stands.
pub fn launches(source: &Source, call: &Call, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
    checked_launches(source, call, target, tensors, |_, _| Ok(()))
}

/// The launches of a shader, unless `check` refuses it once it is complete.
pub fn checked_launches(
    source: &Source,
    call: &Call,
    target: &Target,
    tensors: &mut Tensors,
    check: impl FnOnce(&Module, &Header) -> Result<()>,
) -> Result<Vec<Launch>> {
    let header = call.header_of(source)?;
    if header.threads.is_some() {
        return Err(source.error("`threads` is for HIP; WGSL has @workgroup_size"));
    }
    let generated = generate::Generated::new(&header, call, target)?;
    // A user's own text is compiled as it is written, so that errors have its line numbers.
    let own = if source.built_in { unrolled(source, &source.text, &generated.text)? } else { source.text.clone() };
    let text = generate::Generated { text: unrolled(source, &generated.text, "")?, ..generated }.appended_to(&own);
    let module = Module::parse(&source.label, &text, &own)?;
    check(&module, &header)?;
    module.check_needs(target)?;
    let mut args = bind::codebooks(&header, call);
    args.extend(bind::args(&module, &header, call));
    let bindings = bind::storage(&module, &header, (call, &args), target, tensors)?;
    let program = module.program(source.built_in);
    let dispatches = header.grids.iter().map(|grid| {
        Ok(Launch::Dispatch(Dispatch {
            program: program.clone(),
            entry: module.entry(grid.entry.as_deref(), &target.limits)?,
            bindings: bindings.clone(),
            args: args.clone(),
            grid: grid.sides.evaluate(&|name| module.constant(name)).map_err(|why| source.error(why))?,
        }))
    });
    dispatches.collect()
}
