//! Many runs of a plan in one submission, each on inputs of its own.

use std::ops::Range;

use super::Data;
use crate::{
    Result,
    backend::Copies,
    device::Timing,
    kernel::harness,
    plan::Loaded,
    shader::Launch,
    workload::{ALIGN_BYTES, Fill, Role, Tensor, TensorId},
};

/// Preparing more would take longer than the rest of the check.
const MAX_LAUNCHES: u64 = 1024;

/// A run that is short enough to need a series cannot read much, so this is reached only by a kernel that skips work.
const MAX_BYTES: u64 = 512 << 20;

/// The rotating copies of the inputs, and the check, need the rest of a small device's memory.
const MAX_SHARE_OF_MEMORY: u64 = 16;

/// The last run reads the plan's own inputs, so that its answer can be checked. Each of the others reads one layer of
/// every stack.
pub(super) struct Series {
    stacks: Vec<Stack>,
    layers: u64,
    launches: Range<usize>,
}

/// Versions of one input, one below the other in a tall tensor. A value depends on its row, so one fill makes them all
/// differ.
struct Stack {
    input: TensorId,
    tall: TensorId,
    /// The input, with as many more rows as let a binding start at each layer.
    layer: Tensor,
    fill: Fill,
}

impl Series {
    /// As near to `runs` as there is room for. There is none of a single run, or of a plan that calls a library.
    pub async fn new(loaded: &mut Loaded, runs: u64) -> Result<Option<Self>> {
        let (plan, once) = (&loaded.plan, loaded.plan.launches());
        let inputs = plan.graph.tensors.iter().filter_map(|(id, tensor)| match tensor.role {
            // Zeros are the same in every row.
            Role::Input(Fill::Zero) => Some((id, layer_of(tensor), Fill::Uniform { range: 1.0 })),
            Role::Input(fill) => Some((id, layer_of(tensor), fill)),
            _ => None,
        });
        let inputs: Vec<_> = inputs.collect();
        let room = plan.target.memory_bytes.map_or(MAX_BYTES, |bytes| MAX_BYTES.min(bytes / MAX_SHARE_OF_MEMORY));
        let bytes = inputs.iter().map(|(_, layer, _)| layer.bytes()).fold(1, u64::saturating_add);
        let fitting = room.min(plan.target.limits.buffer_bytes) / bytes;
        let layers = runs.min(MAX_LAUNCHES / once.len().max(1) as u64).saturating_sub(1).min(fitting);
        if layers == 0 || once.iter().any(|launch| launch.code().is_none()) {
            return Ok(None);
        }

        let stack = |(input, layer, fill): (TensorId, Tensor, Fill)| {
            let tall = Tensor { shape: vec![layers * layer.rows(), layer.cols()], ..layer.clone() };
            Stack { input, tall: loaded.job.tensors.add(tall).tensor, layer, fill }
        };
        let stacks: Vec<_> = inputs.into_iter().map(stack).collect();
        let others = (0..layers).flat_map(|layer| once.iter().map(move |launch| (launch, layer)));
        let all: Vec<_> = others.map(|(launch, layer)| on_layer(launch, &stacks, layer)).chain(once.clone()).collect();
        Ok(Some(Self { launches: loaded.job.prepare(&all).await?.launches, stacks, layers }))
    }

    pub fn runs(&self) -> u64 {
        self.layers + 1
    }

    /// On old data, every layer holds what the plan's own inputs do.
    pub async fn run(&self, loaded: &mut Loaded, data: Data) -> Result<Timing> {
        for Stack { tall, layer, fill, .. } in &self.stacks {
            let (mut tensors, target) = (loaded.job.tensors.clone(), &loaded.plan.target);
            let launches = match data {
                // Under the same seed the first layer would equal the plan's own input.
                Data::New => harness::fill(&tensors, *tall, 1, *fill, !loaded.seed, target)?,
                Data::Old => {
                    tensors[*tall] = Tensor { copies: self.layers, ..layer.clone() };
                    harness::fill(&tensors, *tall, self.layers, *fill, loaded.seed, target)?
                }
            };
            loaded.job.run_once(&launches).await?;
        }
        if data == Data::Old {
            // A HIP kernel could remember by address, and has not yet seen these values at these.
            loaded.job.run(self.launches.clone(), 1, Copies::First).await?;
        }
        loaded.job.run(self.launches.clone(), 1, Copies::First).await
    }
}

fn layer_of(input: &Tensor) -> Tensor {
    let row_bytes = input.format.bytes(input.ld);
    let granule = ALIGN_BYTES >> row_bytes.trailing_zeros().min(ALIGN_BYTES.trailing_zeros());
    Tensor { shape: vec![input.rows().next_multiple_of(granule), input.cols()], role: Role::Scratch, ..input.clone() }
}

/// `launch`, reading that `layer` of each stack in place of the stack's input.
fn on_layer(launch: &Launch, stacks: &[Stack], layer: u64) -> Launch {
    let place = |id: TensorId| {
        stacks.iter().find(|it| it.input == id).map_or((id, 0), |it| (it.tall, layer * it.layer.bytes()))
    };
    let mut launch = launch.clone();
    match &mut launch {
        Launch::Dispatch(dispatch) => {
            for binding in &mut dispatch.bindings {
                let (tensor, start) = place(binding.tensor);
                (binding.tensor, binding.bytes) = (tensor, start + binding.bytes.start..start + binding.bytes.end);
            }
        }
        Launch::Hip(kernel) => {
            for (id, offset) in kernel.pointers.iter_mut().flatten() {
                let (tensor, start) = place(*id);
                (*id, *offset) = (tensor, start + *offset);
            }
        }
        _ => {}
    }
    launch
}
