//! From HIP source to launches. The sizes of a step go in front of it, as constants.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    BEGIN, Call, END, Header, HipLaunch, Params, Program, Source, templates,
    text::{self, Language},
};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::Dtype,
    workload::{Constant, Step, TensorId, Tensors, View},
};

/// The name of the kernel, where the header gives none.
const ENTRY: &str = "run";

/// What the run-time compilers have built in, and so cannot open.
const BUILT_IN_HEADERS: [&str; 3] = ["hip/hip_runtime.h", "cuda_runtime.h", "cuda.h"];

pub fn pointer(view: &View) -> (TensorId, u64) {
    (view.tensor, view.byte_range().start)
}

/// A launch of a built-in kernel that has no header: it finds its sizes among its `words`.
pub fn standalone(
    name: &str,
    context: &Value,
    (pointers, words): (Vec<Option<(TensorId, u64)>>, Vec<u64>),
    [blocks, threads]: [u32; 2],
) -> Result<HipLaunch> {
    let source = Source::built_in(&format!("hip/{name}.hip"), context)?;
    let header = Header { includes: vec!["storage".to_owned()], ..Header::default() };
    let call = Call { inputs: Vec::new(), outputs: Vec::new(), constants: Vec::new(), args: Vec::new() };
    let program = complete(&source, &header, &call, threads)?;
    Ok(HipLaunch { program, entry: ENTRY.to_owned(), pointers, words, grid: [blocks, 1, 1], threads: [threads, 1, 1] })
}

/// Lowers `step` with the built-in kernel `name`, whose template sees `params`.
pub fn lower(
    name: &str,
    step: &Step,
    params: &Params,
    target: &Target,
    tensors: &mut Tensors,
) -> Result<Vec<HipLaunch>> {
    let (call, output) = (Call::of(step), step.output().1);
    let mut context = call.context(params, target);
    // A header's grid can name only plain numbers, so templates work out their own from the output's shape.
    context.extend([("output_rows", output.rows()), ("output_cols", output.cols())].map(|(k, n)| (k.into(), n.into())));
    context.insert("is_bf16".to_owned(), (step.precision().input == Dtype::Bf16).into());
    launches(&Source::built_in(&format!("hip/{name}.hip"), &context)?, &call, target, tensors)
}

/// Offsets travel in the pointers, so the pieces of a split step mostly share one program.
pub fn launches(source: &Source, call: &Call, target: &Target, tensors: &mut Tensors) -> Result<Vec<HipLaunch>> {
    let (header, literals) = (call.header_of(source)?, text::literals(&source.text, Language::Hip));
    if let Some(own) = literals.iter().find(|own| call.constants.iter().any(|(name, _)| *name == own.name)) {
        return Err(source.error(format!("wgbench defines `{}`; delete or rename yours", own.name)));
    }
    let constant = |name: &str| match call.constants.iter().find(|(known, _)| *known == name) {
        Some(&(_, Constant::Size(size))) => size.try_into().ok(),
        _ => literals.iter().find(|literal| literal.name == name).map(|literal| literal.value),
    };
    let unknown = |why| source.error(format!("{why}. In HIP, a constant of your own must be set to a plain number"));
    let threads = header.threads.as_ref();
    let threads =
        threads.ok_or_else(|| source.error("a HIP kernel must give its block's size: `//! threads: 16, 16`"))?;
    let threads = threads.evaluate(&constant).map_err(unknown)?;
    target.limits.check_workgroup(threads)?;
    if header.bindings.len() > HipLaunch::MAX_POINTERS {
        return Err(source.error(format!("the header passes HIP's limit of {} bindings", HipLaunch::MAX_POINTERS)));
    }
    if header.includes.iter().any(|name| !["storage", "gemm", "attention"].contains(&name.as_str())) {
        return unsupported("can include only storage, gemm or attention in HIP");
    }
    let mut pointers = Vec::new();
    for declared in &header.bindings {
        pointers.push(match header.scratch.get(&declared.name) {
            Some(size) => {
                let words = size.evaluate(&constant).map_err(unknown)?.div_ceil(4);
                Some(pointer(&tensors.scratch(&declared.name, [1, 1, 1, words])))
            }
            None => call.operand(&declared.name).map(|(_, view)| pointer(view)),
        });
    }
    let program = complete(source, &header, call, threads.iter().product())?;
    let passes = header.grids.iter().map(|grid| {
        Ok(HipLaunch {
            program: program.clone(),
            entry: grid.entry.as_deref().unwrap_or(ENTRY).to_owned(),
            pointers: pointers.clone(),
            words: Vec::new(),
            grid: grid.sides.evaluate(&constant).map_err(unknown)?,
            threads,
        })
    });
    passes.collect()
}

/// `source` with the generated part around it.
fn complete(source: &Source, header: &Header, call: &Call, threads: u32) -> Result<Arc<Program>> {
    let constants = call.constants.iter().map(|&(name, value)| match value {
        Constant::Size(size) => ("u32", name, size.to_string()),
        Constant::Signed(number) => ("long long", name, number.to_string()),
        Constant::Real(real) => ("float", name, format!("{real:e}f")),
        Constant::Flag(flag) => ("bool", name, flag.to_string()),
    });
    let operands = call.operands().map(|(name, view)| {
        let divides =
            |&width: &u64| view.strides.iter().chain([&view.offset, &view.cols()]).all(|n| n.is_multiple_of(width));
        let aligned = [8, 4].into_iter().find(divides).unwrap_or(1);
        json!({
            "name": name, "slot": header.slot(name), "format": view.dtype().to_string().to_uppercase(),
            "strides": view.strides, "rows": view.rows(), "cols": view.cols(), "aligned": aligned,
        })
    });
    let is_built_in = |line: &str| {
        let included =
            line.trim().strip_prefix("#include").map(|rest| rest.trim_start().trim_start_matches(['<', '"']));
        included.is_some_and(|name| BUILT_IN_HEADERS.iter().any(|header| name.starts_with(header)))
    };
    let body: String =
        source.text.split_inclusive('\n').map(|line| if is_built_in(line) { "\n" } else { line }).collect();
    // Not the whole path, which would change the hash from folder to folder.
    let file = (!source.built_in).then(|| source.file_name().replace('"', ""));
    let context = json!({
        "begin": BEGIN, "end": END, "body": body, "file": file, "threads": threads, "includes": header.includes,
        "patches": call.constants.iter().any(|(name, _)| *name == "PATCHES"),
        "constants": constants.collect::<Vec<_>>(), "operands": operands.collect::<Vec<_>>(),
        "bindings": header.bindings.iter().map(|declared| &declared.name).collect::<Vec<_>>(),
        "entries": header.grids.iter().map(|grid| grid.entry.as_deref().unwrap_or(ENTRY)).collect::<Vec<_>>(),
    });
    let text = templates::render("hip/common/generated.hip", &context)?;
    Ok(Arc::new(Program {
        label: source.label.clone(),
        source: text,
        built_in: source.built_in,
        language: Language::Hip,
        ..Program::default()
    }))
}

/// A kernel that keeps a stream busy for as many cycles as its first word says.
#[cfg(any(feature = "hip", feature = "cuda"))]
pub fn hold() -> Result<HipLaunch> {
    standalone("probe/hold", &json!({}), Default::default(), [1, 1])
}
