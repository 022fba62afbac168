//! A row's real inputs and the device's outputs, as safetensors.

use safetensors::{Dtype, tensor::TensorView};

use super::Loaded;
use crate::{
    Error, Result,
    backend::Job,
    format::Format,
    units,
    workload::{Dumped, Graph, Role, Tensor, TensorId, View},
};

/// A dump is built in host memory, which briefly holds it twice.
const MAX_BYTES: u64 = 8 << 30;

/// A tensor of the file: its name, type, shape and bytes.
type Entry = (String, Dtype, Vec<u64>, Vec<u8>);

/// The tensors that a dump holds as they are stored: inputs, weights, caches and results, but not what only passes
/// from step to step. Of a whole model it holds only the weights, so that the file loads as a checkpoint.
fn kept(graph: &Graph) -> impl Iterator<Item = (TensorId, &Tensor)> {
    let in_parts: std::collections::HashSet<_> = graph.dumped.iter().map(|it| it.view.tensor).collect();
    let is_wanted = |id, tensor: &Tensor| match graph.turns {
        Some(_) => matches!(tensor.role, Role::Input(_)),
        None => !graph.is_intermediate(id),
    };
    graph.tensors.iter().filter(move |&(id, tensor)| is_wanted(id, tensor) && !in_parts.contains(&id))
}

pub fn check_size(graph: &Graph) -> Result<()> {
    let parts = graph.dumped.iter().map(|it| it.view.format.bytes(it.view.elements()));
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
    let (Loaded { job, plan, sent_tokens, .. }, mut entries) = (loaded, Vec::new());
    for (id, tensor) in kept(&plan.graph) {
        let shape = [&tensor.shape[..tensor.shape.len() - 1], &[tensor.ld]].concat();
        entries.push(entry(&tensor.name, tensor.format, shape, job.read(id, 0..tensor.bytes()).await?));
    }
    for part in &plan.graph.dumped {
        entries.push(gathered(job, part).await?);
    }
    entries.extend(plan.graph.turns.map(|turns| tokens(sent_tokens, plan.graph.tensors[turns.tokens].shape[0])));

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
async fn gathered(job: &mut Job, Dumped { name, view, shape, less_one }: &Dumped) -> Result<Entry> {
    let stored = job.read(view.tensor, view.byte_range()).await?;
    let row = |at| {
        &stored[view.format.bytes(view.index(at) - view.offset) as usize..][..view.format.bytes(view.cols()) as usize]
    };
    let bytes: Vec<u8> = view.narrow(View::COL, &(0..1)).positions().flat_map(row).copied().collect();
    if !less_one {
        return Ok(entry(name, view.format, shape.clone(), bytes));
    }
    let lessened = (0..view.elements()).flat_map(|index| (view.format.decode(&bytes, index) - 1.0).to_le_bytes());
    Ok(entry(name, Format::F32, shape.clone(), lessened.collect()))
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
