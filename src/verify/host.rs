//! The host's part of a check: f64 answers for some blocks of an output.

use std::{cell::RefCell, collections::HashMap, ops::Range};

use crate::{
    Result,
    backend::Job,
    plan::Loaded,
    workload::{BlockFill, Fill, HostInput, Inputs, Step, Tensor, View, mix, tensor_key},
};

/// A step of at most this many FLOPs, and elements in each operand, is computed whole: it takes the host a fraction of a second.
const WHOLE_FLOPS: f64 = (1u64 << 26) as f64;
const WHOLE_ELEMENTS: u64 = 1 << 18;

/// The same for inputs other than the timed ones, of which a row has several sets.
const BRIEF_FLOPS: f64 = (1u64 << 20) as f64;

/// The rows and columns of a block, where the operation can be cut there. Short sums get more
/// columns: they cost less, and their sizes vary more.
const BLOCK: [u64; 4] = [1, 1, 2, 4];
const SHORT_BLOCK: [u64; 4] = [1, 1, 2, 16];
const SHORT_DEPTH: u64 = 512;

/// Blocks at seeded places, beside the four corners.
const RANDOM_BLOCKS: u32 = 4;

/// An input of up to this many elements is hashed once and kept; a larger one at each use.
const KEPT_ELEMENTS: u64 = 1 << 24;

/// No more than this of stored weights is read back from the device. A block uses little of a table, or of all the experts.
const MAX_READ_BYTES: u64 = 1 << 16;

/// A block of an output, and the step that computes it alone.
pub type Block = ([Range<u64>; 4], Step);

/// The part of `step` in `block`. Dimensions along which it cannot be cut stay whole.
pub fn narrowed(step: &Step, block: &mut [Range<u64>; 4]) -> Step {
    block.iter_mut().enumerate().fold(step.clone(), |step, (dim, range)| {
        step.narrow(dim, range).unwrap_or_else(|| {
            *range = 0..step.output().1.shape[dim];
            step
        })
    })
}

/// The blocks of the output that the host computes.
pub fn blocks(step: &Step, inputs: Inputs, seed: u64) -> Vec<Block> {
    let shape = step.output().1.shape;
    let most_flops = match inputs {
        Inputs::Timed => WHOLE_FLOPS,
        Inputs::TimedAgain => 0.0,
        _ => BRIEF_FLOPS,
    };
    if step.flops() <= most_flops && step.operands().iter().all(|(_, view)| view.elements() <= WHOLE_ELEMENTS) {
        return vec![(shape.map(|extent| 0..extent), step.clone())];
    }
    let size = if step.depth() <= SHORT_DEPTH { SHORT_BLOCK } else { BLOCK };
    let last: [u64; 4] = std::array::from_fn(|dim| shape[dim].saturating_sub(size[dim]));
    let corners = [[0; 4], last, [0, 0, last[2], 0], [0, 0, 0, last[3]]];
    let key = tensor_key(seed, "blocks");
    let random = (0..RANDOM_BLOCKS)
        .map(|n| std::array::from_fn(|dim| u64::from(mix(key ^ (4 * n + dim as u32))) % (last[dim] + 1)));
    let mut blocks: Vec<Block> = Vec::new();
    let mut flops = 0.0;
    for start in corners.into_iter().chain(random) {
        let mut block = std::array::from_fn(|dim| start[dim]..shape[dim].min(start[dim] + size[dim]));
        let part = narrowed(step, &mut block);
        // Where the sums are very long, the first and the last corner must do.
        if blocks.iter().all(|(other, _)| *other != block) && (blocks.len() < 2 || flops < most_flops) {
            flops += part.flops();
            blocks.push((block, part));
        }
    }
    blocks
}

/// The elements of each of `views` as the device holds them.
pub async fn read(job: &mut Job, views: &[View]) -> Result<Vec<HostInput>> {
    let parts: Vec<_> = views.iter().map(|view| (view.tensor, view.byte_range())).collect();
    let decoder = |(&view, bytes): (&View, Vec<u8>)| -> HostInput {
        Box::new(move |at| view.format.decode(&bytes, view.index(at) - view.offset))
    };
    Ok(views.iter().zip(job.read_parts(&parts).await?).map(decoder).collect())
}

/// What the host needs for one block of an output.
pub struct Sample {
    pub inputs: Vec<HostInput>,
    /// The block as the kernel left it, and as the reference kernel did.
    pub got: HostInput,
    pub expected: HostInput,
}

/// A sample for each of `blocks` of the outputs `got` and `expected`. All that the host cannot know is read together.
pub async fn samples(loaded: &mut Loaded, blocks: &[Block], [got, expected]: [View; 2]) -> Result<Vec<Sample>> {
    let (mut known, mut wanted) = (Vec::new(), Vec::new());
    for (block, step) in blocks {
        for (_, view) in step.inputs() {
            loaded.job.stop.check()?;
            let input = match loaded.generated.get(&view.tensor) {
                Some(&(fill, seed)) => Some(recompute(&loaded.job, view, fill, seed, step.flops() as u64)),
                None => stored(loaded, view),
            };
            wanted.extend(input.is_none().then_some(view));
            known.push(input);
        }
        wanted.extend([got, expected].map(|view| block_of(view, block)));
        known.extend([None, None]);
    }
    let mut read = read(&mut loaded.job, &wanted).await?.into_iter();
    let mut all = known.into_iter().filter_map(|input| input.or_else(|| read.next()));
    let sample = |(_, step): &Block| {
        let inputs = all.by_ref().take(step.inputs().len()).collect();
        Some(Sample { inputs, got: all.next()?, expected: all.next()? })
    };
    Ok(blocks.iter().map(sample).map(|it| it.expect("each view was known or read")).collect())
}

fn block_of(view: View, block: &[Range<u64>; 4]) -> View {
    block.iter().enumerate().fold(view, |view, (dim, range)| view.narrow(dim, range))
}

/// The elements of `view` as the checkpoint holds them, if it is a large part of a stored tensor. Only the lines that are
/// used are read. One that cannot be read is no number, and so fails the check.
fn stored(loaded: &Loaded, view: View) -> Option<HostInput> {
    let (given, tensor) = (loaded.held.as_ref()?.given.clone(), loaded.job.tensors[view.tensor].clone());
    let is_large = view.byte_range().end - view.byte_range().start > MAX_READ_BYTES;
    let width = given.sources.width(&tensor).filter(|_| is_large && given.sources.has_lines_apart(&tensor))?;
    let lines = RefCell::new(HashMap::new());
    Some(Box::new(move |at| {
        let (line, mut lines) = (view.index(at) / width, lines.borrow_mut());
        let bytes = lines.entry(line).or_insert_with(|| given.sources.read(&tensor, line..line + 1));
        bytes.as_ref().map_or(f32::NAN, |bytes| view.format.decode(bytes, view.index(at) % width))
    }))
}

/// The elements of `view` as `fill` gives them, without asking the device. They will be read at most `uses` times in all.
pub fn recompute(job: &Job, view: View, fill: Fill, seed: u64, uses: u64) -> HostInput {
    generated(&job.tensors[view.tensor], view, fill, seed, uses)
}

/// Likewise for a view of `tensor`, with no job.
pub fn generated(tensor: &Tensor, view: View, fill: Fill, seed: u64, uses: u64) -> HostInput {
    let (key, ld) = (tensor_key(seed, &tensor.name), tensor.ld);
    let blocks = view.format.is_quantised().then(|| BlockFill::new(view.format, fill, key));
    let is_kept = view.elements() <= uses.min(if blocks.is_some() { WHOLE_ELEMENTS } else { KEPT_ELEMENTS });
    let place = move |at| {
        let index = view.index(at);
        (index / ld, index % ld)
    };
    if let Some(blocks) = blocks.as_ref().filter(|_| is_kept) {
        return kept(view, blocks.values(view.positions().map(place)));
    }
    let parts = tensor.parts();
    let keys = parts.keys(seed);
    let hashed = move |at| {
        let (row, col) = place(at);
        if let Some(blocks) = &blocks {
            return blocks.value(row, col);
        }
        let (part, row, col) = parts.origin(row, col);
        fill.value(keys[part], row, col, view.dtype())
    };
    if is_kept { kept(view, view.positions().map(hashed).collect()) } else { Box::new(hashed) }
}

/// The elements of `view`, which are `all` in row-major order.
fn kept(view: View, all: Vec<f32>) -> HostInput {
    let [_, heads, rows, cols] = view.shape;
    Box::new(move |[batch, head, row, col]| all[(((batch * heads + head) * rows + row) * cols + col) as usize])
}
