//! The loads for the arithmetic units, and the host's twins of their shaders.

use serde_json::json;

use super::bed::{Bed, OUTPUT, Work, program};
use crate::{
    Error, Result,
    device::Target,
    workload::{Dtype, Precision},
};

/// A launch is sized to about this long, in which starting it and its last workgroups are lost.
const LAUNCH_MS: f64 = 6.0;

/// About 4 ms on an H100. It bounds the results that the host must read.
const MAX_GROUPS: f64 = 16_384.0;

pub(super) const THREADS: u32 = 256;

/// The sizes that `shaders/probe/fma.wgsl` is written for.
pub(super) const CHAINS: usize = 16;
pub(super) const STEPS_PER_TRIP: u32 = 16;
const DISTINCT_STARTS: u32 = 512;

/// Chains climb by 2048 from about −1024, and f16 holds every whole number up to 2048.
const TRIPS: u32 = 128;

/// Odd, so that no bit of an integer chain is ever lost.
const INTEGER_FACTOR: i32 = 0x2c9277b5;

/// A guess at how much faster matrix units are than FMA units. It only sizes the grid.
const MATRIX_SPEED: f64 = 10.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Lanes {
    F32,
    /// Two to an instruction.
    F16,
    I32,
}

pub(super) fn groups(flops_per_ms: f64, flops_per_group: f64) -> u32 {
    (flops_per_ms * LAUNCH_MS / flops_per_group).clamp(4.0, MAX_GROUPS) as u32
}

/// The result of each invocation of `shaders/probe/fma.wgsl`.
pub fn chain_results(lanes: Lanes, trips: u32) -> Box<dyn Fn(u32) -> u32> {
    let steps = (trips * STEPS_PER_TRIP) as i32;
    let result = |start: u32| {
        let mut x: [i32; CHAINS] = std::array::from_fn(|chain| start as i32 - 1024 + chain as i32);
        match lanes {
            Lanes::F32 => x = x.map(|x| x + steps),
            Lanes::F16 => x = x.map(|x| 2 * (x + steps) + CHAINS as i32),
            Lanes::I32 => {
                for chain in (0..steps).flat_map(|_| 0..CHAINS) {
                    x[chain] = x[chain].wrapping_mul(INTEGER_FACTOR).wrapping_add(x[(chain + CHAINS / 2) % CHAINS]);
                }
            }
        }
        x.into_iter().fold(0, i32::wrapping_add) as u32
    };
    let results: Vec<_> = (0..DISTINCT_STARTS).map(result).collect();
    Box::new(move |index| results[(index % DISTINCT_STARTS) as usize])
}

pub async fn fma(bed: &mut Bed<'_>, lanes: Lanes, target: &Target, flops_per_ms: f64) -> Result<()> {
    let (name, width, factor) = match lanes {
        Lanes::F32 => ("f32", 1, 1),
        Lanes::F16 if target.shader_f16 => ("vec2<f16>", 2, 1),
        Lanes::F16 => return Err(Error::Unsupported("needs the shader-f16 feature".to_owned())),
        Lanes::I32 => ("i32", 1, INTEGER_FACTOR),
    };
    let flops_per_group = f64::from(2 * width * THREADS * CHAINS as u32 * STEPS_PER_TRIP * TRIPS);
    let groups = groups(flops_per_ms * f64::from(width), flops_per_group);
    let results = bed.words("results", u64::from(groups * THREADS));
    let program = program("fma", &json!({"type": name, "threads": THREADS}))?;
    let launch = bed.launch((&program, "main"), &[(OUTPUT, results)], &[TRIPS, factor as u32, 1], [groups, 1, 1]);
    bed.work = Work::Launches(bed.timed(&[launch]).await?);
    (bed.results, bed.expected) = (vec![results], chain_results(lanes, TRIPS));
    bed.flops = f64::from(groups) * flops_per_group;
    bed.will_poison(&[], target).await
}

pub async fn matrix(bed: &mut Bed<'_>, types: Precision, key: u32, target: &Target, flops_per_ms: f64) -> Result<()> {
    let Precision { input, acc, .. } = types;
    let side = target.matrix_side(input, acc).map_err(Error::Unsupported)?;
    let (min, max) = target
        .subgroup
        .filter(|_| target.shader_f16)
        .ok_or_else(|| Error::Unsupported("needs subgroups and the shader-f16 feature".to_owned()))?;
    let threads = max.max(4 * min);
    let parts = threads / min;
    // Emulated matrices compile and run slowly. Sums are even, and f16 holds those up to 4096.
    let (unroll, trips, speed) = match acc {
        _ if target.is_software() => (1, 64, 0.1),
        Dtype::F16 => (8, 32, MATRIX_SPEED),
        _ => (8, 128, MATRIX_SPEED),
    };
    let flops_per_group = f64::from(2 * side.pow(3)) * f64::from(4 * parts * unroll * trips);
    let groups = groups(flops_per_ms * speed, flops_per_group);
    let results = bed.words("results", u64::from(groups * threads));
    let context = json!({
        "side": side, "parts": parts, "threads": threads, "unroll": unroll,
        "input": input.to_string(), "acc": acc.to_string(),
    });
    let program = program("matrix", &context)?;
    let launch = bed.launch((&program, "main"), &[(OUTPUT, results)], &[trips, key], [groups, 1, 1]);
    bed.work = Work::Launches(bed.timed(&[launch]).await?);

    let input = |matrix: u32, row: u32, col: u32| {
        let place = key.wrapping_add((matrix * side + row) * side + col);
        1 - 2 * (place.wrapping_mul(place).wrapping_mul(0x9e37_79b1) >> 31) as i32
    };
    let sum = |element: u32| {
        let (product, row, col) = (element / (side * side) % 4, element / side % side, element % side);
        let once: i32 = (0..side).map(|k| input(product / 2, row, k) * input(2 + product % 2, k, col)).sum();
        once * (unroll * trips) as i32
    };
    // A result is its workgroup's number times `weight`, plus what its invocation gathered.
    let gathered = |thread: u32| {
        (thread..parts * side * side).step_by(threads as usize).fold((1u32, 0u32), |(weight, total), quad| {
            let four: i32 = (0..4).map(|i| (2 * i as i32 + 1) * sum(4 * quad + i)).sum();
            (weight.wrapping_mul(31), total.wrapping_mul(31).wrapping_add(four as u32))
        })
    };
    let gathered: Vec<_> = (0..threads).map(gathered).collect();
    bed.expected = Box::new(move |index| {
        let (weight, total) = gathered[(index % threads) as usize];
        (index / threads).wrapping_mul(weight).wrapping_add(total)
    });
    (bed.results, bed.flops) = (vec![results], f64::from(groups) * flops_per_group);
    bed.will_poison(&[], target).await
}
