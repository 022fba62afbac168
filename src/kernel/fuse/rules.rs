//! The rules that make one step of several.

use super::{Fused, Fusion, weights::Order};
use crate::workload::{
    BlendStep, Epilogue, Function, GemmStep, NormStep, PointwiseStep, RopeStep,
    Step::{self, Blend, Gemm, Norm, Pointwise, Rope},
    View,
};

type Steps<'a> = &'a [(String, Step)];
type Rule = fn(&mut Fusion, Steps) -> Option<Fused>;

/// Each goes over the whole graph in turn. A product takes its bias, its activation and its residual in that order.
pub(super) const RULES: [Rule; 8] =
    [scale, bias, gate, activation, residual, blended_residual, side_by_side, norm_of_heads];

/// The first of `steps`, and the pointwise step after it, if that alone reads its output.
fn with_pointwise<'a>(fusion: &Fusion, steps: Steps<'a>) -> Option<(&'a Step, &'a PointwiseStep)> {
    let [(_, first), (_, Pointwise(next)), ..] = steps else { return None };
    fusion.only_feeds(first, next.x).then_some((first, next))
}

/// One `step` for the first two, under the name of the first.
fn of_two(steps: Steps, step: Step) -> Option<Fused> {
    Some(Fused { count: 2, name: steps[0].0.clone(), step })
}

/// A step's name without its layer.
fn own_name(name: &str) -> &str {
    name.rsplit(['.', '_']).next().unwrap_or(name)
}

/// A product scales its sums itself.
fn scale(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let (Gemm(product), next) = with_pointwise(fusion, steps)? else { return None };
    let (Function::Scale(by), true) = (next.function, product.epilogue.is_empty() && product.c_in.is_none()) else {
        return None;
    };
    of_two(steps, Gemm(GemmStep { c: next.y, alpha: product.alpha * by, ..product.clone() }))
}

/// A product adds its bias itself.
fn bias(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let (Gemm(product), add) = with_pointwise(fusion, steps)? else { return None };
    let row =
        add.other.filter(|it| add.function == Function::Add && it.strides == [0; 3] && product.epilogue.is_empty())?;
    let bias = Some(View { shape: [1, 1, 1, row.cols()], strides: [row.cols(); 3], ..row });
    of_two(steps, Gemm(GemmStep { c: add.y, epilogue: Epilogue { bias, ..product.epilogue }, ..product.clone() }))
}

/// A gate and its values are one product, whose weights alternate between the two.
fn gate(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let [(name, first @ Gemm(gate)), (other, second @ Gemm(up)), (_, Pointwise(both)), ..] = steps else { return None };
    let (Function::Gate(activation), Some(values)) = (both.function, both.other) else { return None };
    if !(fusion.only_feeds(first, both.x) && fusion.only_feeds(second, values)) {
        return None;
    }
    let joined = fusion.join(&[gate, up], Order::Alternating)?;
    let epilogue = Epilogue { activation: Some(activation), gated: true, ..joined.epilogue };
    let step = Gemm(GemmStep { c: both.y, epilogue, ..joined });
    Some(Fused { count: 3, name: format!("{name}_{}", own_name(other)), step })
}

/// A product applies its activation itself.
fn activation(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let (Gemm(product), next) = with_pointwise(fusion, steps)? else { return None };
    let (Function::Activate(activation), None) = (next.function, product.epilogue.activation) else { return None };
    let epilogue = Epilogue { activation: Some(activation), ..product.epilogue };
    of_two(steps, Gemm(GemmStep { c: next.y, epilogue, ..product.clone() }))
}

/// A product adds the residual itself.
fn residual(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let (Gemm(product), add) = with_pointwise(fusion, steps)? else { return None };
    let c_in =
        add.other.filter(|_| add.function == Function::Add && product.c_in.is_none() && !product.epilogue.gated)?;
    of_two(steps, Gemm(GemmStep { c: add.y, c_in: Some(c_in), beta: 1.0, ..product.clone() }))
}

/// So does the blend of a token's experts.
fn blended_residual(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let (Blend(blend), add) = with_pointwise(fusion, steps)? else { return None };
    let residual = add.other.filter(|_| add.function == Function::Add && blend.residual.is_none())?;
    of_two(steps, Blend(BlendStep { y: add.y, residual: Some(residual), ..blend.clone() }))
}

/// Up to three products of one input, such as Q, K and V, are one whose outputs lie side by side.
fn side_by_side(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let bare = steps.iter().take(3).map_while(|(_, step)| match step {
        Gemm(it) if it.epilogue.activation.is_none() && it.c_in.is_none() && it.pick.is_none() => Some(it),
        _ => None,
    });
    let bare: Vec<_> = bare.collect();
    let (count, joined) =
        (2..=bare.len()).rev().find_map(|count| Some((count, fusion.join(&bare[..count], Order::Stacked)?)))?;
    let c = fusion.join_outputs(&bare[..count]);
    let name = steps[1..count].iter().fold(steps[0].0.clone(), |name, (next, _)| name + own_name(next));
    Some(Fused { count, name, step: Gemm(GemmStep { c, ..joined }) })
}

/// RoPE takes in the RMSNorm of each head.
fn norm_of_heads(fusion: &mut Fusion, steps: Steps) -> Option<Fused> {
    let [(_, first @ Norm(NormStep { x, weight, bias: None, eps, .. })), (name, Rope(rope)), ..] = steps else {
        return None;
    };
    let step = Rope(RopeStep { x: *x, weight: Some(*weight), eps: *eps, ..rope.clone() });
    (fusion.only_feeds(first, rope.x) && rope.weight.is_none()).then(|| Fused { count: 2, name: name.clone(), step })
}
