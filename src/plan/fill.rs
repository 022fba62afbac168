//! Gives a loaded plan's tensors their values.

use super::{Answer, Loaded};
use crate::{
    Result,
    backend::Copies,
    kernel::{harness, synthetic::KnownAnswer},
    workload::{Fill, Role, Step, TensorId},
};

impl Loaded {
    /// Fills the first `copies` copies of a tensor. Poison marks it as one that a launch will write.
    pub async fn fill(&mut self, tensor: TensorId, copies: u64, fill: Fill) -> Result<()> {
        let launches = harness::fill(&self.job.tensors, tensor, copies, fill, self.seed, &self.plan.target)?;
        self.job.start_once(&launches).await?;
        match fill {
            Fill::Poison => self.generated.remove(&tensor),
            _ => self.generated.insert(tensor, (fill, self.seed)),
        };
        Ok(())
    }

    /// Gives the generated inputs of `step` their values again.
    pub async fn restore_inputs(&mut self, step: &Step) -> Result<()> {
        for (_, view) in step.inputs() {
            if let Some(&(fill, seed)) = self.generated.get(&view.tensor) {
                let launches = harness::fill(&self.job.tensors, view.tensor, 1, fill, seed, &self.plan.target)?;
                self.job.run_once(&launches).await?;
            }
        }
        Ok(())
    }

    /// From now on, fills give values that no launch has seen.
    pub fn take_new_seed(&mut self) {
        self.seed = self.seed.wrapping_add(1);
    }

    /// Gives a tensor what it holds before a run.
    pub async fn refill(&mut self, id: TensorId) -> Result<()> {
        let tensor = self.job.tensors[id].clone();
        let fill = self.first_fill(&tensor);
        self.fill(id, 1, fill).await?;
        // A launch will write part of it, so the host must read it.
        if matches!(tensor.role, Role::State(_)) {
            self.generated.remove(&id);
        }
        Ok(())
    }

    /// Likewise for all that a run reads and writes, such as a cache.
    pub async fn refill_state(&mut self) -> Result<()> {
        for id in self.plan.graph.tensors.ids() {
            if matches!(self.job.tensors[id].role, Role::State(_)) {
                self.refill(id).await?;
            }
        }
        Ok(())
    }

    /// Gives the inputs their real values, and poisons the outputs.
    pub async fn reset(&mut self, copies: Copies) -> Result<()> {
        for id in self.plan.graph.tensors.ids() {
            let tensor = &self.job.tensors[id];
            match tensor.role {
                Role::Input(fill) => {
                    self.fill(id, if copies == Copies::Rotate { tensor.copies } else { 1 }, fill).await?
                }
                // An activation's buffer holds whatever the one before left there.
                _ if tensor.home.is_some() => drop(self.generated.remove(&id)),
                _ => self.refill(id).await?,
            }
        }
        // A synthetic load is its plan's only step.
        if let Some(Answer::Known(answer)) = self.plan.steps.first().map(|step| step.answer.clone()) {
            self.reset_known(&answer).await?;
        }
        (self.runs, self.position) = (0, self.plan.graph.position_in(self.plan.graph.passes() - 1));
        Ok(())
    }

    /// Writes the load's inputs, and poisons whatever it writes.
    async fn reset_known(&mut self, answer: &KnownAnswer) -> Result<()> {
        self.job.run_once(&answer.inputs).await?;
        self.job.downloaded.clear();
        for &tensor in answer.outputs.iter().chain(&answer.results) {
            self.fill(tensor, 1, Fill::Poison).await?;
        }
        Ok(())
    }

    /// Gives the first copy of each input the values of the present seed.
    pub async fn fill_inputs(&mut self) -> Result<()> {
        self.held = None;
        for (id, tensor) in self.plan.graph.clone().tensors.iter() {
            let fill = match tensor.role {
                Role::Output | Role::Scratch | Role::Shared | Role::State(Fill::Poison) => continue,
                // Zeros are the same under every seed.
                Role::Input(Fill::Zero) => Fill::Uniform { range: 1.0 },
                Role::Input(fill) | Role::State(fill) => fill,
            };
            self.fill(id, 1, fill).await?;
            if matches!(tensor.role, Role::State(_)) {
                self.generated.remove(&id);
            }
        }
        Ok(())
    }

    /// Poisons what the steps write, and zeroes the kernels' scratch.
    pub async fn clear(&mut self) -> Result<()> {
        for (id, tensor) in self.plan.tensors.clone().iter() {
            match tensor.role {
                Role::Output if tensor.home.is_some() => continue,
                Role::Output | Role::State(Fill::Poison) => self.fill(id, 1, Fill::Poison),
                Role::Scratch => self.fill(id, 1, Fill::Zero),
                Role::Input(_) | Role::State(_) | Role::Shared => continue,
            }
            .await?;
        }
        Ok(())
    }
}
