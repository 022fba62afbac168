//! From a WGSL file to launches. Built-in shaders and users' take the same way: a header declares
//! the bindings, scratch and grid, and the harness appends the sizes and the load and store functions.

mod generate;
mod header;
mod reflect;
mod templates;

use std::{ops::Range, sync::Arc};

pub use self::{header::Header, reflect::Module, templates::version};
use super::{Args, Binding, Dispatch, Launch, Params, Program};
use crate::{
    Error, Result,
    device::Target,
    workload::{ALIGN_BYTES, Constant, Dtype, Operand, Step, Tensors, View},
};

/// The widest vector through which a shader reads a binding.
const VECTOR_BYTES: u64 = 16;

/// The name in a header of the uniform that holds [`Call::args`].
const ARGS: &str = "args";

/// The bytes to bind for `view`: from the aligned address at or before it, to a whole vector.
pub fn binding_range(view: &View) -> Range<u64> {
    let Range { start, end } = view.byte_range();
    start / ALIGN_BYTES * ALIGN_BYTES..end.next_multiple_of(VECTOR_BYTES)
}

/// Lowers `step` with the built-in shader at `path`, whose template sees `params`.
pub fn lower(path: &str, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
    let call = Call::of(step, target)?;
    call.lower(&Source::from_template(path, &call, params, target)?, target, tensors)
}

/// A built-in shader that declares all it needs itself.
pub fn standalone(path: &str) -> Result<Arc<Program>> {
    rendered(path, &serde_json::Map::new())
}

/// The same, from a template that sees `context`.
pub fn rendered(path: &str, context: &serde_json::Map<String, serde_json::Value>) -> Result<Arc<Program>> {
    let source = templates::render(path, context)?;
    Ok(Arc::new(Program { label: path.to_owned(), source, trusted: true }))
}

/// The text of a shader, without the part that the harness generates.
#[derive(Debug, Clone)]
pub struct Source {
    label: String,
    text: String,
    trusted: bool,
}

impl Source {
    pub fn from_template(path: &str, call: &Call, params: &Params, target: &Target) -> Result<Self> {
        let text = templates::render(path, &generate::template_context(call, params, target))?;
        Ok(Self { label: path.to_owned(), text, trusted: true })
    }

    /// Drops a generated part, so that what `wgbench shader` printed can be run as it is.
    pub fn from_user(path: &str, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let own = text.split(generate::MARKER).next().unwrap_or_default();
        Self { label: path.to_owned(), text: own.to_owned(), trusted: false }
    }

    pub fn header(&self) -> Result<Header> {
        Header::parse(&self.text).map_err(|(line, why)| Error::Input(format!("{}:{line}: {why}", self.label)))
    }
}

/// What one run of a shader is given.
pub struct Call {
    pub inputs: Vec<Operand>,
    pub output: Option<Operand>,
    pub constants: Vec<(&'static str, Constant)>,
    pub args: Vec<u32>,
}

impl Call {
    pub fn of(step: &Step, target: &Target) -> Result<Self> {
        let precision = step.precision();
        if precision.input == Dtype::Tf32 {
            return Err(Error::Unsupported("cannot run tf32, which WGSL lacks; use --dtype f32".to_owned()));
        }
        if precision.acc == Dtype::F16 && !target.shader_f16 {
            return Err(Error::Unsupported("needs the shader-f16 feature to accumulate in f16".to_owned()));
        }
        Ok(Self { inputs: step.inputs(), output: Some(step.output()), constants: step.constants(), args: Vec::new() })
    }

    fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().chain(&self.output)
    }

    fn writes(&self, name: &str) -> bool {
        self.output.is_some_and(|(output, _)| output == name)
    }

    pub fn lower(&self, source: &Source, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let header = source.header()?;
        if let Some((name, _)) = self.operands().find(|(name, _)| header.slot(name).is_none()) {
            return Err(Error::Unsupported(format!(
                "does not list `{name}` among its bindings, which this workload needs"
            )));
        }
        let text = generate::complete(&source.text, &header, self, target)?;
        let module = Module::parse(&source.label, &text, &source.text)?;
        if !source.trusted {
            module.validate()?;
        }
        module.check_needs(target)?;
        let bindings = self.bindings(&header, &module, tensors)?;
        if bindings.iter().any(|binding| {
            header.scratch.contains_key(&tensors[binding.tensor].name)
                && binding.bytes.end > target.limits.binding_bytes
        }) {
            return Err(Error::Unsupported("needs more scratch memory than one binding holds".to_owned()));
        }
        let args = header.slot(ARGS).map(|slot| Args { slot, words: self.args.clone() });
        let program = Arc::new(Program { label: source.label.clone(), source: text.clone(), trusted: source.trusted });
        let dispatch = |grid: &header::Grid| {
            Ok(Launch::Dispatch(Dispatch {
                program: program.clone(),
                entry: module.entry(grid.entry.as_deref(), &target.limits)?,
                bindings: bindings.clone(),
                args: args.clone(),
                grid: grid.evaluate(|name| module.constant(name))?,
            }))
        };
        header.grids.iter().map(dispatch).collect()
    }

    /// A binding for each storage variable that the shader declares.
    fn bindings(&self, header: &Header, module: &Module, tensors: &mut Tensors) -> Result<Vec<Binding>> {
        let mut bindings = Vec::new();
        for (slot, written) in module.storage_slots()? {
            let name = header.bindings.get(slot as usize).map(|binding| binding.name.as_str()).ok_or_else(|| {
                module.error(format!("@binding({slot}) is not in the header, which lists {}", header.bindings.len()))
            })?;
            let view = if let Some(bytes) = header.scratch.get(name) {
                tensors.scratch(name, [1, 1, 1, u64::from(module.constant(bytes)?).div_ceil(4).max(1)])
            } else if written != self.writes(name) {
                let access = if written { "read" } else { "read_write" };
                return Err(module.error(format!("@binding({slot}) is `{name}`, so it must be var<storage, {access}>")));
            } else {
                // An optional input that this step lacks gets a stand-in, which the shader must not read.
                let operand = self.operands().find(|(operand, _)| *operand == name).or(self.inputs.first());
                operand.ok_or_else(|| module.error(format!("there is nothing to bind as `{name}`")))?.1
            };
            bindings.push(Binding { slot, tensor: view.tensor, bytes: binding_range(&view), written });
        }
        Ok(bindings)
    }
}
