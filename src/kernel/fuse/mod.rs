//! The fusion pass: turns a model's plain steps into fewer, as far as the kernels that will run them accept that.
//!
//! A fusion is one rule, which looks at a few steps in a row. Those of `rules` make them one step. Those of `joint`
//! leave the steps as they are, and compute them in one launch.

mod joint;
mod rules;
mod weights;

use std::collections::HashMap;

pub use self::joint::{JOINTS, Joint};
use self::rules::RULES;
use crate::workload::{Graph, Step, TensorId, Tensors, View};

/// What a rule makes of the first `count` steps that it was shown.
struct Fused {
    count: usize,
    name: String,
    step: Step,
}

/// What a rule may ask of the graph, and change in it.
struct Fusion<'a> {
    tensors: &'a mut Tensors,
    /// How often each tensor is read, by a step or by a dump.
    readers: HashMap<TensorId, usize>,
    /// Where the tensors now lie that have become part of another.
    moves: HashMap<TensorId, weights::Move>,
}

impl Fusion<'_> {
    /// Whether `next` is all that reads what `step` writes, which then need not be written.
    fn only_feeds(&self, step: &Step, next: View) -> bool {
        step.output().1 == next && self.readers.get(&next.tensor) == Some(&1)
    }
}

/// `graph` with every rule applied wherever `accepts` holds for all of the steps that it looks at.
pub fn fuse(graph: &Graph, accepts: &dyn Fn(&Step) -> bool) -> Graph {
    let mut graph = graph.clone();
    for rule in RULES {
        let mut readers = HashMap::new();
        let read = graph.steps.iter().flat_map(|(_, step)| step.inputs()).map(|(_, view)| view);
        for view in read.chain(graph.named.iter().map(|named| named.view)) {
            *readers.entry(view.tensor).or_default() += 1;
        }
        let mut fusion = Fusion { tensors: &mut graph.tensors, readers, moves: HashMap::new() };
        let plain = std::mem::take(&mut graph.steps);
        for run in plain.chunk_by(|a, b| accepts(&a.1) && accepts(&b.1)) {
            let mut rest = run;
            while let Some((name, step)) = rest.first() {
                let unchanged = || Fused { count: 1, name: name.clone(), step: step.clone() };
                let Fused { count, name, step } = rule(&mut fusion, rest).unwrap_or_else(unchanged);
                graph.steps.push((name, step));
                rest = &rest[count..];
            }
        }
        let moves = fusion.moves;
        graph.move_views(|view| moves.get(&view.tensor).map_or(view, |it| it.apply(view)));
    }
    graph.drop_unused();
    graph
}
