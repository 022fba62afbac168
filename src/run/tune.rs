//! The search for a kernel's best parameters on one device.
//!
//! It climbs from the best set so far to its neighbours: each parameter doubled or halved, alone or
//! with another. Every candidate is a whole row, so a wrong one has no time and cannot win.

use super::{Control, Device, Event, Layout, Options, Request, row};
use crate::{
    Error, Result, Row,
    kernel::{self, Choice, Params},
    workload::{Graph, Step},
};

/// Samples of a candidate. Finalists get the usual stopping rule.
const BRIEF_SAMPLES: u32 = 10;

const FINALISTS: usize = 3;

/// A winner must beat the built-in parameters by more than two runs of the same ones differ.
const MARGIN: f64 = 0.02;

/// What a search found for one workload.
pub struct Tuned {
    /// See [`kernel::tuned::class`].
    pub class: String,
    pub built_in: Row,
    pub winner: Option<(Params, Row)>,
    pub tried: usize,
    pub wrong: usize,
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
    while !candidates.is_out_of_time() {
        let around_best = timed.first().map(|(_, best)| neighbours(best)).unwrap_or_default();
        let Some(params) = seeds.iter().cloned().chain(around_best).find(|params| !seen.contains(params)) else {
            break;
        };
        if let Some(row) = candidates.measure(&params, false).await? {
            wrong += usize::from(row.status == crate::Status::Wrong);
            timed.extend(row.median_ms.map(|ms| (ms, params.clone())));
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
    Ok(Tuned { class, built_in, winner, tried: timed.len() + wrong, wrong })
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
        self.control.check_stop()?;
        let request = Request { params: params.clone(), ..self.request.clone() };
        let graph = request.workload.graph(self.options.input_range)?;
        let Ok(layout) = Layout::whole(&graph, &request, &self.device.target(self.options)) else { return Ok(None) };
        let code = kernel::source_hash(&layout.launches());
        if !in_full && self.codes.contains(&code) {
            return Ok(None);
        }
        self.codes.push(code);
        let options =
            Options { iters: self.options.iters.or((!in_full).then_some(BRIEF_SAMPLES)), ..self.options.clone() };
        let outcome = row::run(&mut self.device.benches[0], &request, &options, None, self.control).await?;
        (self.control.emit)(Event::Finished(&outcome));
        self.device.check_not_stuck()?;
        Ok(Some(outcome.row))
    }

    fn is_out_of_time(&self) -> bool {
        self.control.now_ms() >= self.end_ms
    }
}

impl Request {
    /// The one step of `graph`, if a built-in kernel is to run it.
    pub fn tunable_step<'a>(&self, graph: &'a Graph) -> Result<&'a Step> {
        match &graph.steps[..] {
            [(_, step)] if !self.kernel.is_users() => Ok(step),
            _ => Err(Error::Input(format!(
                "{} cannot be tuned; tune a built-in kernel on one GEMM or attention, or try your own with --sweep",
                self.workload
            ))),
        }
    }
}

impl Device {
    /// Searches for `budget_ms`, then measures the finalists again.
    pub(crate) async fn tune(
        &mut self,
        request: &Request,
        options: &Options,
        budget_ms: f64,
        control: &Control<'_>,
    ) -> Result<Tuned> {
        let (graph, target) = (request.workload.graph(options.input_range)?, self.target(options));
        let step = request.tunable_step(&graph)?;
        let default = Layout::whole(&graph, request, &target)?.steps.remove(0);
        let seeds: Vec<_> =
            [default.params].into_iter().chain(kernel::candidates(&default.kernel, step, &target)).collect();
        let class = kernel::tuned::class(step, &default.kernel, &target);
        let request = Request { kernel: Choice::Named(default.kernel), ..request.clone() };
        let end_ms = control.now_ms() + budget_ms;
        search(&mut OnDevice { device: self, request, options, control, end_ms, codes: Vec::new() }, class, &seeds)
            .await
    }

    /// From now on, steps of each class in `tuned` get its parameters.
    pub(crate) fn use_tuned(&mut self, tuned: impl IntoIterator<Item = (String, Params)>) {
        self.benches[0].target.tuned = tuned.into_iter().collect();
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
            Ok((params["x"] <= 64).then(|| Row { median_ms, status, ..Row::default() }))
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
    fn a_lucky_brief_time_or_a_gain_within_the_noise_changes_nothing() {
        assert_eq!(best(|x, _, full| Some(if x == 8 && !full { 0.5 } else { 1.0 }), 1000).0, None);
        assert_eq!(best(|x, _, _| Some(if x == 8 { 0.99 } else { 1.0 }), 1000).0, None);
    }
}
