//! Lowers the steps that a model's layers have in common only once.

use std::collections::HashMap;

use crate::{
    Result,
    kernel::Lowered,
    shader::Launch,
    workload::{Step, TensorId, View},
};

/// The launches of each step so far, with its tensors, under all else that there is to say of it.
#[derive(Default)]
pub struct Lowerings(HashMap<String, (Vec<TensorId>, Result<Lowered>)>);

/// The tensors of `steps`, and all else that there is to say of them.
pub fn signature(steps: &[&Step]) -> (Vec<TensorId>, String) {
    let tensors: Vec<_> = steps.iter().flat_map(|step| step.operands()).map(|(_, view)| view.tensor).collect();
    let anonymous = |view: View| View { tensor: TensorId(place(&tensors, view.tensor).unwrap_or(0)), ..view };
    let describe = |step: &&Step| {
        let operands: Vec<_> = step.operands().into_iter().map(|(name, view)| (name, anonymous(view))).collect();
        format!("{:?}", (step.name(), step.precision(), step.constants(), step.args(), operands))
    };
    let rest = steps.iter().map(describe).collect();
    (tensors, rest)
}

fn place(tensors: &[TensorId], id: TensorId) -> Option<usize> {
    tensors.iter().position(|&other| other == id)
}

impl Lowerings {
    /// The launches of earlier steps that differ only in their tensors, bound to those of `steps`. Failing that, `lower`'s.
    pub fn reuse_or(&mut self, steps: &[&Step], lower: impl FnOnce() -> Result<Lowered>) -> Result<Lowered> {
        let (tensors, key) = signature(steps);
        let Some((theirs, code)) = self.0.get(&key) else {
            let code = lower();
            self.0.insert(key, (tensors, code.clone()));
            return code;
        };
        let mut code = code.clone()?;
        for launch in &mut code.launches {
            let Launch::Dispatch(dispatch) = launch else { return lower() };
            for binding in &mut dispatch.bindings {
                // Any other tensor is scratch, which the steps share.
                binding.tensor = place(theirs, binding.tensor).map_or(binding.tensor, |index| tensors[index]);
            }
        }
        Ok(code)
    }
}
