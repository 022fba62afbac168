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
use super::tiling::{Cost, moving_time};
use crate::{
    Result,
    device::{Backend, Target},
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

/// How many workgroups should share the sum of each tile, and the time that the product then takes. A `tile` has rows,
/// columns, and the terms of one trip. Splitting lets a small output with a long K fill the device, at the price of a
/// pass that adds the spans up.
fn best_splits(step: &Step, target: &Target, tile: [u32; 3], cost: &Cost) -> (u32, f64) {
    // Short spans pay only where launches are known to be cheap.
    let min_span: u64 = if target.is_from("NVIDIA") { 128 } else { 1024 };
    const MAX_SPLITS: u64 = 256;
    /// The launch of that pass.
    const GATHER_TIME: f64 = 2.5;
    let ([m, n], [rows, cols, reach]) = (sides(step), tile.map(u64::from));
    let batch = step.output().1.shape[View::BATCH];
    let tiles = batch * m.div_ceil(rows) * n.div_ceil(cols);
    let time = |splits: u64| {
        let span = step.depth().div_ceil(splits).next_multiple_of(reach);
        let (computing, moving) = (cost.time(tiles * splits, span, target), moving_time(step.bytes_moved(), target));
        let gathering = GATHER_TIME + moving_time(6.0 * (splits * batch * m * n) as f64, target);
        // The two overlap, but not perfectly.
        computing.max(moving) + 0.15 * computing.min(moving) + if splits > 1 { gathering } else { 0.0 }
    };
    // The HIP twins cannot split.
    let most =
        if target.backend == Backend::Wgpu { (step.depth() / min_span.max(reach)).clamp(1, MAX_SPLITS) } else { 1 };
    let filling = (0..=4).map(|each| (each * u64::from(target.compute_units) / tiles).clamp(1, most));
    filling.map(|splits| (splits as u32, time(splits))).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1, 0.0))
}
