//! The search for a kernel's best parameters on one device.
//!
//! It climbs from the best set so far to its neighbours: each parameter doubled or halved, alone or
//! with another. Every candidate is a whole row, so a wrong one has no time and cannot win.

use std::time::Duration;

use super::{Control, Device, Event, Options, Schedule, execute, place::Placed};
use crate::{
    Error, Result, Row,
    device::Backend,
    kernel::{self, Choice},
    measure::now_ms,
    plan::Request,
    shader::{self, Params},
    workload::Step,
};

/// Samples of a candidate. Finalists get the usual stopping rule.
const BRIEF_SAMPLES: u32 = 10;

/// The search starts from this many of the cost model's best tilings.
const SEEDS: usize = 12;

const FINALISTS: usize = 3;

/// A winner must beat the built-in parameters by more than two runs of the same ones differ.
const MARGIN: f64 = 0.02;

/// What a search found for one workload.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tuned {
    /// The class of steps that the result holds for: one kernel and its types, at neighbouring sizes.
    pub class: String,
    /// The row of the built-in parameters.
    pub built_in: Row,
    /// The parameters that beat those, if any did, and their row.
    pub winner: Option<(Params, Row)>,
    /// How many candidates ran.
    pub tried: usize,
    /// How many of those gave a wrong answer.
    pub wrong: usize,
}

impl Tuned {
    /// A hash of every built-in shader. Parameters that suit one version of the shaders say little of the next.
    pub fn shaders_version() -> String {
        shader::templates::version()
    }
}

/// Measures a kernel with the given parameters: briefly, or in full.
pub(super) trait Candidates {
    /// `None` if the parameters do not make a shader that the device can run.
    async fn measure(&mut self, params: &Params, in_full: bool) -> Result<Option<Row>>;

    fn is_out_of_time(&self) -> bool;
}

fn neighbours(params: &Params) -> Vec<Params> {
    let changes: Vec<_> = params
        .iter()
        .flat_map(|(key, &value)| [(key, value * 2), (key, value / 2)])
        .filter(|change| change.1 > 0)
        .collect();
    let with = |changes: &[(&String, u32)]| {
        params
            .iter()
            .map(|(key, &value)| (key, value))
            .chain(changes.iter().copied())
            .map(|(key, value)| (key.clone(), value))
            .collect()
    };
    let pairs = changes.iter().flat_map(|a| changes.iter().filter(move |b| a.0 < b.0).map(move |b| [*a, *b]));
    changes.iter().map(|change| with(&[*change])).chain(pairs.map(|pair| with(&pair))).collect()
}

/// `seeds` are tried first; the first of them is the built-in default.
pub(super) async fn search(candidates: &mut impl Candidates, class: String, seeds: &[Params]) -> Result<Tuned> {
    let (mut seen, mut timed, mut wrong) = (Vec::new(), Vec::<(f64, Params)>::new(), 0);
    let mut spilled = 0;
    while !candidates.is_out_of_time() {
        let around_best = timed.first().map(|(_, best)| neighbours(best)).unwrap_or_default();
        let Some(params) = seeds.iter().cloned().chain(around_best).find(|params| !seen.contains(params)) else {
            break;
        };
        if let Some(row) = candidates.measure(&params, false).await? {
            wrong += usize::from(row.status == crate::Status::Wrong);
            // One that spills may win on this shape by chance, and would lose on its neighbours.
            let spills =
                params != seeds[0] && row.resources.as_ref().is_some_and(|resources| resources.spills().is_some());
            spilled += usize::from(spills && row.median_ms.is_some());
            timed.extend(row.median_ms.filter(|_| !spills).map(|ms| (ms, params.clone())));
            timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        seen.push(params);
    }

    let built_in = candidates
        .measure(&seeds[0], true)
        .await?
        .ok_or_else(|| Error::Unsupported("the kernel's own parameters do not run".to_owned()))?;
    let (mut winner, mut to_beat) = (None, built_in.median_ms.map_or(f64::MAX, |ms| ms * (1.0 - MARGIN)));
    for (_, params) in timed.iter().take_while(|(_, params)| *params != seeds[0]).take(FINALISTS) {
        if let Some(row) = candidates.measure(params, true).await?
            && let Some(ms) = row.median_ms.filter(|&ms| ms < to_beat)
        {
            (winner, to_beat) = (Some((params.clone(), row)), ms);
        }
    }
    Ok(Tuned { class, built_in, winner, tried: timed.len() + wrong + spilled, wrong })
}

struct OnDevice<'a> {
    device: &'a mut Device,
    request: Request,
    options: &'a Options,
    control: &'a Control<'a>,
    end_ms: f64,
    /// Parameters that differ may still make the same code.
    codes: Vec<Option<String>>,
}

impl Candidates for OnDevice<'_> {
    async fn measure(&mut self, params: &Params, in_full: bool) -> Result<Option<Row>> {
        self.control.stop.check()?;
        let placed = Placed::new(0, Request { params: params.clone(), ..self.request.clone() });
        let Ok(plan) = placed.plan(&self.device.runners[0], self.options) else { return Ok(None) };
        let code = shader::source_hash(&plan.launches());
        if !in_full && self.codes.contains(&code) {
            return Ok(None);
        }
        self.codes.push(code);
        let options =
            Options { iters: self.options.iters.or((!in_full).then_some(BRIEF_SAMPLES)), ..self.options.clone() };
        let outcome = execute::run(&mut self.device.runners[0], &placed, &options, None, self.control).await?;
        (self.control.emit)(Event::Finished(&outcome));
        self.device.check_not_stuck()?;
        Ok(Some(outcome.row))
    }

    fn is_out_of_time(&self) -> bool {
        now_ms() >= self.end_ms
    }
}

impl Request {
    /// The workload's one step, if a built-in kernel is to run it.
    fn tunable_step(&self) -> Result<&Step> {
        match &self.graph.steps[..] {
            [(_, step)] if !self.kernel.is_users() => Ok(step),
            _ => Err(Error::Input(format!(
                "{} cannot be tuned; tune a built-in kernel on one GEMM or attention, or try your own with --sweep",
                self.workload
            ))),
        }
    }
}

impl Schedule {
    /// One schedule for each request, as [`Device::tune`] takes them. It refuses a request that cannot be tuned.
    pub fn for_tuning(&self) -> Result<Vec<Self>> {
        let alone = |request: &Request| {
            request.tunable_step().map(|_| Self {
                requests: vec![request.clone()],
                options: self.options.clone(),
                budget: None,
                done: Vec::new(),
            })
        };
        self.requests.iter().map(alone).collect()
    }
}

impl Device {
    /// Searches the parameters of the schedule's one kernel for `budget`, and then measures the finalists again.
    pub async fn tune(&mut self, schedule: &Schedule, budget: Duration, control: &Control<'_>) -> Result<Tuned> {
        let (request, options) = (schedule.only_request("one kernel is tuned at a time")?, &schedule.options);
        let (step, target) = (request.tunable_step()?, self.runners[0].target(request, options));
        if target.backend != Backend::Wgpu {
            return Err(Error::Input(
                "`tune` is for the WGSL kernels, and this device has no wgpu back end".to_owned(),
            ));
        }
        (control.emit)(Event::Started { index: 0, total: 1, workload: &request.workload });
        let default = Placed::new(0, request.clone()).plan(&self.runners[0], options)?.steps.remove(0).code;
        let class = kernel::tuned::class(step, &default.kernel, &target);
        let request = Request { kernel: Choice::Named(default.kernel), ..request.clone() };
        let entries = request.kernel.entries(step, &target);
        let others = entries.iter().flat_map(|entry| entry.kernel.candidates(step, &target).unwrap_or_default());
        let seeds: Vec<_> = [default.params].into_iter().chain(others.take(SEEDS)).collect();
        let end_ms = now_ms() + 1e3 * budget.as_secs_f64();
        search(&mut OnDevice { device: self, request, options, control, end_ms, codes: Vec::new() }, class, &seeds)
            .await
    }

    /// From now on, steps of each [`Tuned::class`] in `tuned` get the parameters beside it.
    pub fn use_tuned(&mut self, tuned: impl IntoIterator<Item = (String, Params)>) {
        self.runners[0].target.tuned = tuned.into_iter().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    /// A kernel whose time, briefly and in full, follows a script. No time means a wrong answer.
    struct Scripted {
        time: fn(u32, u32, bool) -> Option<f64>,
        runs_left: u32,
    }

    impl Candidates for Scripted {
        async fn measure(&mut self, params: &Params, in_full: bool) -> Result<Option<Row>> {
            self.runs_left = self.runs_left.saturating_sub(1);
            let median_ms = (self.time)(params["x"], params["y"], in_full);
            let status = if median_ms.is_some() { Status::Ok } else { Status::Wrong };
            let resources =
                Some(crate::device::Resources { spill_bytes: Some(u64::from(params["y"] > 16)), ..Default::default() });
            Ok((params["x"] <= 64).then(|| Row { median_ms, status, resources, ..Row::default() }))
        }

        fn is_out_of_time(&self) -> bool {
            self.runs_left == 0
        }
    }

    fn best(time: fn(u32, u32, bool) -> Option<f64>, runs_left: u32) -> (Option<[u32; 2]>, Tuned) {
        let seed = Params::from([("x".to_owned(), 4), ("y".to_owned(), 4)]);
        let tuned = pollster::block_on(search(&mut Scripted { time, runs_left }, String::new(), &[seed])).unwrap();
        (tuned.winner.as_ref().map(|(params, _)| [params["x"], params["y"]]), tuned)
    }

    fn bowl(x: u32, y: u32, _: bool) -> Option<f64> {
        Some(f64::from(1 + x.ilog2().abs_diff(5) + y.ilog2()))
    }

    #[test]
    fn it_climbs_to_the_best_parameters_within_its_budget() {
        assert_eq!(best(bowl, 1000).0, Some([32, 1]));
        assert_eq!(best(bowl, 2).1.tried, 2);
    }

    #[test]
    fn a_wrong_candidate_cannot_win() {
        let (winner, tuned) = best(|x, y, full| bowl(x, y, full).filter(|_| x < 32), 1000);
        assert_eq!(winner, Some([16, 1]));
        assert!(tuned.wrong > 0);
    }

    #[test]
    fn a_candidate_that_spills_is_dropped_however_fast() {
        assert_eq!(best(|x, y, _| Some(f64::from(1 + x.abs_diff(4)) / f64::from(y)), 1000).0, Some([4, 16]));
    }

    #[test]
    fn a_lucky_brief_time_or_a_gain_within_the_noise_changes_nothing() {
        assert_eq!(best(|x, _, full| Some(if x == 8 && !full { 0.5 } else { 1.0 }), 1000).0, None);
        assert_eq!(best(|x, _, _| Some(if x == 8 { 0.99 } else { 1.0 }), 1000).0, None);
    }
}
