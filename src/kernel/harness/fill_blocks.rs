//! Filling a quantised tensor with its blocks.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
};

use serde_json::json;

use super::THREADS;
use crate::{
    Result,
    shader::{Args, Binding, Dispatch, Launch, Program, wgsl},
    workload::{BlockFill, Tensor, TensorId},
};

/// The shader has room for this many.
const MAX_FACTORS: usize = 4;

/// Fills the first `copies` copies of a tensor, at most `chunk` bytes in each launch.
pub(super) fn fill_blocks(
    tensor: &Tensor,
    id: TensorId,
    copies: u64,
    fill: &BlockFill,
    chunk: u64,
) -> Result<Vec<Launch>> {
    static PROGRAM: LazyLock<Result<Arc<Program>>> =
        LazyLock::new(|| wgsl::standalone("check/fill_blocks.wgsl", &json!({})));
    let program = PROGRAM.clone()?;
    let (total, row_bytes) = (tensor.pitch() * copies, tensor.format.bytes(tensor.ld));
    let launch = |Range { start, end }: Range<u64>| {
        // Several copies are small enough to count in 32 bits; a single one may not be.
        let [first, period, first_row] = if copies > 1 {
            [start % tensor.pitch(), tensor.pitch(), 0]
        } else {
            [start % row_bytes, u32::MAX.into(), start / row_bytes]
        };
        let words = (end - start) / 4;
        let sizes = [tensor.format.block_bytes(), row_bytes, first, period, first_row, tensor.rows(), words];
        let factors = (0..MAX_FACTORS).map(|index| fill.factors.get(index).copied().unwrap_or_default());
        let factors = factors.flat_map(|factor| [factor.at, factor.pieces, factor.least, factor.span]);
        let args = factors
            .chain([fill.key, fill.constant.map_or(256, u32::from), fill.avoids_nan.into()])
            .chain(sizes.map(|size| size as u32));
        Launch::Dispatch(Dispatch {
            program: program.clone(),
            entry: "main".to_owned(),
            bindings: vec![Binding { group: 0, slot: 0, tensor: id, bytes: start..end, written: true }],
            args: vec![Args::uniform(1, args.collect())],
            grid: [words.div_ceil(THREADS.into()) as u32, 1, 1],
        })
    };
    Ok(tensor.pieces(0..total, chunk).map(launch).collect())
}
