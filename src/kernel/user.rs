//! A kernel from a user's WGSL or HIP file. Its parameters are the file's own constants.

use std::{collections::HashSet, ops::RangeInclusive};

use super::{
    Entry, Kernel, Launch, Origin, Params,
    lang::{
        Call, Header, Source, hip,
        text::{self, Language},
        wgsl,
    },
    registry::Unit,
};
use crate::{
    Error, Result,
    device::{Backend, Target},
    workload::{Constant, Step, Tensors, View},
};

/// The operands that a header may bind beside its scratch, for GEMM or attention.
const OPERANDS: [&str; 9] = ["a", "b", "c_in", "c", "q", "k", "v", "o", "carry"];

/// Browsers require it, and naga, which has subgroups anyway, rejects it.
const SUBGROUPS: &str = "enable subgroups;";

#[derive(Debug)]
pub struct UserKernel {
    name: String,
    source: Source,
    header: Header,
    language: Language,
    constants: Params,
    /// Every name in its header and its code.
    words: HashSet<String>,
}

impl UserKernel {
    /// `path` names the file in messages; its last part names the kernel, and its extension the language.
    pub fn new(path: &str, text: &str) -> Result<Self> {
        let mut source = Source::from_user(path, text);
        let name = source.file_name().to_owned();
        let language = match name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
            Some("wgsl") => Language::Wgsl,
            Some("hip" | "cu") => Language::Hip,
            _ => return Err(Error::Input(format!("{path}: a kernel's file must end in .wgsl, .hip or .cu"))),
        };
        let header = source.header()?;
        if language == Language::Wgsl {
            wgsl::depth::check(&source.text).map_err(|(line, why)| Error::Input(format!("{path}:{line}: {why}")))?;
            source.text = overrides_as_constants(path, &source.text)?.replace(SUBGROUPS, "");
        }
        let constants = text::literals(&source.text, language).into_iter().map(|it| (it.name, it.value)).collect();
        let (code, header_lines) =
            (text::without_comments(&source.text, language), source.text.lines().filter(|it| it.starts_with("//!")));
        let words = header_lines.chain([code.as_str()]).flat_map(text::words).map(str::to_owned).collect();
        Ok(Self { name, source, header, language, constants, words })
    }

    /// A kernel is for the operation whose output it binds.
    pub fn computes(&self, step: &Step) -> bool {
        self.header.slot(step.output().0).is_some()
    }

    /// What the registry would say of it.
    pub fn entry(&self) -> Entry<'_> {
        let backends: &[_] =
            if self.language == Language::Hip { &[Backend::Hip, Backend::Cuda] } else { &[Backend::Wgpu] };
        let unit = self.header.arithmetic.map_or(Unit::Unknown, Unit::Fixed);
        Entry::new(&self.name, &["gemm", "attention"], backends, None, unit, self, 0.005).by(Origin::User)
    }

    /// The file's own spelling of the constant `name`.
    pub fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let alike = self.constants.keys().find(|own| own.eq_ignore_ascii_case(name));
        alike.filter(|_| !self.constants.contains_key(name)).map_or(name, String::as_str)
    }

    /// What it would have to name to be right on `step`, and never does.
    pub fn overlooked(&self, step: &Step) -> Vec<String> {
        let options = step.constants().into_iter().filter(|&(name, value)| {
            let is_plain = [Constant::Flag(false), Constant::Size(1), Constant::Real(1.0)].contains(&value);
            ["BATCH", "TRANS_A", "TRANS_B", "ALPHA", "GROUP", "CAUSAL"].contains(&name) && !is_plain
        });
        self.unnamed(options.map(|(name, _)| name.to_owned()).chain(self.layout_constants(step)).collect())
    }

    fn unnamed(&self, mut names: Vec<String>) -> Vec<String> {
        // What a header includes knows every layout.
        names.retain(|name| self.header.includes.is_empty() && !self.words.contains(name));
        names
    }

    /// The constants that a kernel could ignore on a plain problem, and must use on `step`.
    fn layout_constants(&self, step: &Step) -> Vec<String> {
        let mut needed = Vec::new();
        for (name, view) in step.operands() {
            let [_, heads, rows, cols] = view.shape;
            let apart = |dim: usize, plain: u64| view.shape[dim] > 1 && view.strides[dim] != plain;
            let parts = [
                ("OFFSET", self.language == Language::Wgsl && wgsl::offset(&view) > 0),
                ("LD", apart(View::ROW, cols)),
                ("HEAD_STRIDE", apart(View::HEAD, rows * cols)),
                ("BATCH_STRIDE", apart(View::BATCH, heads * rows * cols)),
            ];
            needed.extend(parts.iter().filter(|part| part.1).map(|part| format!("{}_{}", name.to_uppercase(), part.0)));
        }
        let shifts = step.constants().into_iter().filter(|&(name, value)| {
            ["DIAGONAL", "FIRST_HEAD"].contains(&name) && ![Constant::Signed(0), Constant::Size(0)].contains(&value)
        });
        needed.extend(shifts.map(|(name, _)| name.to_owned()));
        needed
    }
}

/// naga cannot size a workgroup or an array by an `override`, and here every value is known before compiling.
fn overrides_as_constants(path: &str, wgsl: &str) -> Result<String> {
    let lines = (1..).zip(wgsl.split_inclusive('\n')).map(|(number, line): (u32, _)| {
        let code = line.trim_start();
        let rest = code.strip_prefix("@id(").and_then(|rest| rest.split_once(')')).map_or(code, |(_, rest)| rest);
        match rest.trim_start().strip_prefix("override ") {
            Some(declared) if declared.split_once(';').is_some_and(|(own, _)| !own.contains('=')) => {
                Err(Error::Input(format!(
                    "{path}:{number}: this `override` has no value. Give it one, or delete it if it is a size that \
                     wgbench defines, such as M"
                )))
            }
            Some(declared) => Ok(format!("{:>1$}{declared}", "const ", line.len() - declared.len())),
            None => Ok(line.to_owned()),
        }
    });
    lines.collect()
}

impl Kernel for UserKernel {
    fn candidates(&self, step: &Step, _: &Target) -> Result<Vec<Params>> {
        let known = |name: &str| {
            OPERANDS.contains(&name)
                || self.header.scratch.contains_key(name)
                || !["gemm", "attention"].contains(&step.name())
        };
        match self.header.bindings.iter().find(|declared| !known(&declared.name)) {
            Some(stray) => Err(self.source.error(format!(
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
        if let Some((name, _)) = piece.operands().into_iter().find(|(name, _)| self.header.slot(name).is_none()) {
            return Some(format!("does not bind `{name}`"));
        }
        self.unnamed(self.layout_constants(piece)).first().map(|name| format!("does not use {name}"))
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        // Without a carry its sums cannot be split, so it gets the whole depth and the check decides.
        if self.header.slot("carry").is_some() { 2 * step.depth() } else { 0 }
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let text = text::with_literals(&self.source.text, self.language, |name| params.get(name).copied());
        let source = Source { text, ..self.source.clone() };
        if self.language == Language::Hip {
            Ok(hip::launches(&source, &Call::of(step), target, tensors)?.into_iter().map(Launch::Hip).collect())
        } else {
            wgsl::launches(&source, &wgsl::call(step, target)?, target, tensors)
        }
    }
}
