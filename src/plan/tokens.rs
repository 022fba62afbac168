//! The loop over a whole model's tokens. The host sends the first ones, and reads each turn's next tokens back in order.
//!
//! The device chooses the next token itself, so a turn need not wait for the host to have read the one before.

use std::collections::VecDeque;

use super::Loaded;
use crate::{
    Result,
    backend::Copies,
    device::{DeviceTime, Timing},
    measure::now_ms,
    workload::Turns,
};

/// A run's first launches go to the device as soon as this many are recorded. Each later piece is this many times as
/// long, since the host records faster than the device runs.
const FIRST_PIECE: usize = 8;
const PIECE_GROWTH: usize = 3;

/// This many tokens in flight cover a browser's round trip, and are too few for a reader of the stream to notice.
pub const USUAL_IN_FLIGHT: u32 = 8;

/// What one run of a whole model gave.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Produced {
    /// The tokens that were sent, and then those that each turn chose, as whole numbers in f32.
    pub tokens: Vec<Vec<u8>>,
    /// The last turn's.
    pub logits: Vec<u8>,
}

/// A position as the device holds it.
fn position_bytes(position: u64) -> [u8; 4] {
    (position as f32).to_le_bytes()
}

impl Loaded {
    /// Gives back what the last run has consumed, and notes the first tokens. None of this is timed.
    pub async fn begin_turns(&mut self, turns: &Turns) -> Result<()> {
        for &id in &turns.consumed {
            self.refill(id).await?;
        }
        self.begin_prompt(turns).await?;
        self.tokens = vec![self.job.read_all(turns.tokens).await?];
        Ok(())
    }

    /// Tells the device which turn comes next.
    pub fn begin_turn(&mut self, turns: &Turns, turn: u64) -> Result<()> {
        self.set_position(turns, turns.first_position + turn)
    }

    /// The device learns of it with the next submission, so nothing waits.
    pub(super) fn set_position(&mut self, turns: &Turns, position: u64) -> Result<()> {
        self.position = position;
        let Some(tensor) = turns.position else { return Ok(()) };
        self.job.queue()?.write(tensor, &position_bytes(self.position))
    }

    /// One whole run, as its user would make it.
    pub(super) async fn run_turns(&mut self, turns: &Turns) -> Result<Timing> {
        self.begin_turns(turns).await?;
        let start_ms = now_ms();
        self.take_turns(turns, 0..turns.count).await?;
        Ok(Timing { device: DeviceTime::Missing, wall_ms: now_ms() - start_ms })
    }

    /// Takes the turns `numbers`. Each submission is recorded while those before it run.
    pub async fn take_turns(&mut self, turns: &Turns, numbers: std::ops::Range<u64>) -> Result<()> {
        let (mut queue, mut in_flight, mut piece) = (self.job.queue()?, VecDeque::new(), FIRST_PIECE);
        if numbers.start == 0 {
            queue.write(turns.tokens, &self.tokens[0])?;
        }
        for turn in numbers {
            self.position = turns.first_position + turn;
            for (part, launches) in self.submissions.iter().enumerate() {
                let mut launches = launches.clone();
                // This waits for the next submission, and so does not reach the turns that are in flight.
                if let Some(tensor) = turns.position.filter(|_| part == 0) {
                    queue.write(tensor, &position_bytes(self.position))?;
                }
                while in_flight.is_empty() && piece < launches.len() {
                    queue.start(launches.start..launches.start + piece)?;
                    (launches.start, piece) = (launches.start + piece, piece * PIECE_GROWTH);
                }
                piece = usize::MAX;
                let recorded = queue.record(launches, turns.next)?;
                if in_flight.len() >= self.setup.in_flight as usize
                    && let Some((fetch, ends_turn)) = in_flight.pop_front()
                {
                    self.tokens.extend(Some(queue.receive(fetch).await?).filter(|_| ends_turn));
                }
                in_flight.push_back((queue.submit(recorded)?, part + 1 == self.submissions.len()));
            }
        }
        for (fetch, ends_turn) in in_flight {
            self.tokens.extend(Some(queue.receive(fetch).await?).filter(|_| ends_turn));
        }
        Ok(())
    }

    /// What the last run gave, if the plan has turns.
    pub async fn produced(&mut self) -> Result<Option<Produced>> {
        let Some(logits) = self.plan.graph.turns.as_ref().map(|turns| turns.logits) else { return Ok(None) };
        Ok(Some(Produced { tokens: self.tokens.clone(), logits: self.job.read_all(logits).await? }))
    }

    /// The device's own time for one whole run, if the plan has turns.
    pub async fn device_ms(&mut self) -> Result<Option<f64>> {
        let Some(turns) = self.plan.graph.turns.clone() else { return Ok(None) };
        self.begin_turns(&turns).await?;
        let mut total = Timing::ZERO;
        for turn in 0..turns.count {
            self.begin_turn(&turns, turn)?;
            total = total.then(self.submit_part(0..usize::MAX, 1, Copies::First).await?);
        }
        Ok(match total.device {
            DeviceTime::Read { ms, .. } => Some(ms).filter(|&ms| ms > 0.0),
            _ => None,
        })
    }
}
