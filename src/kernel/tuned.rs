//! Which steps share tuned parameters, and which share a choice.

use super::tiling::matrix_side;
use crate::{
    device::Target,
    workload::{Constant, Step, View},
};

/// Sizes that count only to the nearest power of two, so that neighbouring shapes gain too.
const ROUNDED: [&str; 7] = ["M", "N", "K", "BATCH", "HEADS", "SEQ", "KV_SEQ"];

/// Sizes that shape a kernel's code.
const EXACT: [&str; 3] = ["HEAD_DIM", "GROUP", "FILTER"];

/// Such as `gemm register f32/f32/f32 M~4096 N~4096 K~4096 BATCH~1 TRANS_B`. Tuning files keep these.
pub fn class(step: &Step, kernel: &str, target: &Target) -> String {
    let types = step.precision();
    let traits = step.constants().into_iter().filter_map(|(name, value)| match value {
        Constant::Size(size) if ROUNDED.contains(&name) => {
            Some(format!(" {name}~{}", 1u64 << (size as f64).log2().round() as u32))
        }
        Constant::Size(size) if EXACT.contains(&name) => Some(format!(" {name}={size}")),
        Constant::Flag(true) => Some(format!(" {name}")),
        _ => None,
    });
    let quantised = step.inputs().into_iter().filter(|(_, view)| view.format.is_quantised());
    let traits = traits.chain(quantised.map(|(_, view)| format!(" {}", view.format)));
    let portable = if target.portable { " portable" } else { "" };
    format!(
        "{} {kernel} {}/{}/{}{}{portable}",
        step.name(),
        types.input,
        types.acc,
        types.output,
        traits.collect::<String>()
    )
}

/// All that bears on the choice for `step`. If a neighbour shared it, a row would depend on which of them ran first.
/// `named` is the kernel, if one was asked for.
pub fn key(step: &Step, named: Option<&str>, target: &Target) -> String {
    let types = step.precision();
    let operands = step.operands().into_iter().map(|(name, view)| {
        let shape = view.shape.map(|extent| extent.to_string()).join("x");
        format!(" {name}={}:{shape}/{}", view.format, view.strides[View::ROW])
    });
    let options = step.constants().into_iter().filter_map(|(name, value)| match value {
        Constant::Size(size) if name == "WINDOW" => Some(format!(" {name}={size}")),
        Constant::Flag(true) => Some(format!(" {name}")),
        _ => None,
    });
    let ways = [("portable", target.portable), ("matrices", matrix_side(step, target).is_ok())];
    let ways = ways.into_iter().filter(|it| it.1).map(|it| it.0).chain(named).map(|way| format!(" {way}"));
    let rest: String = operands.chain(options).chain(ways).collect();
    format!("{} {} {}/{}{rest}", target.backend, step.name(), types.input, types.acc)
}
