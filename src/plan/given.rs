//! Gives a loaded model its stored weights, and its user's tokens.

use std::sync::Arc;

use super::{Loaded, loaded::Held};
use crate::{
    Result,
    backend::Copies,
    format::Format,
    workload::{Fill, Role, Step, Tensor, Turns},
};

/// The host holds about this much of the weights at a time.
const PIECE_BYTES: u64 = 16 << 20;

impl Loaded {
    /// Replaces the generated weights by the stored ones, if there are any. `progress` hears the percentage that is done.
    pub async fn load_given(&mut self, progress: impl Fn(u64)) -> Result<()> {
        let (graph, mut done) = (self.plan.graph.clone(), 0);
        let Some(given) = graph.given.clone() else { return Ok(()) };
        let total = graph.weights_bytes();
        for (id, tensor) in graph.tensors.iter() {
            let Some(width) = given.sources.width(tensor) else { continue };
            let (size, lines) = (tensor.format.bytes(width), tensor.rows() * tensor.cols() / width);
            // A write starts and ends at a multiple of four bytes.
            let at_once = (PIECE_BYTES / size).max(1).next_multiple_of(4);
            for first in (0..lines).step_by(at_once as usize) {
                self.job.stop.check()?;
                let mut bytes = given.sources.read(tensor, first..lines.min(first + at_once))?;
                bytes.resize(bytes.len().next_multiple_of(4), 0);
                self.job.write_at(id, first * size, &bytes).await?;
                done += bytes.len() as u64;
                progress((100 * done / total).min(100));
            }
            self.generated.remove(&id);
        }
        self.held = Some(Held { prompt: given.stored.prompt.clone(), given, has_past: false });
        self.refill_state().await
    }

    fn prompt(&self) -> &[u32] {
        self.held.as_ref().map_or(&[], |held| &held.prompt)
    }

    /// What `tensor` holds before a run. A real prompt starts from an empty cache.
    pub(super) fn first_fill(&mut self, tensor: &Tensor) -> Fill {
        match (tensor.role, self.held.as_mut().filter(|held| !held.prompt.is_empty() && tensor.is_cache())) {
            (Role::State(fill), Some(held)) if fill != Fill::Poison => {
                held.has_past = false;
                Fill::Zero
            }
            (Role::Input(fill) | Role::State(fill), _) => fill,
            _ => Fill::Poison,
        }
    }

    /// Gives each sequence the prompt's tokens from `position` on, as many as a turn takes. A short prompt is padded.
    async fn send_prompt(&mut self, turns: &Turns, position: u64) -> Result<()> {
        let [batch, count] = [0, 1].map(|dim| self.job.tensors[turns.tokens].shape[dim] as usize);
        let tokens = self.prompt().iter().copied().skip(position as usize).chain(std::iter::repeat(0)).take(count);
        let bytes: Vec<_> = tokens.flat_map(|token| (token as f32).to_le_bytes()).collect();
        self.job.write(turns.tokens, &bytes.repeat(batch)).await
    }

    /// Readies the first turn of a real prompt. A generating row first reads all but its last token, one at a time.
    pub(super) async fn begin_prompt(&mut self, turns: &Turns) -> Result<()> {
        let Some(held) = self.held.as_mut().filter(|held| !held.prompt.is_empty()) else { return Ok(()) };
        if !std::mem::replace(&mut held.has_past, true) {
            for position in 0..turns.first_position {
                self.run_at(turns, position).await?;
            }
        }
        self.send_prompt(turns, turns.first_position).await
    }

    /// Sets the `position` of the next turn, with the prompt's token if that reaches so far.
    pub async fn stand_at(&mut self, turns: &Turns, position: u64) -> Result<()> {
        if position < self.prompt().len() as u64 {
            self.send_prompt(turns, position).await?;
        }
        self.set_position(turns, position)
    }

    /// Takes one turn there, and waits for it.
    pub async fn run_at(&mut self, turns: &Turns, position: u64) -> Result<()> {
        self.stand_at(turns, position).await?;
        self.submit_part(0..usize::MAX, 1, Copies::First).await.map(drop)
    }

    /// From now on a run ends after `count` turns.
    pub fn end_after(&mut self, count: u64) {
        Arc::make_mut(&mut self.plan.graph).turns.iter_mut().for_each(|turns| turns.count = count);
    }

    /// The perplexity of the scored tokens. It is `None` if some logits are no numbers, and their window then stays as
    /// the prompt. `progress` hears the percentage that is done.
    pub async fn perplexity(&mut self, progress: impl Fn(u64)) -> Result<Option<f64>> {
        let graph = self.plan.graph.clone();
        let Some((turns, given)) = graph.turns.as_ref().zip(graph.given.as_ref()) else { return Ok(None) };
        let windows = given.stored.scored.chunks(graph.tensors[turns.tokens].shape[1] as usize);
        let (mut sum, mut count, all) = (0.0, 0.0, windows.len());
        for (number, window) in windows.enumerate() {
            progress((100 * number / all) as u64);
            self.held.iter_mut().for_each(|held| held.prompt = window.to_vec());
            self.begin_turns(turns).await?;
            let mut next_tokens = window.iter().skip(1);
            for step in 0..self.steps.len() {
                self.job.start(self.steps[step].clone()).await?;
                let planned = &self.plan.steps[step];
                let (Turns::CHOOSING, [Step::Top(top)]) = (&*planned.name, planned.parts()) else { continue };
                let logits = top.x;
                let bytes = self.job.read(logits.tensor, logits.byte_range()).await?;
                for (row, &next) in bytes.chunks(Format::F32.bytes(logits.cols()) as usize).zip(&mut next_tokens) {
                    (sum, count) = (sum + surprise(&bytemuck::pod_collect_to_vec(row), next), count + 1.0);
                }
            }
            if !sum.is_finite() {
                return Ok(None);
            }
        }
        Ok(Some(f64::exp(sum / count)))
    }
}

/// Minus the logarithm of the probability that `logits` give to `token`.
fn surprise(logits: &[f32], token: u32) -> f64 {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let total: f64 = logits.iter().map(|logit| f64::from((logit - largest).exp())).sum();
    total.ln() - f64::from(logits[token as usize] - largest)
}
