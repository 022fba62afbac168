//! The loads that move data: within the device, to and from the host, and none at all.

use serde_json::json;

use super::bed::{Bed, OUTPUT, RESULTS, SOURCE, Work, program};
use crate::{Result, device::Target, workload::Peak};

/// The sizes that `shaders/probe/memory.wgsl` is written for.
const STEP: u32 = 0x9e37_79b1;
const THREADS: u32 = 256;
const FEW: u32 = 4;
const MANY: u32 = 32;
const GRID_WIDTH: u32 = 32;

/// Many times any cache. A device of unknown size gets half of it.
const GPU_BYTES: u64 = 1 << 30;

/// One row of the widest grid. A software adapter gets no more.
const LEAST_BYTES: u64 = 16 * (THREADS * MANY * GRID_WIDTH) as u64;

/// Large enough that the cost of asking for a transfer is lost in it.
const TRANSFER_BYTES: u64 = 16 << 20;

/// The size and number of the buffers: several where one binding cannot hold it all.
fn pieces(peak: Peak, target: &Target) -> (u64, u64) {
    let total = match peak {
        _ if target.is_software() => LEAST_BYTES,
        Peak::Upload | Peak::Download => TRANSFER_BYTES,
        _ => target.memory_bytes.map_or(GPU_BYTES / 2, |bytes| GPU_BYTES.min(bytes / 8)),
    };
    let piece = 1 << total.min(target.limits.binding_bytes).min(target.limits.buffer_bytes).max(LEAST_BYTES).ilog2();
    (piece, (total / piece).max(1))
}

pub async fn moving(bed: &mut Bed<'_>, peak: Peak, key: u32, target: &Target) -> Result<()> {
    let (program, (bytes, count)) = (program("memory", &json!({}))?, pieces(peak, target));
    let grid = |accesses: u32| [GRID_WIDTH, (bytes / 16) as u32 / (accesses * THREADS * GRID_WIDTH), 1];
    let word = move |index: u32| index.wrapping_mul(STEP).wrapping_add(key);
    let (mut fills, mut timed, mut checks, mut sinks) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..count {
        let (data, results) = (bed.words("data", bytes / 4), bed.words("results", bytes / 16 / u64::from(MANY)));
        let sink = if peak == Peak::Copy { bed.words("copy", bytes / 4) } else { data };
        let launch = |entry, tensors: &[_], accesses| bed.launch((&program, entry), tensors, &[key], grid(accesses));
        let fill = launch("write_pattern", &[(OUTPUT, data)], FEW);
        if matches!(peak, Peak::Read | Peak::Copy | Peak::Download) {
            fills.push(fill.clone());
        }
        if matches!(peak, Peak::Write | Peak::Copy | Peak::Upload) {
            checks.push(launch("count", &[(SOURCE, sink), (RESULTS, results)], MANY));
            sinks.push(sink);
        }
        match peak {
            Peak::Read => timed.push(launch("sum", &[(SOURCE, data), (RESULTS, results)], MANY)),
            Peak::Copy => timed.push(launch("copy", &[(SOURCE, data), (OUTPUT, sink)], FEW)),
            Peak::Write => timed.push(fill),
            Peak::Upload => {
                let words = (0..(bytes / 4) as u32).map(word);
                bed.work = Work::Upload(data, words.flat_map(u32::to_le_bytes).collect());
            }
            _ => bed.work = Work::Download(data, Vec::new()),
        }
        bed.results.push(results);
    }
    if !timed.is_empty() {
        bed.work = Work::Launches(bed.timed(&timed).await?);
    }
    bed.job.run_once(&fills, &|| Ok(())).await?;
    bed.check = bed.job.prepare(&checks).await?.launches;
    bed.bytes = (bytes * count) as f64 * if peak == Peak::Copy { 2.0 } else { 1.0 };
    // An invocation's words lie at the same distances from its first, wherever that is.
    let distances: u32 = (0..MANY).flat_map(|access| (0..4).map(move |lane| 4 * access * THREADS + lane)).sum();
    bed.expected = match peak {
        Peak::Read => Box::new(move |index| {
            let first = 4 * (index / THREADS * MANY * THREADS + index % THREADS);
            word(first).wrapping_mul(4 * MANY).wrapping_add(distances.wrapping_mul(STEP))
        }),
        Peak::Download => Box::new(word),
        _ => Box::new(|_| MANY),
    };
    bed.will_poison(&sinks, target).await
}

pub async fn launching(bed: &mut Bed<'_>, target: &Target) -> Result<()> {
    let results = bed.words("results", 1);
    let launch = bed.launch((&program("memory", &json!({}))?, "tick"), &[(RESULTS, results)], &[], [1; 3]);
    (bed.work, bed.results) = (Work::Tick(bed.timed(&[launch]).await?), vec![results]);
    bed.will_poison(&[], target).await
}
