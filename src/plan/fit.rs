//! Whether a workload fits a device's memory, and what to try if it does not.

use crate::{
    Error, Result,
    device::Target,
    kernel::harness::{BAND_ELEMENTS, MODEL_BAND_ELEMENTS},
    units,
    workload::{Graph, Role, Tensors},
};

/// The driver and the desktop need the rest of a device's memory.
const USABLE_MEMORY: f64 = 0.9;

/// The most elements of an output that the verifier compares at once.
pub fn band_elements(graph: &Graph) -> u64 {
    if graph.turns.is_some() { MODEL_BAND_ELEMENTS } else { BAND_ELEMENTS }
}

/// Refuses a graph that could not fit whatever its kernels are.
pub(super) fn check_roughly(graph: &Graph, target: &Target) -> Result<()> {
    let bytes = if graph.turns.is_some() { graph.peak_bytes() } else { graph.tensors.bytes() };
    spare_beside(bytes, graph, &graph.tensors, target).map(drop)
}

/// The memory left when the device holds `tensors` and the verifier's band.
pub(super) fn spare_memory(graph: &Graph, tensors: &Tensors, target: &Target) -> Result<u64> {
    spare_beside(tensors.bytes(), graph, tensors, target)
}

fn spare_beside(bytes: u64, graph: &Graph, tensors: &Tensors, target: &Target) -> Result<u64> {
    let outputs = tensors.iter().filter(|(_, tensor)| tensor.role == Role::Output);
    let band = outputs.map(|(_, it)| 4 * it.rows().saturating_mul(it.cols()).min(band_elements(graph))).max();
    let needed = bytes.saturating_add(band.unwrap_or(0));
    let too_large = |limit: String| Err(refusal(graph, needed, &limit));
    let usable = target.memory_bytes.map_or(u64::MAX, |bytes| (bytes as f64 * USABLE_MEMORY) as u64);
    if needed > usable {
        return too_large(format!("and the device can spare {}", units::bytes(usable)));
    }
    for (_, tensor) in tensors.iter() {
        if tensor.pitch() > target.limits.buffer_bytes {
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

/// Says that `graph` has `needed` bytes, which `limit` it passes, and what would help.
fn refusal(graph: &Graph, needed: u64, limit: &str) -> Error {
    let amount = format!("{}{}", if needed == u64::MAX { "over " } else { "" }, units::bytes(needed));
    if graph.turns.is_none() {
        return Error::TooLarge(format!("this size needs {amount} of memory, {limit}; choose a smaller one"));
    }
    let [weights, cache] = [graph.weights_bytes(), graph.cache_bytes()];
    let working = needed.saturating_sub(weights.saturating_add(cache));
    let is_quantised = graph.tensors.iter().any(|(_, tensor)| tensor.format.is_quantised());
    let remedy = match () {
        () if cache.max(working) > weights => "fewer tokens, or a smaller --batch",
        () if is_quantised => "a smaller model, or fewer --layers",
        () => "--weights q4_0, or fewer --layers",
    };
    let [weights, cache, working] = [weights, cache, working].map(units::bytes);
    Error::TooLarge(format!(
        "this model needs {amount} of memory ({weights} of weights, {cache} of cache and {working} to work in), {limit}; try {remedy}"
    ))
}
