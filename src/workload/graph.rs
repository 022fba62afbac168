//! A workload as tensors, and the steps over them in order.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
    sync::Arc,
};

use super::{Given, Role, Step, TensorId, Tensors, View};

#[derive(Debug, Clone, Default)]
pub struct Graph {
    pub tensors: Tensors,
    /// In a model, a step's name starts with the number of its layer and a dot.
    pub steps: Vec<(String, Step)>,
    /// A model's weights and results under the names that a checkpoint has for them, wherever fusion has moved them.
    pub named: Vec<Named>,
    pub turns: Option<Turns>,
    /// The stored weights and the tokens that a whole model runs on, unless they are generated.
    pub given: Option<Arc<Given>>,
}

/// A tensor of a checkpoint. Those of one name follow one another in it.
#[derive(Debug, Clone)]
pub struct Named {
    pub name: String,
    pub view: View,
    /// As the checkpoint gives it, in elements. Parts add up along the first dimension, where one that only completes
    /// an earlier part's entry has 0.
    pub shape: Vec<u64>,
    pub form: Form,
}

/// How a checkpoint holds the elements of a view.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    AsTheyAre,
    /// Each less 1, as Gemma has the weights of a norm.
    LessOne,
    /// Each matrix column by column, as gpt-oss has its experts.
    Transposed,
}

/// How the host drives a whole model. It sends the first tokens. Then in each turn it submits the steps, and reads the
/// next tokens back.
#[derive(Debug, Clone)]
pub struct Turns {
    /// One for a prompt. When generating, each turn finds the tokens that the last one chose.
    pub count: u64,
    pub tokens: TensorId,
    /// Of a model that has no head, these are each sequence's first vector, and all vectors.
    pub next: TensorId,
    pub logits: TensorId,
    /// Where the host puts each turn's position.
    pub position: Option<TensorId>,
    /// That of the first turn.
    pub first_position: u64,
    /// What a run reads and later overwrites, so that the next run must be given it again.
    pub consumed: Vec<TensorId>,
    /// The most tokens of a prompt that go through the layers at once.
    pub prompt_chunk: Option<u64>,
}

impl Turns {
    /// The name of the steps that choose the next token from the logits.
    pub const CHOOSING: &str = "next_token";
}

impl Graph {
    /// How many times one run goes through the steps.
    pub fn passes(&self) -> u64 {
        self.turns.as_ref().map_or(1, |turns| turns.count)
    }

    pub fn position_in(&self, pass: u64) -> u64 {
        self.turns.as_ref().map_or(0, |turns| turns.first_position) + pass
    }

    pub fn weights_bytes(&self) -> u64 {
        let weights = self.tensors.iter().filter(|(_, it)| matches!(it.role, Role::Input(_)));
        weights.fold(0, |sum, (_, it)| sum.saturating_add(it.bytes()))
    }

    /// The tensors that only pass values from step to step.
    pub fn activations(&self) -> HashSet<TensorId> {
        let read = self.steps.iter().flat_map(|(_, step)| step.inputs()).map(|(_, view)| view.tensor);
        let mut activations: HashSet<_> = read.filter(|&id| self.tensors[id].role == Role::Output).collect();
        for named in &self.named {
            activations.remove(&named.view.tensor);
        }
        activations
    }

    /// Drops the tensors that no step uses, and numbers the others anew.
    pub fn drop_unused(&mut self) {
        let (used, mut kept, mut ids) = (self.lifetimes(), Tensors::default(), HashMap::new());
        for (id, tensor) in self.tensors.iter().filter(|(id, _)| used.contains_key(id)) {
            ids.insert(id, kept.add(tensor.clone()).tensor);
        }
        self.tensors = kept;
        self.named.retain(|named| ids.contains_key(&named.view.tensor));
        self.move_views(|view| View { tensor: ids[&view.tensor], ..view });
        if let Some(Turns { tokens, next, logits, position, consumed, .. }) = &mut self.turns {
            *position = position.filter(|id| ids.contains_key(id));
            [tokens, next, logits].into_iter().chain(position).chain(consumed).for_each(|id| *id = ids[id]);
        }
    }

    /// Replaces each view by what `moved` makes of it.
    pub fn move_views(&mut self, moved: impl Fn(View) -> View) {
        self.steps.iter_mut().for_each(|(_, step)| step.move_views(&moved));
        self.named.iter_mut().for_each(|named| named.view = moved(named.view));
    }

    /// For each tensor, the steps from the one that first touches it to the one that last does.
    fn lifetimes(&self) -> HashMap<TensorId, RangeInclusive<usize>> {
        let mut lifetimes = HashMap::new();
        for (index, (_, step)) in self.steps.iter().enumerate() {
            for (_, view) in step.operands() {
                lifetimes
                    .entry(view.tensor)
                    .and_modify(|life: &mut RangeInclusive<_>| *life = *life.start()..=index)
                    .or_insert(index..=index);
            }
        }
        lifetimes
    }

    /// The most memory in use at once, if each activation were freed after its last use.
    pub fn peak_bytes(&self) -> u64 {
        let (mut change, mut always) = (vec![0i128; self.steps.len() + 1], 0);
        for (id, life) in self.lifetimes() {
            let bytes = i128::from(self.tensors[id].bytes());
            if self.tensors[id].role == Role::Output {
                change[*life.start()] += bytes;
                change[life.end() + 1] -= bytes;
            } else {
                always += bytes;
            }
        }
        let (_, peak) =
            change.into_iter().fold((always, always), |(live, peak), change| (live + change, peak.max(live + change)));
        peak.try_into().unwrap_or(u64::MAX)
    }
}
