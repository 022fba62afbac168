//! Whether a workload fits a device's memory, and what to try if it does not.

use super::{Fit, Memory};
use crate::{
    Error, Result, Workload,
    device::Target,
    kernel::harness::{BAND_ELEMENTS, MODEL_BAND_ELEMENTS},
    units,
    workload::{Graph, Role, Tensors},
};

/// The most elements of an output that the verifier compares at once.
pub fn band_elements(graph: &Graph) -> u64 {
    if graph.turns.is_some() { MODEL_BAND_ELEMENTS } else { BAND_ELEMENTS }
}

/// The verifier's memory for the largest output among `tensors`.
pub(super) fn band_bytes(graph: &Graph, tensors: &Tensors) -> u64 {
    let outputs = tensors.iter().filter(|(_, tensor)| tensor.role == Role::Output);
    outputs.map(|(_, it)| 4 * it.rows().saturating_mul(it.cols()).min(band_elements(graph))).max().unwrap_or(0)
}

/// Refuses a workload that could not fit whatever its kernels are.
pub(super) fn check_roughly(workload: &Workload, graph: &Graph, target: &Target) -> Result<()> {
    if workload.whole().is_none() {
        return spare_memory(graph, &graph.tensors, target).map(drop);
    }
    let fit = Fit::of(std::slice::from_ref(workload), Memory::of(target))?;
    fit.why_not().map_or(Ok(()), |why| Err(Error::TooLarge(why)))
}

/// The memory left when the device holds `tensors` and the verifier's band.
pub(super) fn spare_memory(graph: &Graph, tensors: &Tensors, target: &Target) -> Result<u64> {
    let needed = tensors.bytes().saturating_add(band_bytes(graph, tensors));
    let amount = format!("{}{}", if needed == u64::MAX { "over " } else { "" }, units::bytes(needed));
    let too_large = |limit: String| {
        Err(Error::TooLarge(format!("this size needs {amount} of memory, {limit}; choose a smaller one")))
    };
    let usable = Memory::of(target).bytes.unwrap_or(u64::MAX);
    if needed > usable {
        return too_large(format!("and the device can spare {}", units::bytes(usable)));
    }
    for (_, tensor) in tensors.iter() {
        if tensor.buffer_bytes.unwrap_or(tensor.pitch()) > target.limits.buffer_bytes {
            let (size, limit) = (units::bytes(tensor.bytes()), units::bytes(target.limits.buffer_bytes));
            return too_large(format!(
                "of which {size} for `{}`, and the device's limit for one buffer is {limit}",
                tensor.name
            ));
        }
        if tensor.rows() >= u32::MAX.into() {
            return too_large(format!("and `{}` has more rows than the limit of {}", tensor.name, u32::MAX));
        }
    }
    Ok(usable - needed)
}
