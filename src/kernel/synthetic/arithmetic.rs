//! The loads for the arithmetic units, and the host's twins of their shaders.

use std::sync::Arc;

use serde_json::json;

use super::{Builder, Load, OUTPUT, Word, Words};
use crate::{
    Error, Result,
    device::Backend,
    format::{Dtype, Precision},
    workload::Chains,
};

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
    /// Four signed bytes to an instruction.
    I8,
}

/// The least load of the clock watch. It grows by adding workgroups.
pub const CLOCK_WATCH: Chains = Chains { groups: 4, threads: THREADS, trips: 64 };

pub fn chain_flops(Chains { groups, threads, trips }: Chains) -> f64 {
    2.0 * f64::from(groups) * f64::from(threads) * CHAINS as f64 * f64::from(STEPS_PER_TRIP * trips)
}

/// The result of each invocation of `shaders/probe/fma.wgsl`.
fn chain_results(lanes: Lanes, trips: u32) -> Word {
    let steps = (trips * STEPS_PER_TRIP) as i32;
    let result = |start: u32| {
        let mut x: [i32; CHAINS] = std::array::from_fn(|chain| start as i32 - 1024 + chain as i32);
        match lanes {
            Lanes::F32 => x = x.map(|x| x + steps),
            Lanes::F16 => x = x.map(|x| 2 * (x + steps) + CHAINS as i32),
            Lanes::I8 => {
                let bytes = |word: i32| word.to_le_bytes().map(|byte| i32::from(byte as i8));
                for chain in (0..steps).flat_map(|_| 0..CHAINS) {
                    let products = bytes(x[(chain + CHAINS / 2) % CHAINS]).into_iter().zip(bytes(INTEGER_FACTOR));
                    x[chain] = products.fold(x[chain], |sum, (left, right)| sum.wrapping_add(left * right));
                }
            }
            Lanes::I32 => {
                for chain in (0..steps).flat_map(|_| 0..CHAINS) {
                    x[chain] = x[chain].wrapping_mul(INTEGER_FACTOR).wrapping_add(x[(chain + CHAINS / 2) % CHAINS]);
                }
            }
        }
        x.into_iter().fold(0, i32::wrapping_add) as u32
    };
    let results: Vec<_> = (0..DISTINCT_STARTS).map(result).collect();
    Arc::new(move |index| results[(index % DISTINCT_STARTS) as usize])
}

impl Builder<'_> {
    pub(super) fn fma_peak(&mut self, lanes: Lanes) -> Result<Load> {
        let one = Chains { groups: 1, threads: THREADS, trips: TRIPS };
        self.chains(lanes, Chains { groups: self.groups(chain_flops(one), 1.0), ..one })
    }

    pub(super) fn chains(&mut self, lanes: Lanes, chains: Chains) -> Result<Load> {
        let (name, width, factor) = match lanes {
            Lanes::F32 => ("f32", 1.0, 1),
            Lanes::F16 if self.target.packs(Dtype::F16) => {
                return Err(Error::Unsupported("needs the shader-f16 feature".to_owned()));
            }
            Lanes::F16 => ("vec2<f16>", 2.0, 1),
            Lanes::I32 => ("i32", 1.0, INTEGER_FACTOR),
            Lanes::I8 if self.target.backend != Backend::Wgpu => {
                return Err(Error::Unsupported("is measured in WGSL alone".to_owned()));
            }
            Lanes::I8 => ("i32", 4.0, INTEGER_FACTOR),
        };
        let Chains { groups, threads, trips } = chains;
        let (results, args) = (self.words("results", u64::from(groups * threads)), [trips, factor as u32, 1]);
        let launch = self.launch(
            "fma",
            json!({"type": name, "in_bytes": lanes == Lanes::I8}),
            &[(OUTPUT, results)],
            &args,
            [groups, threads],
        )?;
        Ok(Load::computing(launch, width * chain_flops(chains), results, Words::Fixed(chain_results(lanes, trips))))
    }

    pub(super) fn matrix(&mut self, Precision { input, acc, .. }: Precision) -> Result<Load> {
        let (target, key) = (self.target, self.key);
        let side = target.matrix_side(input, acc).map_err(Error::Unsupported)?;
        let (min, max) = target
            .subgroup
            .filter(|_| !target.packs(Dtype::F16))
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
        let groups = self.groups(flops_per_group, speed);
        let results = self.words("results", u64::from(groups * threads));
        let context = json!({"side": side, "parts": parts, "unroll": unroll, "input": input.to_string(), "acc": acc.to_string(), "wave": max});
        let launch = self.launch("matrix", context, &[(OUTPUT, results)], &[trips, key], [groups, threads])?;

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
        let word = Arc::new(move |index: u32| {
            let (weight, total) = gathered[(index % threads) as usize];
            (index / threads).wrapping_mul(weight).wrapping_add(total)
        });
        Ok(Load::computing(launch, f64::from(groups) * flops_per_group, results, Words::Fixed(word)))
    }
}
