//! A row's real inputs and the device's outputs, as safetensors.

use safetensors::tensor::TensorView;

use crate::{
    Error, Result,
    backend::Job,
    units,
    workload::{Format, Graph, Tensor, TensorId},
};

/// A dump is built in host memory, which briefly holds it twice.
const MAX_BYTES: u64 = 8 << 30;

/// Inputs, weights, caches and results, but not what only passes from step to step.
fn kept(graph: &Graph) -> impl Iterator<Item = (TensorId, &Tensor)> {
    graph.tensors.iter().filter(|&(id, _)| !graph.is_intermediate(id))
}

pub fn check_size(graph: &Graph) -> Result<()> {
    let bytes = kept(graph).fold(0u64, |sum, (_, tensor)| sum.saturating_add(tensor.bytes()));
    let (size, limit) = (units::bytes(bytes), units::bytes(MAX_BYTES));
    if bytes > MAX_BYTES {
        return Err(Error::TooLarge(format!(
            "the dump would be {size}, past the limit of {limit}; choose a smaller size"
        )));
    }
    Ok(())
}

/// Each tensor as stored: its last dimension is its leading dimension, padding included.
pub async fn safetensors(job: &mut Job, graph: &Graph, id: &str) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    for (id, tensor) in kept(graph) {
        contents.push(job.read(id, 0..tensor.bytes()).await?);
    }
    let views = kept(graph).zip(&contents).map(|((_, tensor), bytes)| {
        let leading = tensor.shape[..tensor.shape.len() - 1].iter();
        let dtype = match tensor.format {
            Format::F32 => safetensors::Dtype::F32,
            Format::F16 => safetensors::Dtype::F16,
            Format::Bf16 => safetensors::Dtype::BF16,
            _ => safetensors::Dtype::U8,
        };
        let last = if tensor.format.is_quantised() { tensor.format.bytes(tensor.ld) } else { tensor.ld };
        Ok((&tensor.name, TensorView::new(dtype, leading.chain([&last]).map(|&n| n as usize).collect(), bytes)?))
    });
    let metadata = [("id".to_owned(), id.to_owned())].into_iter().collect();
    let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(metadata)));
    file.map_err(|error| Error::TooLarge(format!("the dump could not be built: {error}")))
}
