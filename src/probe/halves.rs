//! Whether `unpack2x16float` keeps subnormal numbers. Where it does, quantised weights are quicker to decode.

use half::f16;

use crate::{
    Result, Stop,
    backend::{Checks, Connection, Job},
    device::Target,
    kernel::synthetic::Builder,
    workload::Tensors,
};

/// The smallest subnormal f16, and the largest negative one.
const HALVES: [u16; 2] = [0x0001, 0x83ff];

pub async fn unpacks_subnormals(connection: &Connection, target: &Target, stop: &Stop) -> Result<bool> {
    let mut job = Job::new(connection, Tensors::default(), Checks::None, stop.clone());
    let word = u32::from(HALVES[1]) << 16 | u32::from(HALVES[0]);
    let (launch, results) =
        Builder { target, tensors: &mut job.tensors, flops_per_ms: 0.0, key: 0 }.unpacked_halves(word)?;
    job.run_once(&[launch]).await?;
    let found: Vec<f32> = bytemuck::pod_collect_to_vec(&job.read_all(results).await?);
    Ok(found == HALVES.map(|bits| f16::from_bits(bits).to_f32()))
}
