//! Where a whole model's tensors lie: activations share memory by their lifetimes, and small weights share buffers.

use std::collections::HashMap;

use crate::{
    format::Format,
    workload::{ALIGN_BYTES, Graph, Role, Step, Tensor, TensorId, Tensors},
};

/// A weight below this size goes into a buffer with others, which is at most the second size.
const SMALL_BYTES: u64 = 1 << 20;
const PACKED_BYTES: u64 = 32 << 20;

/// A buffer holds a multiple of this many rows of a large matrix, so that the next starts where any binding may.
const ROW_GRANULE: u64 = ALIGN_BYTES;

/// From the step that first writes an activation to the last that needs it, in the order of their first steps.
pub type Lifetimes = Vec<(TensorId, [usize; 2])>;

/// The shared buffer of each activation.
pub type Homes = Vec<(TensorId, TensorId)>;

/// The two ways in which a model's activations lie in the same buffers.
#[derive(Clone, Default)]
pub struct Sharing {
    /// As an engine has them: a buffer is taken again as soon as its activation has been read for the last time.
    pub timed: Homes,
    /// As the check has them: nothing is overwritten before the end of its layer. If both give the same result, no
    /// activation was overwritten too early.
    pub checked: Homes,
}

/// Each of `steps` is those of the graph that one launch computes.
pub fn lifetimes<'a>(graph: &Graph, steps: impl Iterator<Item = &'a [Step]>) -> Lifetimes {
    let (activations, mut places, mut lifetimes) = (graph.activations(), HashMap::new(), Lifetimes::new());
    for (index, step) in steps.enumerate() {
        let used = step.iter().flat_map(|part| part.operands()).map(|(_, view)| view.tensor);
        for id in used.filter(|id| activations.contains(id)) {
            let place = *places.entry(id).or_insert_with(|| {
                lifetimes.push((id, [index; 2]));
                lifetimes.len() - 1
            });
            lifetimes[place].1[1] = index;
        }
    }
    lifetimes
}

impl Sharing {
    /// Adds the shared buffers to `tensors`, and gives each activation the home that it has when it is timed.
    /// `steps` are the names of the steps.
    pub fn new(tensors: &mut Tensors, steps: &[&str], lifetimes: &Lifetimes) -> Self {
        let layer = |index: usize| steps[index].split_once('.').map(|(layer, _)| layer);
        let end_of_layer = |last| (last..steps.len()).take_while(|&it| layer(it) == layer(last)).last().unwrap_or(last);
        let by_layer = lifetimes.iter().map(|&(id, [first, last])| (id, [first, end_of_layer(last)])).collect();
        let mut buffers = Vec::new();
        let checked = assign(tensors, &mut buffers, &by_layer);
        let timed = assign(tensors, &mut buffers, lifetimes);
        timed.iter().for_each(|&(id, home)| tensors[id].home = Some((home, 0)));
        Self { timed, checked }
    }
}

/// Gives each activation the smallest free one of `buffers` that holds it, or else a new one.
fn assign(tensors: &mut Tensors, buffers: &mut Vec<TensorId>, lifetimes: &Lifetimes) -> Homes {
    let mut busy_until = HashMap::new();
    let home = |&(id, [first, last]): &(TensorId, [usize; 2])| {
        let bytes = tensors[id].pitch();
        let is_free =
            |it: &&TensorId| busy_until.get(*it).is_none_or(|&step| step < first) && tensors[**it].bytes() >= bytes;
        let free = buffers.iter().filter(is_free).min_by_key(|it| tensors[**it].bytes()).copied();
        let home = free.unwrap_or_else(|| {
            buffers.push(shared(tensors, &tensors[id].name.clone(), bytes));
            buffers[buffers.len() - 1]
        });
        busy_until.insert(home, last);
        (id, home)
    };
    lifetimes.iter().map(home).collect()
}

fn shared(tensors: &mut Tensors, name: &str, bytes: u64) -> TensorId {
    tensors.add(Tensor::new(name, Format::F32, &[bytes / 4], Role::Shared)).tensor
}

/// Puts the small weights one after the other in a few buffers. No step writes them, so a launch may bind several.
pub fn pack_small_inputs(tensors: &mut Tensors, buffer_bytes: u64) {
    let is_small = |it: &Tensor| matches!(it.role, Role::Input(_)) && it.pitch() < SMALL_BYTES.min(buffer_bytes);
    let mut open = None;
    for id in tensors.ids() {
        if !is_small(&tensors[id]) {
            continue;
        }
        let bytes = tensors[id].pitch();
        let with_room = open.filter(|&buffer| tensors[buffer].bytes() + bytes <= PACKED_BYTES.min(buffer_bytes));
        let buffer = *open.insert(with_room.unwrap_or_else(|| shared(tensors, "small weights", 0)));
        let offset = tensors[buffer].bytes();
        tensors[id].home = Some((buffer, offset));
        tensors[buffer] = Tensor::new("small weights", Format::F32, &[(offset + bytes) / 4], Role::Shared);
    }
}

/// The smallest buffers over which a whole model's `tensor` can be spread. Only weights can be at all.
pub fn least_buffer_bytes(tensor: &Tensor) -> u64 {
    let rows = match (tensor.role, &tensor.shape[..]) {
        (Role::Input(_), [1, 1, _, _] | [1, _, _] | [_, _] | [_]) => ROW_GRANULE,
        // The fewest whole experts whose rows come to such a multiple.
        (Role::Input(_), &[1, _, rows, _]) => {
            rows.saturating_mul(ROW_GRANULE >> rows.trailing_zeros().min(ROW_GRANULE.ilog2()))
        }
        _ => u64::MAX,
    };
    tensor.pitch().min(tensor.format.bytes(tensor.ld).saturating_mul(rows))
}

/// Spreads each tensor of weights that is larger than `buffer_bytes`, such as a table of embeddings, over several
/// buffers. The planner then cuts each step where its operands go from one to the next.
pub fn spread_large_inputs(tensors: &mut Tensors, buffer_bytes: u64) {
    for id in tensors.ids() {
        let least = least_buffer_bytes(&tensors[id]);
        if (least..tensors[id].pitch()).contains(&buffer_bytes) {
            tensors[id].buffer_bytes = Some(buffer_bytes / least * least);
        }
    }
}
