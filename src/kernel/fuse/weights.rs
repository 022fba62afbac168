//! Makes one tensor of those that a fused product reads or writes together. The parts keep their values and their names.

use super::Fusion;
use crate::workload::{Epilogue, GemmStep, Joined, Role, Tensor, TensorId, View};

/// How the rows of several matrices follow one another in one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Stacked,
    Alternating,
}

/// Where the lines of a tensor lie within the one that it has become part of.
#[derive(Clone, Copy)]
pub(super) struct Move {
    /// All of that one.
    into: View,
    offset: u64,
    /// The elements from one line to the next, before and after.
    pitches: [u64; 2],
}

impl Move {
    pub fn apply(self, view: View) -> View {
        let [before, after] = self.pitches;
        let moved = |distance: u64| distance / before * after + distance % before;
        View {
            tensor: self.into.tensor,
            offset: self.offset + moved(view.offset),
            strides: view.strides.map(moved),
            ..view
        }
    }
}

impl Fusion<'_> {
    /// The first of `products` with the weights of all, if they multiply the same input by matrices of one kind.
    pub(super) fn join(&mut self, products: &[&GemmStep], order: Order) -> Option<GemmStep> {
        let kind = |it: &GemmStep| (it.a, it.b.format, it.pick, it.epilogue.bias.is_some(), it.trans_b);
        let is_whole = |it: &GemmStep| it.b.distinct_elements() == self.tensors[it.b.tensor].rows() * it.b.cols();
        let first = products[0];
        if !first.trans_b || !products.iter().all(|it| kind(it) == kind(first) && is_whole(it)) {
            return None;
        }
        let mut joined = |view: fn(&GemmStep) -> Option<View>| {
            let parts: Option<Vec<_>> = products.iter().map(|it| Some(view(it)?.tensor)).collect();
            parts.map(|parts| self.join_inputs(&parts, order))
        };
        let for_each = |view: View| view.repeated(first.a.shape[View::BATCH]);
        Some(GemmStep {
            b: for_each(joined(|it| Some(it.b))?),
            b_scales: joined(|it| it.b_scales).map(for_each),
            epilogue: Epilogue { bias: joined(|it| it.epilogue.bias), ..first.epilogue },
            ..first.clone()
        })
    }

    /// One tensor with the rows of the matrices `parts`, or with the elements of the vectors.
    fn join_inputs(&mut self, parts: &[TensorId], order: Order) -> View {
        // An earlier chunk of the prompt has joined them already.
        if let Some(moved) = self.moves.get(&parts[0]) {
            return moved.into;
        }
        let first = self.tensors[parts[0]].clone();
        let (dim, is_vector) = (first.shape.len().saturating_sub(2), first.shape.len() == 1);
        let (line, lines) = (if is_vector { 1 } else { first.ld }, |id: &TensorId| self.tensors[*id].shape[dim]);
        let starts: Vec<u64> = (0..parts.len()).map(|part| parts[..part].iter().map(lines).sum()).collect();
        let mut shape = first.shape.clone();
        shape[dim] = parts.iter().map(lines).sum();
        let later = |part| {
            if order == Order::Alternating { 0 } else { starts.get(part).map_or(u32::MAX, |&it: &u64| it as u32) }
        };
        let names = parts.iter().map(|&id| self.tensors[id].name.clone()).collect();
        let joined = Some(Joined { names, by_cols: is_vector, starts: [1, 2].map(later) });
        let whole = Tensor::new(&format!("{} and others", first.name), first.format, &shape, first.role);
        let into = self.tensors.add(Tensor { joined, ..whole });
        for ((&id, start), part) in parts.iter().zip(starts).zip(0..) {
            let (start, apart) = if order == Order::Alternating { (part, parts.len() as u64) } else { (start, 1) };
            self.moves.insert(id, Move { into, offset: start * line, pitches: [line, apart * line] });
        }
        into
    }

    /// One activation whose rows hold the outputs of `products` side by side.
    pub(super) fn join_outputs(&mut self, products: &[&GemmStep]) -> View {
        let (first, width) = (self.tensors[products[0].c.tensor].clone(), products.iter().map(|it| it.c.cols()).sum());
        let whole =
            Tensor::new(&format!("{} and others", first.name), first.format, &[first.rows(), width], Role::Output);
        let into = self.tensors.add(whole);
        products.iter().fold(0, |offset, GemmStep { c, .. }| {
            self.moves.insert(c.tensor, Move { into, offset, pitches: [c.cols(), width] });
            offset + c.cols()
        });
        into
    }
}
