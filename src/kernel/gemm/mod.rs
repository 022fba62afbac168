//! GEMM kernels.

mod coop;
mod coop_scalar;
mod gemv;
pub mod gemv_row;
mod grouped;
mod int8;
mod register;
mod simple;
mod softfloat;
mod split_f16;

pub use self::{
    coop::Coop,
    coop_scalar::CoopScalar,
    gemv::Gemv,
    gemv_row::GemvRow,
    grouped::Grouped,
    int8::Int8,
    register::Register,
    simple::{Naive, Tiled},
    softfloat::Softfloat,
    split_f16::SplitF16,
};
use super::{
    cost::{Footprint, Trip, Workgroup},
    tiling::splits_to_fill,
};
use crate::{
    Result,
    device::Target,
    shader::{Launch, Params, wgsl},
    workload::{Constant, Step, Tensors, View},
};

/// The M and N of a product.
fn sides(step: &Step) -> [u64; 2] {
    let c = step.output().1;
    [c.rows(), if let Step::Gemm(gemm) = step { gemm.cols() } else { c.cols() }]
}

fn is_quantised(step: &Step) -> bool {
    matches!(step, Step::Gemm(gemm) if gemm.b.format.is_quantised())
}

/// Lowers `step` with a shader that takes the weights' codes as bytes wherever the activations are bytes too.
fn lower_on_codes(
    path: &str,
    step: &Step,
    params: &Params,
    target: &Target,
    tensors: &mut Tensors,
) -> Result<Vec<Launch>> {
    let mut call = wgsl::call(step, target)?;
    if matches!(step, Step::Gemm(gemm) if gemm.has_whole_codes()) {
        call.constants.push(("WHOLE_CODES", Constant::Flag(true)));
    }
    wgsl::lower_call(path, &call, params, target, tensors)
}

/// No span of a split sum is shorter than this. Adding the spans up would outweigh it.
const LEAST_SPAN: u64 = 128;

/// A convolution works out one address for this many elements of its patches.
const GATHERED_AT_ONCE: u64 = 4;

/// A tile of up to this many rows is listed however few the product has.
const LOW_TILE: u32 = 32;

/// Where a matrix kernel's workgroup has a compute unit to itself, its deferred products hide all but this share of its
/// wait for the next tile. The figure is from an H200.
pub const WAITS_ALONE: f64 = 0.4;

/// One workgroup of a kernel that computes a product tile by tile.
pub struct Tile {
    /// Its rows and columns, and the terms of each sum that one trip adds.
    pub size: [u32; 3],
    pub workgroup: Workgroup,
    /// The sums that it ends with, which are more than its elements if several subgroups share each.
    pub results: u32,
    /// What only the kernel knows of a trip. [`Self::footprints`] adds what it fetches and converts.
    pub trip: Trip,
}

impl Tile {
    /// Whether at least half of a tile of `rows` would be padding on `step`, so that it is not worth listing.
    pub fn is_too_tall(rows: u32, step: &Step) -> bool {
        u64::from(rows) >= 2 * sides(step)[0] && rows > LOW_TILE
    }

    /// Its footprint on `step`, for each number of workgroups among which a tile's sums might be split.
    pub fn footprints(&self, step: &Step, target: &Target) -> Vec<(u32, Footprint)> {
        let (([m, n], [rows, cols, reach]), output) = ((sides(step), self.size.map(u64::from)), step.output().1);
        let tiles = output.shape[View::BATCH] * m.div_ceil(rows) * n.div_ceil(cols);
        // The first two inputs are A and B, or the images and the filters.
        let bytes = |input: usize, lines: u64| step.inputs()[input].1.format.bytes(256 * lines * reach) as f64 / 256.0;
        let gathered = if matches!(step, Step::Conv(_)) { (rows * reach / GATHERED_AT_ONCE) as f64 } else { 0.0 };
        let fetched_bytes = bytes(0, rows.min(m)) + bytes(1, cols.min(n));
        let trip = Trip { fetched_bytes, converted: self.trip.converted + gathered, ..self.trip };
        let footprint = |splits: u32| {
            let trips = step.depth().div_ceil(u64::from(splits) * reach);
            let partial_bytes = (4 * output.shape[View::BATCH] * m * n * u64::from(splits)) as f64;
            Footprint {
                workgroups: tiles * u64::from(splits),
                workgroup: self.workgroup,
                trips,
                most_trips: trips,
                trip,
                results: f64::from(self.results),
                least_bytes: step.bytes_moved(),
                other_launches: (splits > 1).into(),
                other_bytes: if splits > 1 { partial_bytes } else { 0.0 },
            }
        };
        let splits = splits_to_fill(tiles, step.depth(), LEAST_SPAN.max(reach), target);
        splits.into_iter().map(|splits| (splits, footprint(splits))).collect()
    }
}
