//! The loads that move data: within the device, to and from the host, and none at all.

use std::sync::Arc;

use serde_json::json;

use super::{Builder, KnownAnswer, Load, OUTPUT, RESULTS, SOURCE, Words};
use crate::{
    Result,
    device::Target,
    shader::Launch,
    workload::{Peak, TensorId},
};

/// The sizes that `shaders/probe/memory.wgsl` is written for.
const STEP: u32 = 0x9e37_79b1;
const THREADS: u32 = 256;
const FEW: u32 = 4;
const MANY: u32 = 32;

/// A grid has at most 65,535 workgroups along one side, which cover this much at [`FEW`] accesses.
const MAX_PIECE_BYTES: u64 = 512 << 20;

/// Many times any cache. A device of unknown size gets half of it.
const GPU_BYTES: u64 = 1 << 30;

/// A software adapter gets no more than this.
const LEAST_BYTES: u64 = 4 << 20;

/// Large enough that the cost of asking for a transfer is lost in it.
const TRANSFER_BYTES: u64 = 16 << 20;

/// The size and number of the buffers: several where one binding cannot hold it all.
fn pieces(peak: Peak, target: &Target) -> (u64, u64) {
    let total = match peak {
        _ if target.is_software() => LEAST_BYTES,
        Peak::Upload | Peak::Download => TRANSFER_BYTES,
        _ => target.memory_bytes.map_or(GPU_BYTES / 2, |bytes| GPU_BYTES.min(bytes / 8)),
    };
    let piece = 1
        << total
            .min(MAX_PIECE_BYTES)
            .min(target.limits.binding_bytes)
            .min(target.limits.buffer_bytes)
            .max(LEAST_BYTES)
            .ilog2();
    (piece, (total / piece).max(1))
}

impl Builder<'_> {
    /// A launch of one pass of the memory probe over `bytes`, with `accesses` for each invocation.
    fn pass(&self, pass: &str, tensors: &[(u32, TensorId)], bytes: u64, accesses: u32) -> Result<Launch> {
        let groups = (bytes / 16) as u32 / (accesses * THREADS);
        self.launch("memory", json!({"pass": pass}), tensors, &[self.key], [groups, THREADS])
    }

    pub(super) fn moving(&mut self, peak: Peak) -> Result<Load> {
        let ((bytes, count), key) = (pieces(peak, self.target), self.key);
        let word = move |index: u32| index.wrapping_mul(STEP).wrapping_add(key);
        // An invocation's words lie at the same distances from its first, wherever that is.
        let distances: u32 = (0..MANY).flat_map(|access| (0..4).map(move |lane| 4 * access * THREADS + lane)).sum();
        let words = match peak {
            Peak::Read => Words::Fixed(Arc::new(move |index| {
                let first = 4 * (index / THREADS * MANY * THREADS + index % THREADS);
                word(first).wrapping_mul(4 * MANY).wrapping_add(distances.wrapping_mul(STEP))
            })),
            Peak::Download => Words::Downloaded(Arc::new(word)),
            _ => Words::Fixed(Arc::new(|_| MANY)),
        };
        let mut answer =
            KnownAnswer { inputs: Vec::new(), outputs: Vec::new(), summaries: Vec::new(), results: Vec::new(), words };
        let mut launches = Vec::new();
        for _ in 0..count {
            let (data, results) = (self.words("data", bytes / 4), self.words("results", bytes / 16 / u64::from(MANY)));
            let sink = if peak == Peak::Copy { self.words("copy", bytes / 4) } else { data };
            let write = self.pass("write", &[(OUTPUT, data)], bytes, FEW)?;
            if matches!(peak, Peak::Read | Peak::Copy | Peak::Download) {
                answer.inputs.push(write.clone());
            }
            if matches!(peak, Peak::Write | Peak::Copy | Peak::Upload) {
                answer.summaries.push(self.pass("count", &[(SOURCE, sink), (RESULTS, results)], bytes, MANY)?);
                answer.outputs.push(sink);
            }
            answer.results.push(results);
            launches.push(match peak {
                Peak::Read => self.pass("sum", &[(SOURCE, data), (RESULTS, results)], bytes, MANY)?,
                Peak::Copy => self.pass("copy", &[(SOURCE, data), (OUTPUT, sink)], bytes, FEW)?,
                Peak::Upload => Launch::Upload {
                    tensor: data,
                    data: (0..(bytes / 4) as u32).map(word).flat_map(u32::to_le_bytes).collect(),
                },
                Peak::Download => Launch::Download { tensor: data, bytes },
                _ => write,
            });
        }
        let passes = if peak == Peak::Copy { 2.0 } else { 1.0 };
        Ok(Load { launches, flops: 0.0, bytes: passes * (bytes * count) as f64, answer })
    }

    /// The least that a launch can do and still be counted.
    pub(super) fn tick(&mut self) -> Result<Load> {
        let results = self.words("results", 1);
        let launch = self.launch("memory", json!({"pass": "tick"}), &[(RESULTS, results)], &[], [1, 1])?;
        Ok(Load::computing(launch, 0.0, results, Words::CountOfRuns))
    }
}
