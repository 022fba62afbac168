//! Whether a device keeps subnormal numbers, and how fast it is on them.

use serde_json::json;

use super::{
    arithmetic::{CHAINS, STEPS_PER_TRIP, THREADS, groups},
    bed::{Bed, OUTPUT, Work, program, words},
};
use crate::{
    Error, Result,
    backend::Copies,
    device::{Runtime, Target},
    kernel::{Launch, native::hip},
    workload::{Dtype, Numbers},
};

/// A chain starts below 80 and climbs by 896: it stays among the 1,023 subnormal numbers of f16.
const TRIPS: u32 = 56;

/// The bits of 1, of the normal number whose last place is worth 1, and of the least subnormal.
const F32: [u32; 3] = [0x3f80_0000, 0x4b00_0000, 1];
const TWO_F16: [u32; 3] = [0x3c00_3c00, 0x6400_6400, 0x0001_0001];

pub async fn load(bed: &mut Bed<'_>, numbers: Numbers, dtype: Dtype, target: &Target, flops_per_ms: f64) -> Result<()> {
    let f16 = dtype == Dtype::F16;
    if f16 && target.packs(dtype) {
        return Err(Error::Unsupported("needs the shader-f16 feature".to_owned()));
    }
    let ([one, normal, least], width) = if f16 { (TWO_F16, 2) } else { (F32, 1) };
    let subnormal_lanes = match numbers {
        Numbers::Normal => 0b00,
        Numbers::Mixed => 0b10,
        Numbers::Subnormal => 0b11,
    };
    let (steps, args) = (TRIPS * STEPS_PER_TRIP, [TRIPS, subnormal_lanes, one, normal, least]);
    let flops_per_group = f64::from(2 * width * THREADS * CHAINS as u32 * steps);
    let groups = groups(flops_per_ms * f64::from(width), flops_per_group);
    let (results, context) = (bed.words("results", u64::from(groups * THREADS)), json!({"f16": f16}));
    let launch = if target.runtime == Runtime::Wgpu {
        bed.launch((&program("subnormal", &context)?, "main"), &[(OUTPUT, results)], &args, [groups, 1, 1])
    } else {
        let given = (vec![Some((results, 0))], args.map(u64::from).to_vec());
        Launch::Hip(hip::standalone("probe/subnormal", &context, given, [groups, THREADS])?)
    };
    let launches = bed.timed(&[launch]).await?;

    // Either answer is right. One invocation says which the device gives, and all are held to that.
    bed.job.run(launches.clone(), 1, Copies::First).await?;
    let flushes = words(&bed.job.read(results, 4..8).await?).eq([2]);
    bed.subnormals = (numbers != Numbers::Normal).then_some(if flushes { "flushed" } else { "kept" });
    bed.expected = Box::new(move |index| {
        let ends = (0..CHAINS as u32).map(|chain| (1 + index % 64 + chain + steps) * least);
        match subnormal_lanes >> (index % 2) & 1 {
            0 => ends.map(|end| normal + end).fold(index + 1, u32::wrapping_add),
            _ if flushes => index + 1,
            _ => ends.fold(index + 1, u32::wrapping_add),
        }
    });
    (bed.work, bed.results, bed.flops) = (Work::Launches(launches), vec![results], f64::from(groups) * flops_per_group);
    bed.will_poison(&[], target).await
}
