//! A kernel from a user's WGSL, HIP or TOML file. Its parameters are the file's own constants.

mod bindings;
mod dense;
mod depth;
mod dialect;
pub mod manifest;
mod memory;
mod overrides;
mod portable;
mod source;
mod unreadable;

use std::{collections::HashSet, ops::RangeInclusive};

pub use self::unreadable::Unreadable;
use self::{
    dense::Dense,
    manifest::{Manifest, Reader},
};
use crate::{
    Error, Result,
    device::{Backend, Target},
    error::unsupported,
    kernel::{Entry, Kernel, Origin, Supplied, registry::Unit},
    shader::{
        Call, Header, Launch, Params, Source, hip,
        text::{self, Language},
        wgsl,
    },
    workload::{Constant, Operand, Step, Tensors, View},
};

/// The operands that a header may bind beside its scratch, for GEMM or attention.
const OPERANDS: [&str; 11] = ["a", "b", "b_scales", "c_in", "c", "q", "k", "v", "o", "carry", "position"];

#[derive(Debug)]
pub struct UserKernel {
    name: String,
    interface: Interface,
    language: Language,
    constants: Params,
    /// Every name by which it can know of the workload.
    words: HashSet<String>,
}

/// What says how a kernel is called.
#[derive(Debug)]
enum Interface {
    Header(Source, Header),
    Manifest(Manifest),
}

impl UserKernel {
    /// `path` names the file in messages; its last part names the kernel, and its extension the language.
    pub fn new(path: &str, text: &str) -> Result<Self> {
        let mut source = Source::from_user(path, text);
        let name = source.file_name().to_owned();
        let language = match name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
            Some("wgsl") => Language::Wgsl,
            Some("hip" | "cu") => Language::Hip,
            _ => {
                return Err(Error::Input(format!(
                    "{path}: a kernel's file must end in .wgsl, .hip or .cu, or be a .toml"
                )));
            }
        };
        let header = source.header()?;
        if language == Language::Wgsl {
            source = source.into_wgsl()?;
            source.text = overrides::resolve(&source.text, |it| match it.default {
                Some(_) => Ok(None),
                None => Err(Error::Input(format!(
                    "{path}:{}: this `override` has no value. Give it one, or delete it if it is a size that \
                     wgbench defines, such as M",
                    it.line
                ))),
            })?;
        }
        let constants = text::literals(&source.text, language).into_iter().map(|it| (it.name, it.value)).collect();
        let (code, header_lines) =
            (text::without_comments(&source.text, language), source.text.lines().filter(|it| it.starts_with("//!")));
        let words = header_lines.chain([code.as_str()]).flat_map(text::words).map(str::to_owned).collect();
        Ok(Self { name, interface: Interface::Header(source, header), language, constants, words })
    }

    /// From the TOML file at `path`. `read` gives the path and the text of each shader that it names.
    pub fn from_manifest(path: &str, text: &str, read: Reader) -> Result<Self> {
        let manifest = Manifest::parse(path, text, &OPERANDS, read)?;
        if !manifest.binds("c") && !manifest.binds("o") {
            return Err(Error::Input(format!(
                "{path}: no variable is bound to the output, which is `c` for a GEMM and `o` for attention; add it to \
                 [bindings]{}",
                manifest.unbound_variables()
            )));
        }
        Ok(Self {
            name: Source::from_user(path, "").file_name().to_owned(),
            language: Language::Wgsl,
            constants: manifest.params(),
            words: manifest.words().map(str::to_owned).collect(),
            interface: Interface::Manifest(manifest),
        })
    }

    fn binds(&self, operand: &str) -> bool {
        match &self.interface {
            Interface::Header(_, header) => header.slot(operand).is_some(),
            Interface::Manifest(manifest) => manifest.binds(operand),
        }
    }

    fn unnamed(&self, mut names: Vec<String>) -> Vec<String> {
        // What a header includes knows every layout.
        let includes = matches!(&self.interface, Interface::Header(_, header) if !header.includes.is_empty());
        names.retain(|name| !includes && !self.words.contains(name));
        names
    }

    /// The constants that say how an operand differs from a dense tensor.
    fn layout_of(&self, (name, view): &Operand) -> Vec<String> {
        let [_, heads, rows, cols] = view.shape;
        let apart = |dim: usize, plain: u64| view.shape[dim] > 1 && view.strides[dim] != plain;
        let parts = [
            ("OFFSET", self.language == Language::Wgsl && wgsl::offset(view) > 0),
            ("LD", apart(View::ROW, cols)),
            ("HEAD_STRIDE", apart(View::HEAD, rows * cols)),
            ("BATCH_STRIDE", apart(View::BATCH, heads * rows * cols)),
        ];
        parts.iter().filter(|part| part.1).map(|part| format!("{}_{}", name.to_uppercase(), part.0)).collect()
    }

    fn dense(&self, step: &Step, tensors: &mut Tensors) -> Dense {
        Dense::new(step, tensors, |operand| !self.unnamed(self.layout_of(operand)).is_empty())
    }

    /// The constants that a kernel could ignore on a plain problem, and must use on `step`.
    fn layout_constants(&self, step: &Step) -> Vec<String> {
        let mut needed: Vec<_> = step.operands().iter().flat_map(|operand| self.layout_of(operand)).collect();
        let constants = step.constants();
        let is_masked = constants.contains(&("CAUSAL", Constant::Flag(true)));
        let shifts = constants.into_iter().filter(|&(name, value)| {
            (name == "FIRST_HEAD" || (name == "DIAGONAL" && is_masked))
                && ![Constant::Signed(0), Constant::Size(0)].contains(&value)
        });
        needed.extend(shifts.map(|(name, _)| name.to_owned()));
        needed
    }

    fn launches(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let mut call = if self.language == Language::Hip { Call::of(step) } else { wgsl::call(step, target)? };
        // Where the diagonal is fixed, the position that is added to it reads as zero.
        if self.binds("position") && call.operand("position").is_none() {
            call.inputs.push(("position", tensors.scratch("no position", [1; 4])));
        }
        let source = match &self.interface {
            Interface::Header(source, _) => source,
            Interface::Manifest(manifest) => return manifest.launches(&call, params, target, tensors),
        };
        let text = text::with_literals(&source.text, self.language, |name| params.get(name).copied());
        let source = Source { text, ..source.clone() };
        if self.language == Language::Hip {
            Ok(hip::launches(&source, &call, target, tensors)?.into_iter().map(Launch::Hip).collect())
        } else {
            wgsl::checked_launches(&source, &call, target, tensors, |module, header| {
                module.check_users(&source, target)?;
                bindings::check(module, header, &call, target)
            })
        }
    }
}

impl Supplied for UserKernel {
    fn entry(&self) -> Entry<'_> {
        let backends: &[_] =
            if self.language == Language::Hip { &[Backend::Hip, Backend::Cuda] } else { &[Backend::Wgpu] };
        let arithmetic = match &self.interface {
            Interface::Header(_, header) => header.arithmetic,
            Interface::Manifest(manifest) => manifest.arithmetic,
        };
        let unit = arithmetic.map_or(Unit::Unknown, Unit::Fixed);
        Entry::new(&self.name, &["gemm", "attention"], backends, None, unit, self, 0.005).by(Origin::User)
    }

    fn is_for(&self, step: &Step) -> bool {
        self.binds(step.output().0)
    }

    fn why_not_given(&self, step: &Step) -> Option<&'static str> {
        // One shader serves every token that is generated, so it must read how far the cache has grown.
        let reads_position = self.language == Language::Wgsl && self.binds("position");
        match step {
            Step::Gemm(it) if it.pick.is_some() => Some("only the built-in kernels are given a choice of experts"),
            Step::Gemm(it) if it.a.format.is_quantised() => {
                Some("only the built-in kernels are given int8 activations")
            }
            Step::Attention(it) if it.sinks.is_some() => Some("only the built-in kernels are given attention's sinks"),
            Step::Attention(it) if it.position.is_some() && !reads_position => {
                Some("to generate, a WGSL kernel must bind `position` and add it to DIAGONAL")
            }
            _ => None,
        }
    }

    fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let alike = self.constants.keys().find(|own| own.eq_ignore_ascii_case(name));
        alike.filter(|_| !self.constants.contains_key(name)).map_or(name, String::as_str)
    }

    fn overlooked(&self, step: &Step, tensors: &Tensors) -> Vec<String> {
        let step = &self.dense(step, &mut tensors.clone()).step;
        let options = step.constants().into_iter().filter(|&(name, value)| {
            let is_plain = [Constant::Flag(false), Constant::Size(1), Constant::Real(1.0)].contains(&value);
            (["BATCH", "TRANS_A", "TRANS_B", "ALPHA", "GROUP", "CAUSAL"].contains(&name) && !is_plain)
                || ["WINDOW", "SOFT_CAP"].contains(&name)
        });
        self.unnamed(options.map(|(name, _)| name.to_owned()).chain(self.layout_constants(step)).collect())
    }
}

impl Kernel for UserKernel {
    fn candidates(&self, step: &Step, _: &Target) -> Result<Vec<Params>> {
        if matches!(step, Step::Gemm(gemm) if !gemm.epilogue.is_empty()) {
            return unsupported("cannot be given a product's bias or activation");
        }
        let Interface::Header(source, header) = &self.interface else { return Ok(vec![self.constants.clone()]) };
        let known = |name: &str| {
            OPERANDS.contains(&name)
                || header.scratch.contains_key(name)
                || !["gemm", "attention"].contains(&step.name())
        };
        match header.bindings.iter().find(|declared| !known(&declared.name)) {
            Some(stray) => Err(source.error(format!(
                "`{}` in the header is neither an operand ({}) nor listed under `scratch`",
                stray.name,
                step.operands().iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
            ))),
            None => Ok(vec![self.constants.clone()]),
        }
    }

    fn range_of(&self, _: &str) -> RangeInclusive<u32> {
        0..=u32::MAX
    }

    /// A first kernel is written for a whole, plain problem. Cutting that must not make it wrong.
    fn objection_to(&self, piece: &Step) -> Option<String> {
        if let Some((name, _)) = piece.operands().into_iter().find(|(name, _)| !self.binds(name)) {
            return Some(format!("does not bind `{name}`"));
        }
        // A shader that has a manifest may have its sizes built in, and knows only those that it is given.
        let sizes = piece.constants().into_iter().filter(|&(name, value)| {
            let is_size =
                ["M", "N", "K", "SEQ", "KV_SEQ"].contains(&name) || (name == "HEADS" && value != Constant::Size(1));
            is_size && matches!(self.interface, Interface::Manifest(_))
        });
        self.unnamed(sizes.map(|(name, _)| name.to_owned()).chain(self.layout_constants(piece)).collect())
            .first()
            .map(|name| format!("does not use {name}"))
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        // Without a carry its sums cannot be split, so it gets the whole depth and the check decides.
        if self.binds("carry") { 2 * step.depth() } else { 0 }
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let dense = self.dense(step, tensors);
        let own = self.launches(&dense.step, params, target, tensors)?;
        dense.around(own, target, tensors)
    }
}
