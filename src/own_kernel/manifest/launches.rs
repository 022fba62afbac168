//! From a manifest's passes to dispatches, for one step.

use naga::{AddressSpace, GlobalVariable, Handle, StorageAccess, TypeInner};

use super::{
    Manifest,
    file::Item,
    layout::{self, Filling},
};
use crate::{
    Result,
    device::Target,
    own_kernel::{bindings, overrides},
    shader::{
        Args, Binding, Call, Dispatch, Launch, Params, Source, Space,
        formula::{Number, split_list},
        header::Sides,
        wgsl::{Module, bind, binding_range, generate},
    },
    workload::{Constant, Tensors, View},
};

impl Manifest {
    pub fn launches(
        &self,
        call: &Call,
        params: &Params,
        target: &Target,
        tensors: &mut Tensors,
    ) -> Result<Vec<Launch>> {
        if let Some((missing, _)) = call.operands().find(|(name, _)| !self.binds(name)) {
            let all = call.operands().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            let table = self.passes[0].get("bindings").unwrap_or(&self.file);
            let unbound = self.unbound_variables();
            return Err(table.error(format!("no variable is bound to `{missing}`; this workload has {all}{unbound}")));
        }
        let pass = |pass| Pass { manifest: self, pass, call, params, target }.dispatch(tensors).map(Launch::Dispatch);
        self.passes.iter().map(pass).collect()
    }

    /// The end of a sentence that names the shaders' variables which the file never mentions.
    pub fn unbound_variables(&self) -> String {
        let tables =
            self.passes.iter().flat_map(|pass| ["bindings", "uniforms", "scratch"].map(|key| pass.section(key)));
        let named: Vec<_> = tables.flatten().map(|item| &item.key).collect();
        let each = self.sources.values().flat_map(|source| {
            let unnamed = super::variable_names(&source.text).into_iter().filter(|(name, _)| !named.contains(&name));
            unnamed.map(|(name, line)| format!("`{name}` ({}:{line})", source.label))
        });
        each.reduce(|all, next| format!("{all}, {next}"))
            .map(|all| format!(". Nothing is said of {all}"))
            .unwrap_or_default()
    }
}

struct Pass<'a> {
    manifest: &'a Manifest,
    pass: &'a Item,
    call: &'a Call,
    params: &'a Params,
    target: &'a Target,
}

impl Pass<'_> {
    /// The workload's constants come first, so that a shader may use their names for things of its own.
    fn number(&self, name: &str) -> Option<Number> {
        let constant = self.call.constants.iter().find(|(known, _)| *known == name).map(|&(_, value)| match value {
            Constant::Size(size) => Number::Whole(size as i64),
            Constant::Signed(number) => Number::Whole(number),
            Constant::Flag(flag) => Number::Whole(flag.into()),
            Constant::Real(real) => Number::Real(real.into()),
        });
        let layout = || self.call.operands().find_map(|(operand, view)| layout_constant(operand, view, name));
        constant.or_else(layout).or_else(|| self.params.get(name).map(|&value| Number::Whole(value.into())))
    }

    /// The shader's text, with a value for each of its overrides.
    fn resolved(&self, source: &Source) -> Result<String> {
        overrides::resolve(&source.text, |declared| {
            let (name, given) = (&declared.name, self.pass.get("overrides").and_then(|all| all.get(&declared.name)));
            match (self.params.get(name), given) {
                (Some(value), None)
                    if declared
                        .default
                        .as_ref()
                        .is_some_and(|it| it.trim_end_matches(['u', 'i']) == value.to_string()) =>
                {
                    Ok(None)
                }
                (Some(&value), _) => Ok(Some(Number::Whole(value.into()))),
                (None, Some(item)) => {
                    item.formula()?.value(&|name| self.number(name)).map(Some).map_err(|why| item.error(why))
                }
                (None, None) if declared.default.is_some() => Ok(None),
                (None, None) => Err(crate::Error::Input(format!(
                    "{}:{}: the override `{name}` has no value; give it one under [overrides] in {}",
                    source.label,
                    declared.line,
                    self.path()
                ))),
            }
        })
    }

    fn path(&self) -> &str {
        self.pass.place.rsplit_once(':').map_or("", |(path, _)| path)
    }

    fn dispatch(&self, tensors: &mut Tensors) -> Result<Dispatch> {
        let source = &self.manifest.sources[super::required(self.pass, "source", "")?.text()?];
        let text = self.resolved(source)?;
        let module = Module::parse(&source.label, &text, &text)?;
        let info = module.check_users(source, self.target)?;
        let index = self.entry(&module)?;
        let entry = module.entry(Some(&module.ir.entry_points[index].name), &self.target.limits)?;
        let names = |name: &str| self.number(name).or_else(|| module.constant(name).map(|it| Number::Whole(it.into())));

        let (mut bindings, mut args) = (Vec::new(), Vec::new());
        let used =
            module.ir.global_variables.iter().filter(|(handle, _)| !info.get_entry_point(index)[*handle].is_empty());
        for (handle, variable) in used {
            let name = variable.name.as_deref().unwrap_or_default();
            let (group, slot) = variable.binding.as_ref().map_or((0, 0), |at| (at.group, at.binding));
            let span = module.ir.global_variables.get_span(handle);
            let values = self.pass.get("uniforms").and_then(|all| all.get(name));
            let (space, values) = match variable.space {
                AddressSpace::Private | AddressSpace::WorkGroup => continue,
                AddressSpace::Uniform => (Space::Uniform, values),
                AddressSpace::Immediate => {
                    (Space::Immediate, values.or(self.pass.get("immediates").map(|all| all.get(name).unwrap_or(all))))
                }
                AddressSpace::Storage { access } if values.is_some() => {
                    (Space::Storage { written: access.contains(StorageAccess::STORE) }, values)
                }
                AddressSpace::Storage { access } => {
                    let (written, view) =
                        (access.contains(StorageAccess::STORE), self.view(&module, handle, &names, tensors)?);
                    let bytes = whole_elements(&module.ir, variable, &view);
                    bindings.push(Binding { group, slot, tensor: view.tensor, bytes, written });
                    continue;
                }
                _ => {
                    return Err(
                        module.error_in(span, &format!("`{name}` is no buffer, and wgbench binds only buffers"))
                    );
                }
            };
            let values = values.ok_or_else(|| {
                let table =
                    if space == Space::Immediate { "immediates".to_owned() } else { format!("uniforms.{name}") };
                module.error_in(span, &format!("`{name}` has no values; add them under [{table}] in {}", self.path()))
            })?;
            let words = layout::words(&Filling { module: &module, names: &names }, variable.ty, values)?;
            args.push(Args { group, slot, space, words });
        }
        // wgpu lets one dispatch use a buffer in only one way.
        if let Some(both) =
            bindings.iter().find(|a| bindings.iter().any(|b| a.tensor == b.tensor && a.written != b.written))
        {
            let name = &tensors[both.tensor].name;
            return Err(self
                .pass
                .error(format!("`{name}` is bound both as read and as read_write, which WebGPU forbids")));
        }
        let grid = super::required(self.pass, "grid", "")?;
        let sides = Sides::parse(grid.texts().into_iter().flat_map(split_list)).and_then(|sides| sides.sizes(&names));
        let grid = sides.map_err(|why| grid.error(why))?;
        let dispatch = Dispatch { program: module.program(false), entry, bindings, args, grid };
        bindings::check_limits(&dispatch, self.target).map(|()| dispatch)
    }

    /// The place of the pass's entry point among the module's.
    fn entry(&self, module: &Module) -> Result<usize> {
        let all = module.ir.entry_points.iter().enumerate().filter(|(_, it)| it.stage == naga::ShaderStage::Compute);
        let all: Vec<_> = all.map(|(index, entry)| (index, entry.name.as_str())).collect();
        let names = || all.iter().map(|entry| entry.1).collect::<Vec<_>>().join(", ");
        match (self.pass.get("entry"), &all[..]) {
            (_, []) => Err(module.error("it has no @compute function")),
            (None, [(only, _)]) => Ok(*only),
            (None, _) => Err(self.pass.error(format!("`entry` is missing; choose from: {}", names()))),
            (Some(item), _) => {
                let wanted = item.text()?;
                let found = all.iter().find(|entry| entry.1 == wanted).map(|entry| entry.0);
                found
                    .ok_or_else(|| item.error(format!("the shader has no entry point `{wanted}`; it has: {}", names())))
            }
        }
    }

    /// What a storage variable is bound to.
    fn view(
        &self,
        module: &Module,
        handle: Handle<GlobalVariable>,
        names: &dyn Fn(&str) -> Option<Number>,
        tensors: &mut Tensors,
    ) -> Result<View> {
        let variable = &module.ir.global_variables[handle];
        let refuse = |why: String| Err(module.error_in(module.ir.global_variables.get_span(handle), &why));
        let own_name = variable.name.as_deref().unwrap_or_default();
        let given = self.pass.get("bindings").and_then(|all| all.get(own_name)).map(Item::text).transpose()?;
        let name = given.unwrap_or(own_name);
        if let Some(size) = self.manifest.file.get("scratch").and_then(|all| all.get(name)) {
            let bytes = size.formula()?.size(names).map_err(|why| size.error(why))?;
            return bind::scratch(name, bytes, self.target, tensors);
        }
        match (given, self.call.operand(name), self.call.outputs.first().copied()) {
            (Some(_), Some((_, view)), _) => {
                if self.call.writes(name) && variable.space == (AddressSpace::Storage { access: StorageAccess::LOAD }) {
                    return refuse(format!(
                        "`{own_name}` is bound to the output, so it must be var<storage, read_write>"
                    ));
                }
                bindings::check_type(module, handle, name, view, self.target).map(|()| *view)
            }
            // An optional input that this step lacks reads as zeros.
            (Some(_), None, Some((_, output))) => Ok(tensors.scratch(&format!("no {name}"), output.shape)),
            _ => refuse(format!(
                "nothing is bound as `{own_name}`; add it to [bindings] or [scratch] in {}",
                self.path()
            )),
        }
    }
}

/// Such as `A_LD`, for the operand `a`.
fn layout_constant(operand: &str, view: &View, name: &str) -> Option<Number> {
    let part = name.strip_prefix(&operand.to_uppercase())?.strip_prefix('_')?;
    // A stride that is never taken is that of a dense tensor, since a shader may divide by it.
    let stride =
        |dim: usize| if view.shape[dim] == 1 { view.shape[dim + 1..].iter().product() } else { view.strides[dim] };
    let value = match part {
        "OFFSET" => generate::offset(view),
        "BATCH_STRIDE" => stride(View::BATCH),
        "HEAD_STRIDE" => stride(View::HEAD),
        "LD" => stride(View::ROW),
        "ROWS" => view.rows(),
        "COLS" => view.cols(),
        _ => return None,
    };
    Some(Number::Whole(value as i64))
}

/// The bytes to bind, so that `arrayLength` counts the operand's elements and no more.
fn whole_elements(ir: &naga::Module, variable: &GlobalVariable, view: &View) -> std::ops::Range<u64> {
    let (padded, end) = (binding_range(view), view.byte_range().end);
    match ir.types[variable.ty].inner {
        TypeInner::Array { stride: stride @ (2 | 4 | 8), .. } => {
            padded.start..end.next_multiple_of(stride.max(4).into())
        }
        _ => padded,
    }
}
