//! Times a few ways to do the same work against a favourite, briefly, and in such a way that two contests agree.

use super::{MAX_REPEATS, Timer};
use crate::{Result, device::Timing};

/// A rival must take this much less time than the favourite, in each of the heats. Brief times of one kernel differ by
/// up to 3%.
const MARGIN: f64 = 0.05;
const HEATS: usize = 2;

/// A sample lasts this long by the device's timer. By the wall clock it must also drown the cost of submitting.
const SAMPLE_MS: f64 = 4.0;
const WALL_SAMPLE_MS: f64 = 25.0;

/// It also lasts this many steps of the timer, so that rounding is well within the margin.
const MIN_TIMER_STEPS: f64 = 50.0;

/// Each entrant runs once to begin with, and then for two samples in each heat.
pub const SAMPLES: f64 = 1.0 + 2.0 * HEATS as f64;

pub trait Entrants {
    /// Runs one of them `repeats` times back to back.
    async fn run(&mut self, entrant: usize, repeats: u32) -> Result<Timing>;
}

/// How long a sample of work that takes `ms` lasts.
pub fn sample_ms(ms: f64, timer: &Timer) -> f64 {
    ms.max(if *timer == Timer::Device { SAMPLE_MS } else { WALL_SAMPLE_MS })
}

/// Those of `rivals` that beat `favourite` in every heat, the fastest first.
pub async fn winners(
    entrants: &mut impl Entrants,
    favourite: usize,
    rivals: &[usize],
    timer: &mut Timer,
) -> Result<Vec<usize>> {
    // Some drivers compile on first use.
    for &entrant in [favourite].iter().chain(rivals) {
        entrants.run(entrant, 1).await?;
    }
    let (repeats, first_timer) = (repeats_of(entrants, favourite, timer).await?, timer.clone());
    let mut standing: Vec<_> = rivals.iter().map(|&rival| (rival, 0.0)).collect();
    for _ in 0..HEATS {
        if standing.is_empty() {
            break;
        }
        // They run in order and then in reverse, so that a clock which rises or falls favours none.
        let field: Vec<_> = [favourite].into_iter().chain(standing.iter().map(|&(rival, _)| rival)).collect();
        let mut times = vec![0.0; field.len()];
        for place in (0..field.len()).chain((0..field.len()).rev()) {
            times[place] += timer.read(&entrants.run(field[place], repeats).await?).0;
        }
        let shares = standing.iter().zip(&times[1..]).map(|(&(rival, sum), ms)| (rival, sum, ms / times[0]));
        let wins = |share: f64| share > 0.0 && share <= 1.0 - MARGIN;
        standing = shares.filter(|it| wins(it.2)).map(|(rival, sum, share)| (rival, sum + share)).collect();
    }
    // Times by two clocks say nothing of each other.
    standing.retain(|_| *timer == first_timer);
    standing.sort_by(|a, b| a.1.total_cmp(&b.1));
    Ok(standing.into_iter().map(|(rival, _)| rival).collect())
}

/// How many runs of `entrant` make a sample.
async fn repeats_of(entrants: &mut impl Entrants, entrant: usize, timer: &mut Timer) -> Result<u32> {
    let mut repeats = 1;
    loop {
        let (ms, step_ms) = timer.read(&entrants.run(entrant, repeats).await?);
        let wanted_ms = sample_ms(MIN_TIMER_STEPS * step_ms, timer);
        if ms >= 0.8 * wanted_ms || repeats == MAX_REPEATS {
            return Ok(repeats);
        }
        // Growth is limited, since one short reading may be rounding.
        repeats = ((f64::from(repeats) * (wanted_ms / ms).min(16.0)).ceil() as u32).min(MAX_REPEATS);
    }
}
