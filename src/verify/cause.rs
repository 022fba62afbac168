//! Tests a guess at why a kernel is wrong, so that no hint is false.
//!
//! A file that never names `TRANS_B` may have that layout built in, and be wrong for another reason. So the host
//! computes what a kernel that ignored the constant would write, and the hint is given only if that is what was written.

use super::{
    fault::{Element, Mismatch},
    host,
};
use crate::workload::{HostInput, Role, Step, Tensors, View};

/// A guess explains an element if it leaves at most this share of its error.
const UNEXPLAINED: f64 = 0.05;

/// Whether the host knows the inputs of `step`. It does not know what an earlier step of a model has computed.
pub fn can_guess(step: &Step, tensors: &Tensors) -> bool {
    step.inputs().iter().all(|(_, view)| matches!(tensors[view.tensor].role, Role::Input(_)))
}

/// The fewest of the constants `suspects` whose neglect gives the wrong elements that were `found`, on the inputs of
/// `seed`. There are none if no such guess does, or if the host cannot know the inputs.
pub fn ignored<'a>(
    suspects: &'a [String],
    step: &Step,
    found: &Mismatch,
    tensors: &Tensors,
    seed: u64,
) -> Vec<&'a str> {
    let all: Vec<_> = suspects.iter().map(String::as_str).collect();
    let pairs = (0..all.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let mut guesses = (all.iter().map(|&one| vec![one]))
        .chain(pairs.map(|pair| pair.map(|at| all[at]).to_vec()))
        .chain((all.len() > 2).then(|| all.clone()));
    let explains =
        |names: &[&str], &Element { at, expected, got }: &Element| match written(step, names, at, tensors, seed) {
            Some(guessed) if got.is_finite() => (got - guessed).abs() <= UNEXPLAINED * (got - expected).abs(),
            Some(guessed) => !guessed.is_finite(),
            None => false,
        };
    guesses
        .find(|names| !found.first.is_empty() && found.first.iter().all(|element| explains(names, element)))
        .unwrap_or_default()
}

/// What a kernel that ignores `names` leaves at the place `at` of the output. That is NaN where it writes nothing.
fn written(step: &Step, names: &[&str], mut at: [u64; 4], tensors: &Tensors, seed: u64) -> Option<f64> {
    let (name, output) = step.output();
    if laid_out(name, output, names) != output {
        let place = output.index(at) - output.offset;
        let apart = |dim: usize| output.shape[dim + 1..].iter().product::<u64>();
        at = std::array::from_fn(|dim| place / apart(dim) % output.shape[dim]);
        if place >= output.elements() {
            return Some(f64::NAN);
        }
    }
    if names.contains(&"BATCH") && at[View::BATCH] > 0 {
        return Some(f64::NAN);
    }
    let mut block = at.map(|index| index..index + 1);
    let part = host::narrowed(&misread(step, names)?, &mut block);
    let inputs: Option<Vec<_>> = part.inputs().into_iter().map(|(_, view)| input(tensors, view, seed)).collect();
    let values = part.exact(&inputs?).values;
    values.get((at[View::COL] - block[View::COL].start) as usize).copied()
}

/// The step as a kernel that ignores `names` takes it.
fn misread(step: &Step, names: &[&str]) -> Option<Step> {
    let ignores = |name: &str| names.contains(&name);
    match step.clone() {
        Step::Gemm(mut gemm) => {
            let operands =
                [("a", "TRANS_A", &mut gemm.a, &mut gemm.trans_a), ("b", "TRANS_B", &mut gemm.b, &mut gemm.trans_b)];
            for (name, flag, view, transposed) in operands {
                *view = laid_out(name, *view, names);
                if ignores(flag) {
                    view.shape.swap(View::ROW, View::COL);
                    (view.strides[View::ROW], *transposed) = (view.cols(), false);
                }
            }
            // Quantised weights have one layout, which their format gives.
            if gemm.b.format.is_quantised() && !gemm.trans_b {
                return None;
            }
            gemm.c_in = gemm.c_in.map(|view| laid_out("c_in", view, names));
            gemm.alpha = if ignores("ALPHA") { 1.0 } else { gemm.alpha };
            Some(Step::Gemm(gemm))
        }
        Step::Attention(mut it) => {
            [it.q, it.k, it.v] =
                [("q", it.q), ("k", it.k), ("v", it.v)].map(|(name, view)| laid_out(name, view, names));
            if ignores("GROUP") {
                (it.group, it.k.shape[View::HEAD], it.v.shape[View::HEAD]) =
                    (1, it.q.shape[View::HEAD], it.q.shape[View::HEAD]);
            }
            it.diagonal = it.diagonal.filter(|_| !ignores("CAUSAL")).map(|at| if ignores("DIAGONAL") { 0 } else { at });
            it.window = it.window.filter(|_| !ignores("WINDOW"));
            it.soft_cap = it.soft_cap.filter(|_| !ignores("SOFT_CAP"));
            Some(Step::Attention(it))
        }
        _ => None,
    }
}

/// The view of `operand`, with each part of its layout that is among `names` taken to be that of a dense tensor.
fn laid_out(operand: &str, mut view: View, names: &[&str]) -> View {
    let ignores = |part: &str| names.contains(&format!("{}_{part}", operand.to_uppercase()).as_str());
    for (dim, part) in [(View::BATCH, "BATCH_STRIDE"), (View::HEAD, "HEAD_STRIDE"), (View::ROW, "LD")] {
        if ignores(part) {
            view.strides[dim] = view.shape[dim + 1..].iter().product();
        }
    }
    View { offset: if ignores("OFFSET") { 0 } else { view.offset }, ..view }
}

/// The values that `view` reads, if they are generated and lie inside their tensor. Padding holds NaN.
fn input(tensors: &Tensors, view: View, seed: u64) -> Option<HostInput> {
    let tensor = &tensors[view.tensor];
    let Role::Input(fill) = tensor.role else { return None };
    let (values, ld, cols) = (host::generated(tensor, view, fill, seed, 0), tensor.ld, tensor.cols());
    let read = move |at| if view.index(at) % ld < cols { values(at) } else { f32::NAN };
    (view.byte_range().end <= tensor.bytes()).then(|| Box::new(read) as HostInput)
}
