//! A row's real inputs and the device's outputs, as safetensors.

use safetensors::{Dtype, tensor::TensorView};

use super::Loaded;
use crate::{
    Error, Result,
    backend::Job,
    format::Format,
    units,
    workload::{Form, Graph, Named, Tensor, TensorId, View},
};

/// A dump is built in host memory, which briefly holds it twice.
const MAX_BYTES: u64 = 8 << 30;

/// A tensor of the file: its name, type, shape and bytes.
type Entry = (String, Dtype, Vec<u64>, Vec<u8>);

/// The tensors that a dump holds as they are stored, beside the named ones: inputs and results, but not what only passes
/// from step to step. Of a whole model it holds none, so that the file loads as a checkpoint.
fn kept(graph: &Graph) -> impl Iterator<Item = (TensorId, &Tensor)> {
    let in_parts: std::collections::HashSet<_> = graph.named.iter().map(|it| it.view.tensor).collect();
    let activations = graph.activations();
    graph
        .tensors
        .iter()
        .filter(move |(id, _)| graph.turns.is_none() && !activations.contains(id) && !in_parts.contains(id))
}

pub fn check_size(graph: &Graph) -> Result<()> {
    let parts = graph.named.iter().map(|it| it.view.format.bytes(it.view.elements()));
    let bytes = kept(graph).map(|(_, tensor)| tensor.bytes()).chain(parts).fold(0, u64::saturating_add);
    let (size, limit) = (units::bytes(bytes), units::bytes(MAX_BYTES));
    if bytes > MAX_BYTES {
        return Err(Error::TooLarge(format!(
            "the dump would be {size}, past the limit of {limit}; choose a smaller size"
        )));
    }
    Ok(())
}

/// A tensor's last dimension is its leading dimension, padding included. A quantised one's counts bytes.
pub async fn safetensors(loaded: &mut Loaded, id: &str) -> Result<Vec<u8>> {
    let (Loaded { job, plan, tokens: produced, .. }, mut entries) = (loaded, Vec::new());
    for (id, tensor) in kept(&plan.graph) {
        let shape = [&tensor.shape[..tensor.shape.len() - 1], &[tensor.ld]].concat();
        entries.push(entry(&tensor.name, tensor.format, shape, job.read_all(id).await?));
    }
    for part in &plan.graph.named {
        let (name, dtype, shape, bytes) = gathered(job, part).await?;
        match entries.iter_mut().find(|entry| entry.0 == name) {
            Some((_, _, earlier_shape, earlier)) => {
                earlier_shape[0] += shape[0];
                earlier.extend(bytes);
            }
            None => entries.push((name, dtype, shape, bytes)),
        }
    }
    entries.extend(
        plan.graph
            .turns
            .iter()
            .map(|turns| tokens(&produced[..turns.count as usize], plan.graph.tensors[turns.tokens].shape[0])),
    );

    let views = entries.iter().map(|(name, dtype, shape, bytes)| {
        Ok((name, TensorView::new(*dtype, shape.iter().map(|&n| n as usize).collect(), bytes)?))
    });
    // `transformers` asks for the format.
    let metadata =
        [("id", id), ("format", "pt")].into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(metadata)));
    file.map_err(|error| Error::TooLarge(format!("the dump could not be built: {error}")))
}

fn entry(name: &str, format: Format, mut shape: Vec<u64>, bytes: Vec<u8>) -> Entry {
    let dtype = match format {
        Format::F32 => Dtype::F32,
        Format::F16 => Dtype::F16,
        Format::Bf16 => Dtype::BF16,
        _ => {
            shape.iter_mut().rev().take(1).for_each(|cols| *cols = format.bytes(*cols));
            Dtype::U8
        }
    };
    (name.to_owned(), dtype, shape, bytes)
}

/// The rows of a part, one after the other.
async fn gathered(job: &mut Job, Named { name, view, shape, form }: &Named) -> Result<Entry> {
    let stored = job.read(view.tensor, view.byte_range()).await?;
    let row = |at| {
        &stored[view.format.bytes(view.index(at) - view.offset) as usize..][..view.format.bytes(view.cols()) as usize]
    };
    let bytes: Vec<u8> = view.narrow(View::COL, &(0..1)).positions().flat_map(row).copied().collect();
    Ok(match form {
        Form::AsTheyAre => entry(name, view.format, shape.clone(), bytes),
        Form::LessOne => {
            let lessened =
                (0..view.elements()).flat_map(|index| (view.format.decode(&bytes, index) - 1.0).to_le_bytes());
            entry(name, Format::F32, shape.clone(), lessened.collect())
        }
        Form::Transposed => {
            let [size, rows, cols] = [view.format.block_bytes(), view.rows(), view.cols()].map(|it| it as usize);
            let places = || (0..cols).flat_map(|col| (0..rows).map(move |row| (row * cols + col) * size));
            let turned = bytes.chunks(rows * cols * size).flat_map(|all| places().flat_map(|at| &all[at..at + size]));
            entry(name, view.format, shape.clone(), turned.copied().collect())
        }
    })
}

/// Each sequence's tokens over all turns.
fn tokens(turns: &[Vec<u8>], batch: u64) -> Entry {
    let each = turns.first().map_or(0, |sent| sent.len() as u64 / 4 / batch);
    let of_sequence = |sequence: u64| {
        turns.iter().flat_map(move |sent| (0..each).map(move |i| Format::F32.decode(sent, sequence * each + i) as i64))
    };
    let bytes = (0..batch).flat_map(of_sequence).flat_map(i64::to_le_bytes).collect();
    ("tokens".to_owned(), Dtype::I64, vec![batch, each * turns.len() as u64], bytes)
}
