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
pub struct Lowerings(HashMap<String, (Vec<TensorId>, Lowered)>);

impl Lowerings {
    /// The launches of an earlier step that differs only in its tensors, bound to those of `step`. Failing that, `lower`'s.
    pub fn reuse_or(&mut self, step: &Step, lower: impl FnOnce() -> Result<Lowered>) -> Result<Lowered> {
        let tensors: Vec<_> = step.operands().iter().map(|(_, view)| view.tensor).collect();
        let place = |tensors: &[TensorId], id| tensors.iter().position(|&other| other == id);
        let anonymous = |view: View| View { tensor: TensorId(place(&tensors, view.tensor).unwrap_or(0)), ..view };
        let operands: Vec<_> = step.operands().into_iter().map(|(name, view)| (name, anonymous(view))).collect();
        let key = format!("{:?}", (step.name(), step.precision(), step.constants(), step.args(), operands));
        if let Some((theirs, code)) = self.0.get(&key) {
            let mut code = code.clone();
            for launch in &mut code.launches {
                let Launch::Dispatch(dispatch) = launch else { return lower() };
                for binding in &mut dispatch.bindings {
                    // Any other tensor is scratch, which the steps share.
                    binding.tensor = place(theirs, binding.tensor).map_or(binding.tensor, |index| tensors[index]);
                }
            }
            return Ok(code);
        }
        let code = lower()?;
        self.0.insert(key, (tensors, code.clone()));
        Ok(code)
    }
}
