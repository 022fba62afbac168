//! `naive` and `tiled`: an invocation for each element of C.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::{
    Result,
    device::Target,
    kernel::{
        Kernel,
        tiling::{params, with},
    },
    shader::{Launch, Params, wgsl},
    workload::{Step, Tensors},
};

/// A workgroup is a square of this side.
#[derive(Serialize)]
struct Tiling {
    tile: u32,
}

const TILINGS: [Tiling; 2] = [Tiling { tile: 16 }, Tiling { tile: 8 }];

pub struct Naive;

impl Kernel for Naive {
    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(params(TILINGS).iter().map(|tiling| with(tiling, "coalesced", 1)).collect())
    }

    /// `coalesced` is a switch, and so may be 0.
    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        u32::from(key != "coalesced")..=1024
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/naive.wgsl", step, params, target, tensors)
    }
}

pub struct Tiled;

impl Kernel for Tiled {
    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(params(TILINGS))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("gemm/tiled.wgsl", step, params, target, tensors)
    }
}
