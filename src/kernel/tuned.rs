//! Which steps share tuned parameters.

use crate::{
    device::Target,
    workload::{Constant, Step},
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
