//! `int8`: a tiled GEMM of quantised activations and quantised weights, on `dot4I8Packed`.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{best_splits, lower_on_codes};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    format::WholeCodes,
    kernel::{
        Kernel,
        tiling::{Cost, fastest_first, params, with},
    },
    shader::{Launch, Params},
    workload::{Step, Tensors},
};

/// How many terms one trip of its loop takes.
const REACH: u32 = 64;

/// `shaders/gemm/int8.wgsl` draws these.
#[derive(Clone, Copy, Serialize)]
struct Tiling {
    tile_m: u32,
    tile_n: u32,
    thread_m: u32,
    thread_n: u32,
    band: u32,
    unroll: u32,
    splits: u32,
}

const MEDIUM: Tiling = Tiling { tile_m: 64, tile_n: 64, thread_m: 8, thread_n: 4, band: 8, unroll: 1, splits: 1 };

const TILINGS: &[(Tiling, Cost)] = &[
    (Tiling { tile_m: 128, ..MEDIUM }, Cost::new(2, 1.0, 30.0, 28.0)),
    (MEDIUM, Cost::new(4, 1.0, 20.0, 12.0)),
    (Tiling { tile_m: 32, thread_m: 4, ..MEDIUM }, Cost::new(4, 1.0, 14.0, 7.0)),
    (Tiling { tile_m: 16, thread_m: 2, ..MEDIUM }, Cost::new(4, 1.0, 11.0, 5.0)),
];
const SOFTWARE: Tiling = Tiling { tile_m: 16, tile_n: 16, thread_m: 2, unroll: 0, ..MEDIUM };

/// The codes of the weights of `step`, if both its operands have whole ones.
fn codes(step: &Step) -> Result<WholeCodes> {
    match step {
        Step::Gemm(gemm) if gemm.has_whole_codes() => gemm.b.format.whole_codes(),
        _ => None,
    }
    .map_or_else(|| unsupported("needs --activations int8, and weights whose codes are whole numbers"), Ok)
}

pub struct Int8;

impl Kernel for Int8 {
    fn suits(&self, step: &Step) -> bool {
        codes(step).is_ok()
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        codes(step)?;
        if target.is_software() {
            return Ok(params([SOFTWARE]));
        }
        Ok(params(fastest_first(TILINGS.iter().map(|(tiling, cost)| {
            let (splits, time) = best_splits(step, target, [tiling.tile_m, tiling.tile_n, REACH], cost);
            (Tiling { splits, ..*tiling }, time)
        }))))
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        if key == "unroll" { 0..=1 } else { 1..=1024 }
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        step.depth() / 8
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let WholeCodes { scale_span, zero, .. } = codes(step)?;
        let facts = [("scale_span", scale_span), ("has_least", zero.is_none().into()), ("zero", zero.unwrap_or(0))];
        let all = facts.into_iter().fold(params.clone(), |all, (name, value)| with(&all, name, value));
        lower_on_codes("gemm/int8.wgsl", step, &all, target, tensors)
    }
}
