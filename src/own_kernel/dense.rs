//! Gives a kernel that knows only dense tensors copies of a model's activations.
//!
//! In a model, the heads of a token lie side by side, and a step may read only some rows of a tensor. Its author did not
//! ask for that layout, so a kernel that never names a stride is not held to it. The copies are part of the step's time.

use crate::{
    Result,
    device::Target,
    kernel::Choice,
    shader::{Launch, Params},
    workload::{Operand, PointwiseStep, Role, Step, Tensors, View},
};

pub struct Dense {
    /// The step as the kernel gets it.
    pub step: Step,
    /// From the real inputs to that step's.
    before: Vec<[View; 2]>,
    /// From its output to the real one.
    after: Option<[View; 2]>,
}

impl Dense {
    /// Adds a copy to `tensors` for each activation of `step` whose layout `is_unknown` to the kernel.
    pub fn new(step: &Step, tensors: &mut Tensors, is_unknown: impl Fn(&Operand) -> bool) -> Self {
        let mut copy_of = |operand @ (name, view): Operand| {
            let tensor = &tensors[view.tensor];
            // Rows are padded only where the user has asked for that, to test the kernel.
            let is_activation = matches!(tensor.role, Role::Output | Role::State(_)) && tensor.ld == tensor.cols();
            (is_activation && !view.format.is_quantised() && is_unknown(&operand))
                .then(|| [view, tensors.scratch_in(view.format, &format!("dense {name}"), view.shape)])
        };
        let before: Vec<_> = step.inputs().into_iter().filter_map(&mut copy_of).collect();
        let output = copy_of(step.output());
        let mut step = step.clone();
        step.move_views(|view| before.iter().chain(&output).find(|[real, _]| *real == view).map_or(view, |it| it[1]));
        Self { step, before, after: output.map(|[real, copy]| [copy, real]) }
    }

    /// The kernel's `own` launches for [`Self::step`], between those that copy.
    pub fn around(&self, own: Vec<Launch>, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let mut copy = |&[x, y]: &[View; 2]| {
            let step = Step::Pointwise(PointwiseStep::copy(x, y));
            Choice::Best.lower(&step, &Params::new(), target, tensors, &|_| f64::INFINITY).map(|code| code.launches)
        };
        let before = self.before.iter().map(&mut copy).collect::<Result<Vec<_>>>()?;
        let after = self.after.iter().map(copy).collect::<Result<Vec<_>>>()?;
        Ok([before.concat(), own, after.concat()].concat())
    }
}
