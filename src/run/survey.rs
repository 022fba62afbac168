//! Times every listed tiling of many steps. `scripts/fit_costs.py` fits the cost model to what this finds.

use serde_json::{Value, json};

use super::{Control, Device, Schedule};
use crate::{
    Error, Result, Stop,
    backend::Connection,
    device::Target,
    measure::{now_ms, stats},
    plan::Trial,
};

/// Each tiling gets this many samples of this length, in turn with the others of its step.
const ROUNDS: usize = 3;
const SAMPLE_MS: f64 = 1.5;

/// Before a step is timed, its first tiling runs for this long, since filling its inputs has left the device idle.
const WARM_UP_MS: f64 = 40.0;

/// Steps whose tilings have been compiled, and wait to be timed.
#[doc(hidden)]
pub struct Survey {
    connection: Connection,
    target: Target,
    stop: Stop,
    /// Each with what is known so far of each of its tilings.
    trials: Vec<(Trial, Vec<Value>)>,
}

impl Device {
    #[doc(hidden)]
    pub async fn survey(&self, control: &Control<'_>) -> Result<Survey> {
        let (connection, target) = (self.runners[0].connect().await?, self.runners[0].target.clone());
        Ok(Survey { connection, target, stop: control.stop.clone(), trials: Vec::new() })
    }
}

impl Survey {
    /// Compiles the tilings that the schedule's one step has, up to `most` of them.
    pub async fn add(&mut self, schedule: &Schedule, most: usize) -> Result<()> {
        let (request, options) = (schedule.only_request("a survey takes one step at a time")?, &schedule.options);
        let (step, target) = (request.tunable_step()?, self.target.restricted(options.portable, options.no_matrix));
        let listed = request.kernel.entries(step, &target).into_iter().find_map(|entry| {
            let listed = entry.check_needs(step, &target).and_then(|()| entry.kernel.candidates(step, &target));
            Some((entry, listed.ok()?))
        });
        let (entry, listed) =
            listed.ok_or_else(|| Error::Unsupported(format!("no kernel runs {}", request.workload)))?;
        let mut trial = Trial::new(&self.connection, &request.graph, step, &target, options.setup(), &self.stop);
        let mut found = Vec::new();
        for params in listed.iter().take(most) {
            let start_ms = now_ms();
            match trial.add(&entry, params).await {
                Ok(tiling) => found.push(json!({
                    "id": request.workload.to_string(), "portable": options.portable, "kernel": entry.name,
                    "params": params, "compile_ms": (now_ms() - start_ms).round(), "resources": trial.resources(tiling),
                    "inspected_ms": (now_ms() - start_ms).round(),
                })),
                Err(Error::Unsupported(_) | Error::Input(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if !found.is_empty() {
            trial.fill().await?;
            self.trials.push((trial, found));
        }
        Ok(())
    }

    /// A line of JSON for each tiling, with its time in microseconds. The device first runs for `warm_up_ms`.
    pub async fn time(self, mut warm_up_ms: f64, mut emit: impl FnMut(String) -> Result<()>) -> Result<()> {
        let repeats = |ms: f64| (SAMPLE_MS / ms).ceil().clamp(1.0, 512.0) as u32;
        // Freeing a step's memory between two others would leave the device idle.
        let mut trials = self.trials;
        for (trial, found) in &mut trials {
            let (end_ms, mut ms) = (now_ms() + warm_up_ms.max(WARM_UP_MS), SAMPLE_MS);
            while now_ms() < end_ms {
                let count = 4 * repeats(ms);
                ms = trial.run(0, count).await?.best_guess_ms() / f64::from(count);
            }
            warm_up_ms = 0.0;
            // The first round only sizes the samples.
            let mut times = vec![vec![2.0 * ms]; found.len()];
            for _ in 0..=ROUNDS {
                for (tiling, times) in times.iter_mut().enumerate() {
                    let count = repeats(times[times.len() - 1]);
                    times.push(trial.run(tiling, count).await?.best_guess_ms() / f64::from(count));
                }
            }
            for (line, times) in found.iter_mut().zip(times) {
                line["us"] = json!((1e5 * stats::median(&times[2..])).round() / 100.0);
                line["samples"] = json!(times[1..].iter().map(|ms| (1e5 * ms).round() / 100.0).collect::<Vec<_>>());
                emit(line.to_string())?;
            }
        }
        Ok(())
    }
}
