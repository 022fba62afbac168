//! Under `--portable`, refuses a user's shader that naga accepts and a browser would not.
//!
//! These are the rules of the WGSL specification that kernels break most often. They are not all of its rules, so
//! the row also warns that no browser has seen the shader.

mod constants;
mod operators;
mod uniformity;

use naga::{
    Barrier, Span, Statement,
    valid::{Capabilities, ValidationFlags, Validator},
};

use crate::{
    Result,
    shader::{
        Source,
        text::{self, Language},
        wgsl::{Module, reflect::visit},
    },
};

/// Where a rule is broken, and what to do about it.
type Breach = (Span, String);

pub fn check(module: &Module, source: &Source) -> Result<()> {
    let breach = extensions(module, source)
        .or_else(|| operators::check(module.text))
        .or_else(|| constants::check(module))
        .or_else(|| uniformity::check(module));
    breach.map_or(Ok(()), |(span, why)| Err(module.error_in(span, &format!("a browser would refuse this: {why}"))))
}

fn extensions(module: &Module, source: &Source) -> Option<Breach> {
    let mut found = None;
    for function in module.functions() {
        visit(&function.body, &mut |statement, span| {
            let why = match statement {
                Statement::ControlBarrier(scope) if scope.contains(Barrier::SUB_GROUP) => {
                    "only wgpu has subgroupBarrier(); use workgroupBarrier()"
                }
                _ if uniformity::subgroup_result(statement).is_some() && !source.enables_subgroups => NO_ENABLE,
                _ => return,
            };
            found.get_or_insert((span, why.to_owned()));
        });
    }
    if found.is_none() && module.uses().subgroup_builtins && !source.enables_subgroups {
        let code = text::without_comments(module.text, Language::Wgsl);
        let at = ["subgroup_", "num_subgroups"].into_iter().find_map(|name| code.find(name));
        found = Some((at.map_or(Span::UNDEFINED, span_at), NO_ENABLE.to_owned()));
    }
    found.or_else(|| native_only(module))
}

const NO_ENABLE: &str = "it uses subgroups without enabling them; start the file with `enable subgroups;`";

/// What needs a capability that no browser has, such as 64-bit numbers.
fn native_only(module: &Module) -> Option<Breach> {
    // Whether cooperative matrices are allowed is for the target to say.
    let allowed = Capabilities::default()
        | Capabilities::SHADER_FLOAT16
        | Capabilities::SUBGROUP
        | Capabilities::IMMEDIATES
        | Capabilities::COOPERATIVE_MATRIX;
    let error = Validator::new(ValidationFlags::all(), allowed).validate(&module.ir).err()?;
    let causes = std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |error| error.source());
    let span = error.spans().last().map_or(Span::UNDEFINED, |(span, _)| *span);
    Some((span, format!("only wgpu has it ({})", causes.last()?)))
}

fn span_at(byte: usize) -> Span {
    Span::from(byte..byte + 1)
}
