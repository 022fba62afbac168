//! The norm of a block's output and its sum with the residual in one launch of `shaders/ops/norm.wgsl`, as Gemma has them.
//! A third step may multiply the sum by one stored number.

use super::Op;
use crate::{
    Result,
    device::Target,
    error::unsupported,
    kernel::{Kernel, Lowered, choice::first_supported, tiling::with},
    shader::wgsl,
    workload::{Function, Operand, Step, Tensors},
};

/// What the shader reads and what it writes, beside the norm's own operands.
fn more_operands(steps: &[&Step]) -> Option<[Vec<Operand>; 2]> {
    let [Step::Norm(norm), rest @ ..] = steps else { return None };
    let kinds = [(Function::Add, "residual", "sum"), (Function::ScaleByOther, "factor", "scaled")];
    let (mut last, mut inputs, mut outputs) = (norm.y, Vec::new(), Vec::new());
    for (step, (function, input, output)) in rest.iter().zip(kinds) {
        let Step::Pointwise(step) = step else { return None };
        let is_next = step.function == function && step.x == last && step.y.format == norm.x.format;
        inputs.push((input, step.other.filter(|it| is_next && it.tensor != last.tensor)?));
        outputs.push((output, step.y));
        last = step.y;
    }
    (norm.y.format == norm.x.format).then_some([inputs, outputs])
}

pub fn suits(steps: &[&Step], _: &Target) -> bool {
    more_operands(steps).is_some()
}

pub fn lower(steps: &[&Step], target: &Target, tensors: &mut Tensors) -> Result<Lowered> {
    let Some([inputs, outputs]) = more_operands(steps) else { return unsupported("cannot join these steps") };
    let mut call = wgsl::call(steps[0], target)?;
    call.inputs.extend(inputs);
    call.outputs.extend(outputs);
    let packed = target.packs(steps[0].precision().output).into();
    first_supported(Op.candidates(steps[0], target)?.into_iter().map(|params| {
        let launches = wgsl::lower_call("ops/norm.wgsl", &call, &with(&params, "packed", packed), target, tensors)?;
        Ok(Lowered::joint("norm", params, launches))
    }))
}
