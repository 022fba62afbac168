//! Chooses the tilings of a row on the open device: the cost model's first that does not spill, unless one of the few
//! that the model cannot tell from it proves faster.

mod pick;
#[cfg(test)]
mod tests;

use self::pick::{Bench, Picked, Stopwatch, pick};
use super::{
    Control, Device, Options, Phase,
    runner::{Open, Runner},
};
use crate::{
    Choices, Error, Result, Row,
    device::{Backend, Chosen, ChosenBy, Timing},
    kernel::{Choice, Entry, planner::first_piece},
    measure::{POWER_CAP_SLOWDOWN, contest::Entrants, now_ms},
    plan::{Plan, PlannedStep, Request, Setup, Trial},
    probe::ClockWatch,
    shader::{self, Params},
    workload::Step,
};

/// No step's rivals get longer than this, however much time the run has.
const STEP_MS: f64 = 2500.0;

/// Of a step that would run for longer than this, only a piece is timed. That still fills the device many times over.
const PIECE_MS: f64 = 25.0;

/// A step with a smaller share of its row's expected time has nothing timed: the row could not show the gain.
const LEAST_SHARE: f64 = 0.01;

/// The steps of `plan` that a built-in kernel computes with a tiling of its own choosing. Each is one of a kind.
fn choosable(plan: &Plan) -> impl Iterator<Item = (usize, &PlannedStep, &Step)> {
    plan.steps.iter().enumerate().filter_map(|(index, planned)| match planned.parts() {
        [step @ (Step::Gemm(_) | Step::Conv(_) | Step::Attention(_))]
            if planned.is_distinct && planned.code.chosen_by.is_some_and(|by| by <= ChosenBy::Timing) =>
        {
            Some((index, planned, step))
        }
        _ => None,
    })
}

/// What came of choosing for a row.
#[derive(Default)]
pub(super) struct Made {
    pub choices: Choices,
    /// The time that went into rivals.
    pub spent_ms: f64,
}

/// Chooses for each step of `plan` that has no choice yet, and takes about `spare_ms` at most to time rivals.
pub(super) async fn choose(
    open: &mut Open,
    request: &Request,
    plan: &Plan,
    options: &Options,
    spare_ms: f64,
    control: &Control<'_>,
) -> Result<Made> {
    let (target, mut made) = (&plan.target, Made::default());
    if target.is_software() || target.backend == Backend::Cpu {
        return Ok(made);
    }
    let (expected_ms, mut steps) = (plan.expected_ms(&open.speeds), Vec::new());
    for (index, planned, step) in choosable(plan) {
        let key = request.kernel.key(step, target);
        let is_made = |it: &Chosen| (&it.kernel, &it.params) == (&planned.code.kernel, &planned.code.params);
        if !target.chosen.0.get(&key).is_some_and(is_made) && steps.iter().all(|it: &(_, _, String)| it.2 != key) {
            let alike = plan.steps.iter().filter(|it| (it.op, it.flops) == (planned.op, planned.flops)).count();
            steps.push((alike as f64 * expected_ms[index] / expected_ms.iter().sum::<f64>(), index, key));
        }
    }
    // The steps that matter most come first, in case the time runs out.
    steps.sort_by(|a, b| b.0.total_cmp(&a.0));
    // A driver that runs no shader, or runs it wrongly, has no times to go by.
    let may_time = !options.no_tuned && !options.check_only && open.clock_watch.is_right;
    // Most of the first choices will stand, and they compile side by side.
    let start_ms = now_ms();
    if steps.len() > 1 {
        control.enter(Phase::Compiling);
        open.connection.compile_ahead(&plan.launches(), options.setup().checks).await?;
    }
    // Rivals take about as long. A slow compiler must still leave them a try.
    let compile_ms = (now_ms() - start_ms).min(STEP_MS / 3.0);
    for (share, index, key) in steps {
        let (step, step_ms) = (&plan.steps[index].parts()[0], expected_ms[index]);
        let entries = request.kernel.entries(step, target);
        let offers: Vec<_> = entries.iter().map(|entry| entry.offers(step, target)).collect();
        let Some(first) = offers.iter().position(|offers| !offers.is_empty()) else { continue };
        let has_rivals = offers[first].len() > 1 && offers[first][0].price.is_some();
        let is_timed = may_time && has_rivals && share >= LEAST_SHARE && made.spent_ms < spare_ms;
        // A kernel without prices that was asked for by name runs as it orders itself.
        let has_others =
            offers.iter().flatten().nth(1).is_some() && offers.iter().flatten().any(|it| it.price.is_some());
        if !(is_timed || (has_others && open.connection.tells_resources())) {
            continue;
        }
        control.enter(Phase::Choosing);
        let piece = first_piece(step, entries[first].kernel, step.flops() * PIECE_MS / step_ms);
        // Inputs are cold whatever the row's are, so that one choice serves both.
        let setup = Setup { cold: is_timed, ..options.setup() };
        let Open { connection, timer, clock_watch, .. } = open;
        let trial = Trial::new(connection, &plan.graph, &piece, target, setup, &control.stop);
        let (spare_ms, run_ms) = (STEP_MS.min(spare_ms - made.spent_ms), step_ms * piece.flops() / step.flops());
        let stopwatch = is_timed.then_some(Stopwatch { timer, spare_ms, run_ms, compile_ms });
        let mut bench = OnDevice { trial, entries: &entries, clock_watch, at_once: connection.compiles_at_once() };
        match pick(&mut bench, &offers, stopwatch).await {
            Ok(Some(Picked { kernel, params, by, spent_ms })) => {
                made.choices.0.insert(key, Chosen { kernel: entries[kernel].name.to_owned(), params, by });
                made.spent_ms += spent_ms;
            }
            // The row itself may still fit, and will say so if it does not.
            Ok(None) | Err(Error::TooLarge(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(made)
}

struct OnDevice<'a> {
    trial: Trial,
    entries: &'a [Entry<'a>],
    clock_watch: &'a mut ClockWatch,
    at_once: usize,
}

impl Entrants for OnDevice<'_> {
    async fn run(&mut self, entrant: usize, repeats: u32) -> Result<Timing> {
        self.trial.run(entrant, repeats).await
    }
}

impl Bench for OnDevice<'_> {
    async fn compile(&mut self, kernel: usize, all: &[&Params]) -> Result<Vec<Option<usize>>> {
        self.trial.add(&self.entries[kernel], all).await
    }

    fn compiles_at_once(&self) -> usize {
        self.at_once
    }

    fn spills(&mut self, entrant: usize) -> bool {
        self.trial.resources(entrant).is_some_and(|resources| resources.spills().is_some())
    }

    async fn warm_up(&mut self, until_ms: f64) -> Result<()> {
        self.trial.fill().await?;
        // Each reading is a load as well.
        while self.clock_watch.slowdown().await? > POWER_CAP_SLOWDOWN && now_ms() < until_ms {}
        Ok(())
    }

    fn now_ms(&self) -> f64 {
        now_ms()
    }
}

impl Runner {
    /// The choices that an earlier run made for `row`.
    fn choices_of(&self, row: &Row) -> Option<Choices> {
        row.chosen_by
            .as_ref()
            .filter(|_| row.backend == self.target.backend.to_string() && row.overridden.is_none())?;
        let kernel = row.kernel.clone().filter(|_| row.is_named()).map_or(Choice::Best, Choice::Named);
        let request = Request::new(row.id.parse().ok()?, row.input_range as f32).ok()?.with_kernel(kernel);
        let (portable, no_matrix) = (row.portable || row.is_experimental(), row.no_matrix == Some(true));
        let options = Options { portable, no_matrix, no_tuned: true, ..Options::default() };
        let plan = Plan::new(&request, &self.target(&request, &options), None).ok()?;
        let chosen = |(_, planned, step): (_, &PlannedStep, _)| {
            let (kernel, params, by) = match row.steps.iter().find(|it| it.name == planned.name) {
                Some(it) => (&it.kernel, &it.params, &it.chosen_by),
                None => (row.kernel.as_ref()?, &row.params, &row.chosen_by),
            };
            let by = by.as_ref()?.parse().ok().filter(|&by| by <= ChosenBy::Timing)?;
            let params = serde_json::from_value(params.clone().into()).ok()?;
            Some((request.kernel.key(step, &plan.target), Chosen { kernel: kernel.clone(), params, by }))
        };
        Some(Choices(choosable(&plan).filter_map(chosen).collect()))
    }
}

impl Device {
    /// From now on, the steps that `choices` has get those tilings, and nothing is timed for them.
    pub fn use_choices(&mut self, choices: &Choices) {
        self.runners.iter_mut().for_each(|runner| runner.target.chosen.add(choices));
    }

    /// Names all that [`Choices`] depend on: the device, its driver, what the user has changed of it, and our shaders.
    pub fn choices_version(&self) -> String {
        let info = &self.info;
        let overrides: String = info.overrides.iter().map(|(name, value)| format!(", {name} {value}")).collect();
        let (driver, shaders) = (info.driver.as_deref().unwrap_or_default(), shader::templates::version());
        format!("{}, {} {driver}{overrides}, shaders {shaders}", info.name, info.api)
    }

    /// Keeps the choices of `rows`, which a run that is now resumed has measured.
    pub(super) fn keep_choices_of(&mut self, rows: &[Row]) {
        for runner in self.runners.iter_mut().filter(|runner| !runner.target.is_software()) {
            let kept: Vec<_> = rows.iter().filter_map(|row| runner.choices_of(row)).collect();
            kept.iter().for_each(|choices| runner.target.chosen.add(choices));
        }
    }
}
