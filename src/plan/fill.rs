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
        self.job.run_once(&launches).await?;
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

    /// Gives the inputs their real values, and poisons the outputs.
    pub async fn reset(&mut self, copies: Copies) -> Result<()> {
        for (id, tensor) in self.plan.graph.clone().tensors.iter() {
            let fill = if let Role::Input(fill) | Role::State(fill) = tensor.role { fill } else { Fill::Poison };
            let copies = if copies == Copies::Rotate { self.job.tensors[id].copies } else { 1 };
            self.fill(id, copies, fill).await?;
            if matches!(tensor.role, Role::State(_)) {
                self.generated.remove(&id);
            }
        }
        for step in &self.plan.steps.clone() {
            if let Answer::Known(answer) = &step.answer {
                self.reset_known(answer).await?;
            }
        }
        self.runs = 0;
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
        for (id, tensor) in self.plan.graph.clone().tensors.iter() {
            let fill = match tensor.role {
                Role::Output | Role::Scratch | Role::State(Fill::Poison) => continue,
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
                Role::Output | Role::State(Fill::Poison) => self.fill(id, 1, Fill::Poison),
                Role::Scratch => self.fill(id, 1, Fill::Zero),
                Role::Input(_) | Role::State(_) => continue,
            }
            .await?;
        }
        Ok(())
    }
}
