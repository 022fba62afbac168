//! What naga can tell of a shader before any driver sees it.

use std::sync::Arc;

use naga::{
    AddressSpace, Barrier, Binding, BuiltIn, Expression, Literal, SourceLocation, Span, Statement, TypeInner,
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};

use crate::{
    Error, Result,
    device::{Limits, Target},
    format::Dtype,
    shader::{Program, Uses, text},
    units,
};

/// What a user is told where naga refuses WGSL that a browser runs.
pub const NAGAS_LIMIT: &str = "This is a limit of naga, wgpu's compiler, and no mistake of yours";

/// A longer line is not shown under an error.
const MAX_QUOTED_BYTES: usize = 400;

pub struct Module<'a> {
    label: &'a str,
    pub text: &'a str,
    /// The text as its author wrote it, for line numbers.
    own: &'a str,
    pub ir: naga::Module,
}

impl<'a> Module<'a> {
    pub fn parse(label: &'a str, text: &'a str, own: &'a str) -> Result<Self> {
        let mut module = Self { label, text, own, ir: naga::Module::default() };
        module.ir = naga::front::wgsl::parse_str(text).map_err(|error| {
            let places = error.labels().filter(|(span, _)| span.is_defined()).map(|(span, _)| span.location(text));
            let (own, generated): (Vec<_>, Vec<_>) = places.partition(|at| module.own_line(at).is_some());
            let message = match error.message() {
                twice if twice.starts_with("redefinition") && !generated.is_empty() => {
                    format!("{twice}, which wgbench defines; delete or rename yours")
                }
                _ if is_nagas_limit(&explained(&error)) => format!("{}. {NAGAS_LIMIT}", explained(&error)),
                _ => explained(&error),
            };
            module.error_at(own.into_iter().chain(generated).next(), &message)
        })?;
        Ok(module)
    }

    pub fn validate(&self) -> Result<ModuleInfo> {
        Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&self.ir).map_err(|error| {
            let causes =
                std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |error| error.source());
            let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
            let message = match message.contains("is a pointer of space") {
                true => format!("{message} {NAGAS_LIMIT}; use the variable itself inside the function"),
                false => message,
            };
            let innermost = error.spans().last().map(|(span, _)| span.location(self.text));
            self.error_at(innermost, &message)
        })
    }

    /// Where `word` first stands within `span`, or else `span` itself.
    pub fn find_word(&self, word: &str, span: Span) -> Span {
        let (code, range) = (text::without_comments(self.text, text::Language::Wgsl), span.to_range().unwrap_or(0..0));
        let found = text::tokens(&code).find(|token| token.text == word && range.contains(&token.at));
        found.map_or(span, |token| Span::from(token.at..token.end()))
    }

    pub fn error(&self, message: &str) -> Error {
        self.error_at(None, message)
    }

    pub fn error_in(&self, span: Span, message: &str) -> Error {
        self.error_at(span.is_defined().then(|| span.location(self.text)), message)
    }

    /// The line that `at` has in the author's own text, unless it is a generated one.
    fn own_line(&self, at: &SourceLocation) -> Option<usize> {
        let index = (at.line_number as usize).saturating_sub(1);
        let is_it =
            |&own: &usize| self.own.lines().nth(own).is_some_and(|line| self.text.lines().nth(index) == Some(line));
        // The harness may have put one line, `enable f16;`, above this one.
        [index, index.saturating_sub(1)].into_iter().find(is_it).map(|own| own + 1)
    }

    fn error_at(&self, at: Option<SourceLocation>, message: &str) -> Error {
        let label = self.label;
        let Some(at) = at else { return Error::Input(format!("{label}: {message}")) };
        let code = self.text.lines().nth((at.line_number as usize).saturating_sub(1)).unwrap_or_default();
        // naga counts columns in bytes.
        let before = code.get(..(at.line_position as usize).saturating_sub(1)).unwrap_or_default();
        let column = before.chars().count() + 1;
        let quoted = if code.len() <= MAX_QUOTED_BYTES { format!("{code}\n{:>column$}", "^") } else { String::new() };
        Error::Input(match self.own_line(&at) {
            Some(line) => format!("{label}:{line}:{column}: {message}\n{quoted}"),
            None => format!("{label}, in the part that wgbench generates: {message}\n{quoted}"),
        })
    }

    pub fn uses(&self) -> Uses {
        let mut uses = Uses::default();
        for function in self.functions() {
            uses.subgroup_builtins |=
                function.arguments.iter().any(|it| self.is_subgroup_input(it.ty, it.binding.as_ref()));
            visit(&function.body, &mut |statement, _| match statement {
                Statement::ControlBarrier(scope) if scope.contains(Barrier::SUB_GROUP) => uses.subgroup_barrier = true,
                Statement::SubgroupBallot { .. }
                | Statement::SubgroupGather { .. }
                | Statement::SubgroupCollectiveOperation { .. } => uses.subgroup_operations = true,
                _ => {}
            });
        }
        uses.matrices = self.ir.types.iter().any(|(_, it)| matches!(it.inner, TypeInner::CooperativeMatrix { .. }));
        uses
    }

    /// The shader as a back end takes it.
    pub fn program(&self, built_in: bool) -> Arc<Program> {
        Arc::new(Program {
            label: self.label.to_owned(),
            source: self.text.to_owned(),
            language: text::Language::Wgsl,
            built_in,
            uses: self.uses(),
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = &naga::Function> {
        self.ir.functions.iter().map(|(_, it)| it).chain(self.ir.entry_points.iter().map(|it| &it.function))
    }

    /// Whether an entry point's argument is one of the subgroup built-ins, or a struct that holds one.
    fn is_subgroup_input(&self, ty: naga::Handle<naga::Type>, binding: Option<&Binding>) -> bool {
        use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
        match &self.ir.types[ty].inner {
            TypeInner::Struct { members, .. } => {
                members.iter().any(|it| self.is_subgroup_input(it.ty, it.binding.as_ref()))
            }
            _ => matches!(
                binding,
                Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize))
            ),
        }
    }

    /// Refuses a shader whose types the device, or the run's flags, do not allow.
    pub fn check_needs(&self, target: &Target) -> Result<()> {
        let dtype = |scalar: naga::Scalar| if scalar == naga::Scalar::F16 { Dtype::F16 } else { Dtype::F32 };
        for (_, declared) in self.ir.types.iter() {
            if declared.inner.scalar() == Some(naga::Scalar::F16) && !target.shader_f16 {
                return Err(Error::Unsupported("needs the shader-f16 feature, which the adapter lacks".to_owned()));
            }
            if let TypeInner::CooperativeMatrix { scalar, role: naga::CooperativeRole::A, .. } = declared.inner {
                let input = dtype(scalar);
                target
                    .matrix_side(input, Dtype::F32)
                    .or(target.matrix_side(input, input))
                    .map_err(Error::Unsupported)?;
            }
        }
        Ok(())
    }

    /// The value of a module-scope `const` that is a whole number.
    pub fn constant(&self, name: &str) -> Option<u32> {
        let named = self.ir.constants.iter().find(|(_, constant)| constant.name.as_deref() == Some(name));
        match named.map(|(_, constant)| &self.ir.global_expressions[constant.init]) {
            Some(&Expression::Literal(Literal::U32(value))) => Some(value),
            Some(&Expression::Literal(Literal::I32(value))) => value.try_into().ok(),
            // naga keeps no constant that has no type.
            _ => text::literals(self.own, text::Language::Wgsl)
                .into_iter()
                .find(|literal| literal.name == name)
                .map(|literal| literal.value),
        }
    }

    /// The name of the entry point `wanted`, or of the only one, if it fits `limits`.
    pub fn entry(&self, wanted: Option<&str>, limits: &Limits) -> Result<String> {
        let mut entries =
            self.ir.entry_points.iter().enumerate().filter(|(_, entry)| wanted.is_none_or(|name| entry.name == name));
        let (Some((index, entry)), None) = (entries.next(), entries.next()) else {
            return Err(self.error("each grid needs one @compute function; with several, write `//! grid NAME: …`"));
        };
        limits.check_workgroup(entry.workgroup_size)?;
        // Only validation tells which variables an entry point uses, and the only one surely uses them all.
        let info = (self.ir.entry_points.len() > 1).then(|| self.validate()).transpose()?;
        let shared = self.ir.global_variables.iter().filter(|&(handle, variable)| {
            variable.space == AddressSpace::WorkGroup
                && info.as_ref().is_none_or(|info| !info.get_entry_point(index)[handle].is_empty())
        });
        // WebGPU rounds each variable up to 16 bytes.
        let bytes =
            shared.map(|(_, v)| u64::from(self.ir.types[v.ty].inner.size(self.ir.to_ctx())).next_multiple_of(16)).sum();
        if bytes > limits.workgroup_bytes.into() {
            let (needed, allowed) = (units::bytes(bytes), units::bytes(limits.workgroup_bytes.into()));
            return Err(Error::Unsupported(format!(
                "needs {needed} of workgroup memory; the adapter allows {allowed}"
            )));
        }
        Ok(entry.name.clone())
    }
}

/// Whether a parser's `message` is about WGSL that browsers have and naga lacks.
fn is_nagas_limit(message: &str) -> bool {
    ["not yet", "Not implemented", "chromium_", "global_invocation_index", "workgroup_index"]
        .iter()
        .any(|it| message.contains(it))
}

/// The message, and whatever its labels and notes add to it.
fn explained(error: &naga::front::wgsl::ParseError) -> String {
    let more = error.labels().map(|(_, label)| label).chain(error.notes());
    let more = more.filter(|text| !error.message().contains(text));
    more.fold(error.message().to_owned(), |message, text| format!("{message}; {text}"))
}

/// Calls `each` on every statement of `block`, however deeply it is nested.
pub fn visit(block: &naga::Block, each: &mut impl FnMut(&Statement, Span)) {
    for (statement, &span) in block.span_iter() {
        each(statement, span);
        match statement {
            Statement::Block(body) => visit(body, each),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(|body| visit(body, each));
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| visit(&case.body, each)),
            _ => {}
        }
    }
}
