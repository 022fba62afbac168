//! A workload laid out for a device: its kernels chosen, its launches planned, its memory counted.

use super::{Request, pace::Pace};
use crate::{
    Error, Result,
    device::Target,
    kernel::{Kernel, Launch, Lowered},
    units,
    verify::BAND_ELEMENTS,
    workload::{Graph, Role, Tensors},
};

/// Copies of the inputs fill this much, several times any GPU's last-level cache.
const ROTATION_BYTES: u64 = 512 << 20;

/// A software adapter would take longer to fill that much than to run the row.
const SOFTWARE_ROTATION_BYTES: u64 = 4 << 20;

/// Inputs so small that this many stay in the cache are timed by launch latency anyway.
const MAX_COPIES: u64 = 2048;

/// The driver and the desktop need the rest of a device's memory.
const USABLE_MEMORY: f64 = 0.9;

pub struct Layout {
    /// The workload's, and its kernels' scratch.
    pub tensors: Tensors,
    /// One for each step.
    pub steps: Vec<Lowered>,
}

impl Layout {
    /// Work is split for the device's limits, but not for time.
    pub fn whole(graph: &Graph, request: &Request, target: &Target) -> Result<Self> {
        Self::new(graph, request, target, &|_, _| f64::INFINITY)
    }

    /// Each launch also holds no more than `share` of what `pace` allows a submission.
    pub(super) fn paced(graph: &Graph, request: &Request, target: &Target, pace: &Pace, share: f64) -> Result<Self> {
        Self::new(graph, request, target, &|op, kernel| {
            share * pace.flops_per_launch(op, kernel.name(), kernel.least_efficiency())
        })
    }

    fn new(
        graph: &Graph,
        request: &Request,
        target: &Target,
        flops: &dyn Fn(&str, &dyn Kernel) -> f64,
    ) -> Result<Self> {
        // Before lowering, which would cut an absurd size into countless pieces.
        spare_memory(&graph.tensors, target)?;
        let (mut tensors, mut steps) = (graph.tensors.clone(), Vec::new());
        for (_, step) in &graph.steps {
            steps.push(
                request
                    .kernel
                    .lower(step, &request.params, target, &mut tensors, &|kernel| flops(step.name(), kernel))?,
            );
        }
        spare_memory(&tensors, target)?;
        Ok(Self { tensors, steps })
    }

    pub fn launches(&self) -> Vec<Launch> {
        self.steps.iter().flat_map(|step| step.launches.iter().cloned()).collect()
    }

    /// The tensors, with as many copies of the inputs as keep them out of the cache.
    pub(super) fn rotating(&self, target: &Target) -> Result<Tensors> {
        let mut tensors = self.tensors.clone();
        let inputs: Vec<_> = tensors.ids().filter(|&id| matches!(tensors[id].role, Role::Input(_))).collect();
        let pitches = || inputs.iter().map(|&id| self.tensors[id].pitch());
        let wanted = if target.is_software() { SOFTWARE_ROTATION_BYTES } else { ROTATION_BYTES };
        let room = wanted.min(spare_memory(&tensors, target)? / 2);
        let copies = pitches()
            .map(|pitch| target.limits.buffer_bytes / pitch)
            .fold(room / pitches().sum::<u64>().max(1), u64::min);
        for &id in &inputs {
            tensors[id].copies = copies.clamp(1, MAX_COPIES);
        }
        Ok(tensors)
    }
}

/// The memory left when the device holds `tensors` and the verifier's band.
fn spare_memory(tensors: &Tensors, target: &Target) -> Result<u64> {
    let outputs = tensors.iter().filter(|(_, tensor)| tensor.role == Role::Output);
    let band = outputs.map(|(_, tensor)| 4 * tensor.rows().saturating_mul(tensor.cols()).min(BAND_ELEMENTS)).max();
    let needed = tensors.bytes().saturating_add(band.unwrap_or(0));
    let too_large = |limit: String| {
        let amount = format!("{}{}", if needed == u64::MAX { "over " } else { "" }, units::bytes(needed));
        Err(Error::TooLarge(format!("this size needs {amount} of memory, {limit}; choose a smaller one")))
    };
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
