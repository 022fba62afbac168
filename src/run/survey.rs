//! Times every listed tiling of many steps. `scripts/fit_costs.py` fits the cost model to what this finds.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Control, Device, Schedule};
use crate::{
    Error, Record, Result, Stop,
    backend::Connection,
    device::Target,
    kernel::{
        Choice,
        cost::{Machine, Offer, rivals},
    },
    measure::{now_ms, stats},
    plan::{Request, Trial},
    workload::Step,
};

/// Each tiling gets this many samples of this length, in turn with the others of its step.
const ROUNDS: usize = 3;
const SAMPLE_MS: f64 = 1.5;

/// Before a step is timed, its first tiling runs for this long, since filling its inputs has left the device idle.
const WARM_UP_MS: f64 = 40.0;

/// A line of a survey's file, after the first, which is a record that has the device and its peaks.
#[derive(Serialize, Deserialize)]
struct Surveyed {
    id: String,
    kernel: String,
    portable: bool,
    /// The names of the parameters.
    names: Vec<String>,
    tilings: Vec<Timed>,
}

/// A tiling's parameters, its microseconds, its registers and its spilled bytes.
type Timed = (Vec<u32>, f64, Option<u64>, Option<u64>);

impl Surveyed {
    fn priced(&self, device: &Target) -> Result<Value> {
        let request = Request::new(self.id.parse()?, 1.0)?.with_kernel(Choice::Named(self.kernel.clone()));
        let (step, target) = (last_step(&request)?, device.restricted(self.portable, false));
        let entry = request.kernel.entries(step, &target).pop();
        let entry = entry.ok_or_else(|| Error::Input(format!("no kernel `{}` runs {}", self.kernel, self.id)))?;
        let (listed, offers) = (entry.kernel.tilings(step, &target)?, entry.offers(step, &target));
        let rivals = offers.split_first().map(|(first, others)| rivals(first, others)).unwrap_or_default();
        let tilings = offers.iter().enumerate().filter_map(|(place, Offer { params, price })| {
            // A parameter that has come or gone since the survey is passed over.
            let agrees = |(name, value): (&String, &u32)| params.get(name).is_none_or(|it| it == value);
            let (_, us, registers, spill_bytes) =
                self.tilings.iter().find(|it| self.names.iter().zip(&it.0).all(agrees))?;
            let footprint = &listed.iter().find(|it| it.params == *params)?.footprint;
            Some(json!({
                "us": us, "registers": registers, "spills": *spill_bytes > Some(0), "price_us": price.as_ref()?.us,
                "place": place, "is_rival": rivals.iter().any(|it| it.params == *params),
                "footprint": footprint, "lacking_registers": footprint.workgroup.lacking_registers(&target),
            }))
        });
        let (tilings, best_us): (Vec<_>, _) =
            (tilings.collect(), self.tilings.iter().map(|it| it.1).fold(f64::MAX, f64::min));
        Ok(json!({"id": self.id, "machine": Machine::of(&target), "best_us": best_us, "tilings": tilings}))
    }
}

/// Steps whose tilings have been compiled, and wait to be timed.
#[doc(hidden)]
pub struct Survey {
    connection: Connection,
    target: Target,
    stop: Stop,
    trials: Vec<(Trial, Surveyed)>,
}

impl Device {
    /// Each step of a survey's file with its machine, and with those of its tilings that the kernel still lists. They
    /// come in the model's order, each with its time and with what the model makes of it today.
    #[doc(hidden)]
    pub fn priced_survey(text: &str) -> Result<Vec<Value>> {
        let (record, lines) = text.split_once('\n').unwrap_or((text, ""));
        let mut record = Record::from_json(record)?;
        let mut device = Target::new(&record.device, record.device.units_for_tiling());
        super::peaks::learn(&mut device.peaks, &mut record.peaks);
        let bad_line = |error| Error::Input(format!("this is not a survey: {error}"));
        lines.lines().map(|line| serde_json::from_str::<Surveyed>(line).map_err(bad_line)?.priced(&device)).collect()
    }

    #[doc(hidden)]
    pub async fn survey(&mut self, control: &Control<'_>) -> Result<Survey> {
        self.probe_for_shaders().await?;
        let (connection, target) = (self.runners[0].connect().await?, self.runners[0].target.clone());
        Ok(Survey { connection, target, stop: control.stop.clone(), trials: Vec::new() })
    }
}

/// A product may have a step before it that quantises its activations.
fn last_step(request: &Request) -> Result<&Step> {
    let last = request.graph.steps.last().map(|(_, step)| step);
    last.ok_or_else(|| Error::Input(format!("{} has no tilings; name a GEMM or attention", request.workload)))
}

impl Survey {
    /// Compiles the tilings that the last step of the schedule's one request has, up to `most` of them.
    pub async fn add(&mut self, schedule: &Schedule, most: usize) -> Result<()> {
        let (request, options) = (schedule.only_request("a survey takes one step at a time")?, &schedule.options);
        let (step, target) = (last_step(request)?, self.target.restricted(options.portable, options.no_matrix));
        let mut all =
            request.kernel.entries(step, &target).into_iter().map(|entry| (entry, entry.offers(step, &target)));
        let found = all.find(|(_, offers)| !offers.is_empty());
        let (entry, offers) =
            found.ok_or_else(|| Error::Unsupported(format!("no kernel runs {}", request.workload)))?;
        let mut trial = Trial::new(&self.connection, &request.graph, step, &target, options.setup(), &self.stop);
        let mut tilings = Vec::new();
        for Offer { params, .. } in offers.iter().take(most) {
            let given = |(name, value): (&String, &u32)| (name.clone(), *request.params.get(name).unwrap_or(value));
            let params = params.iter().map(given).collect();
            if let [Some(tiling)] = trial.add(&entry, &[&params]).await?[..] {
                let resources = trial.resources(tiling).unwrap_or_default();
                tilings.push((params.values().copied().collect(), 0.0, resources.registers, resources.spill_bytes));
            }
        }
        if !tilings.is_empty() {
            let (id, kernel, names) =
                (request.workload.to_string(), entry.name.to_owned(), offers[0].params.keys().cloned().collect());
            self.trials.push((trial, Surveyed { id, kernel, portable: options.portable, names, tilings }));
        }
        Ok(())
    }

    /// The line of JSON for the step that was added last, with no times. Its memory is freed.
    pub fn take_untimed(&mut self) -> String {
        self.trials.pop().map(|(_, found)| json!(found).to_string()).unwrap_or_default()
    }

    /// Times them all, and emits a line of JSON for each step. The device first runs for `warm_up_ms`.
    pub async fn time(self, mut warm_up_ms: f64, mut emit: impl FnMut(String) -> Result<()>) -> Result<()> {
        let repeats = |ms: f64| (SAMPLE_MS / ms).ceil().clamp(1.0, 512.0) as u32;
        // Freeing a step's memory between two others would leave the device idle.
        let mut trials = self.trials;
        for (trial, found) in &mut trials {
            trial.fill().await?;
            let (end_ms, mut ms) = (now_ms() + warm_up_ms, SAMPLE_MS);
            while now_ms() < end_ms {
                let count = 4 * repeats(ms);
                ms = trial.run(0, count).await?.best_guess_ms() / f64::from(count);
            }
            warm_up_ms = warm_up_ms.min(WARM_UP_MS);
            // The first round only sizes the samples.
            let mut times = vec![vec![2.0 * ms]; found.tilings.len()];
            for _ in 0..=ROUNDS {
                for (tiling, times) in times.iter_mut().enumerate() {
                    let count = repeats(times[times.len() - 1]);
                    times.push(trial.run(tiling, count).await?.best_guess_ms() / f64::from(count));
                }
            }
            for (tiling, times) in found.tilings.iter_mut().zip(times) {
                tiling.1 = (1e5 * stats::median(&times[2..])).round() / 100.0;
            }
            emit(json!(found).to_string())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times are stored, so this is no timed test. It fails if a footprint or a cost is changed for the worse.
    #[test]
    fn on_a_surveyed_gpu_the_model_and_its_rivals_come_close_to_the_best_tiling() {
        let steps = Device::priced_survey(include_str!("../../scripts/surveys/nvidia-h200.jsonl")).unwrap();
        let (mut alone, mut timed) = (Vec::new(), Vec::new());
        for step in steps.iter().filter(|step| step["tilings"][0]["place"] == 0) {
            let (tilings, us) = (step["tilings"].as_array().unwrap(), |it: &Value| it["us"].as_f64().unwrap());
            let rivals = tilings.iter().filter(|it| it["is_rival"] == true && it["spills"] == false).map(us);
            let (first, best) = (us(&tilings[0]), step["best_us"].as_f64().unwrap());
            alone.push(first / best);
            timed.push(rivals.filter(|&us| us <= 0.95 * first).fold(first, f64::min) / best);
        }
        let mean = |ratios: &[f64]| (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp();
        assert!(10 * alone.len() > 9 * steps.len(), "only {} first choices were surveyed", alone.len());
        assert!(mean(&alone) < 1.05 && mean(&timed) < 1.015, "{} and {}", mean(&alone), mean(&timed));
    }
}
