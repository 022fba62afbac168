//! From a file of `shaders/hip/` to a launch. The sizes of a step go in front of it as constants.

use std::sync::Arc;

use super::unsupported;
use crate::{
    Result,
    kernel::{HipLaunch, Params, Program},
    workload::{Constant, Dtype, Step, TensorId, View},
};

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../shaders/hip/", $name, ".hip")))),*]
    };
}

#[rustfmt::skip]
const FILES: &[(&str, &str)] = embed![
    "attention/flash", "attention/naive", "check/attention", "check/compare", "check/fill", "check/gemm",
    "common/attention", "common/gemm", "common/storage", "gemm/naive", "gemm/register", "gemm/restore", "gemm/tiled",
    "probe/hold", "probe/sentinel"
];

fn file(name: &str) -> Result<&'static str> {
    match FILES.iter().find(|file| file.0 == name) {
        Some(file) => Ok(file.1),
        None => unsupported("has no HIP source for this operation"),
    }
}

/// `generated` stands between the common functions and the kernel.
pub fn program(name: &str, threads: u32, generated: &str) -> Result<Arc<Program>> {
    let source = format!("{}\nconstexpr u32 BLOCK = {threads};\n{generated}\n{}", file("common/storage")?, file(name)?);
    Ok(Arc::new(Program { label: format!("hip/{name}.hip"), source, trusted: true }))
}

/// The number of `dtype` in the enum `Format`.
pub fn format_number(dtype: Dtype) -> u64 {
    match dtype {
        Dtype::F32 | Dtype::Tf32 => 0,
        Dtype::F16 => 1,
        Dtype::Bf16 => 2,
    }
}

pub fn pointer(view: &View) -> (TensorId, u64) {
    (view.tensor, view.offset * view.dtype.bytes())
}

/// Offsets travel in the pointers, so the pieces of a split step mostly share one program.
pub fn for_step(name: &str, step: &Step, params: &Params, threads: u32, grid: [u32; 3]) -> Result<HipLaunch> {
    let params = params.iter().map(|(key, &value)| (key.to_uppercase(), Constant::Size(value.into())));
    let constants = step.constants().into_iter().map(|(key, value)| (key.to_owned(), value)).chain(params);
    let mut lines: Vec<_> = constants
        .map(|(key, value)| match value {
            Constant::Size(size) => format!("constexpr u32 {key} = {size};"),
            Constant::Signed(number) => format!("constexpr long long {key} = {number};"),
            Constant::Real(real) => format!("constexpr float {key} = {real:e}f;"),
            Constant::Flag(flag) => format!("constexpr bool {key} = {flag};"),
        })
        .collect();
    let operands = step.operands();
    for (slot, (operand, view)) in operands.iter().enumerate() {
        let ([batch, head, ld], rows, cols) = (view.strides, view.rows(), view.cols());
        let aligned = [view.offset, batch, head, ld, cols].iter().all(|n| n.is_multiple_of(4));
        let format = view.dtype.to_string().to_uppercase();
        lines.push(format!("#define HAS_{}", operand.to_uppercase()));
        lines.push(format!(
            "typedef Matrix<{slot}, {format}, {batch}, {head}, {ld}, {rows}, {cols}, {aligned}> {operand}_matrix;"
        ));
    }
    lines.push(file(&format!("common/{}", step.name()))?.to_owned());
    let pointers = operands.iter().map(|(_, view)| pointer(view)).collect();
    Ok(HipLaunch { program: program(name, threads, &lines.join("\n"))?, pointers, words: Vec::new(), grid, threads })
}

fn grid(sides: [u64; 3]) -> [u32; 3] {
    sides.map(|side| u32::try_from(side).unwrap_or(u32::MAX))
}

/// A block for each tile of a GEMM's output.
pub fn tiles(step: &Step, rows: u32, cols: u32) -> [u32; 3] {
    let c = step.output().1;
    grid([c.cols().div_ceil(cols.into()), c.rows().div_ceil(rows.into()), c.shape[View::BATCH]])
}

/// A block for each `rows` queries of each head.
pub fn queries(step: &Step, rows: u32) -> [u32; 3] {
    let o = step.output().1;
    grid([o.rows().div_ceil(rows.into()), o.shape[View::HEAD], o.shape[View::BATCH]])
}
