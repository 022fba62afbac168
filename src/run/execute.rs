//! The one path that every figure takes: compile, check, warm up, sample, and check again.

use super::{
    Control, Options, Phase, Shader,
    choose::{Made, choose},
    place::{Allowance, Placed},
    roofline, row,
    runner::{Open, Runner},
};
use crate::{
    Choices, Error, Result, Row, Status,
    backend::Copies,
    kernel::{Origin, harness::REFERENCE_EFFICIENCY},
    measure::{Measurement, Protocol, Timer, Warning, measure, now_ms},
    plan::{FirstRun, Loaded, Plan, Produced, Request, Sizing, Speeds, dump},
    probe::{Readings, Watched},
    shader::{self, Launch},
    verify::{Failure, Verifier},
    workload::Items,
};

/// Work is split finer at most this often when a launch proves too long.
const REPLANS: u32 = 3;

/// Even a slow row runs this often: first, five times for the checks, twice to warm up, and for three samples.
const LEAST_RUNS: f64 = 11.0;

/// The reference runs for three rounds of discriminating inputs, for the timed inputs, and twice for new ones.
const REFERENCE_RUNS: f64 = 6.0;

/// The name under which [`Speeds`] knows the reference kernels.
const REFERENCE: &str = "reference";

/// What came of one row.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// The row, as a record keeps it.
    pub row: Row,
    /// The tensors as a safetensors file, if [`Options::dump`] asked for them and the row ran.
    pub dump: Option<Vec<u8>>,
    /// The code that was compiled for it, without the harness's own kernels.
    pub shaders: Vec<Shader>,
    /// The tilings that were chosen for it just now, if its answer was right. The device keeps them for its later rows.
    pub choices: Choices,
}

/// Runs one row from end to end. `allowance` is what a suite can spare for it. Without one the size was asked
/// for by name: it takes as long as it needs, and not fitting the device is an error.
pub async fn run(
    runner: &mut Runner,
    placed: &Placed,
    options: &Options,
    allowance: Option<Allowance>,
    control: &Control<'_>,
) -> Result<Outcome> {
    let (request, options) = (&placed.request, &placed.request.options(options));
    let mut outcome = Outcome::begin(request, runner, options);
    let protocol = runner.protocol(options).sampling_at_most(allowance.map_or(f64::MAX, |it| it.sampling_ms));
    let path = async {
        let perplexity = match request.workload.for_perplexity() {
            Some(workload) => match score(runner, &placed.with_workload(workload)?, options, control).await? {
                Ok(perplexity) => Some(perplexity),
                Err(reason) => {
                    (outcome.row.status, outcome.row.reason) = (Status::Wrong, Some(reason));
                    return Ok(());
                }
            },
            None => None,
        };
        let mut running = Running::start(runner, placed, options, allowance, control, &mut outcome.row).await?;
        if options.check_only {
            running.run_untimed().await?;
        } else {
            running.measure(runner.open(control).await?, &protocol, control).await?;
        }
        running.finish(runner, request, options, control, &mut outcome).await?;
        outcome.row.perplexity = perplexity.filter(|_| outcome.row.status == Status::Ok);
        Ok(())
    };
    let Err(error) = path.await else { return Ok(outcome) };
    outcome.row.status = match error {
        Error::Unsupported(_) => Status::Skipped,
        // A sweep may hold a combination that the kernel's own assertions refuse, and a twin may refuse the
        // parameters that were meant for the WGSL kernel.
        Error::Input(_) if !request.swept.is_empty() => Status::Skipped,
        Error::Input(_) if placed.is_unasked_twin(runner) && !request.params.is_empty() => Status::Skipped,
        Error::Input(_) if request.is_ranked && request.kernel.is_users() => {
            outcome.row.warnings.push(Warning::InvalidKernel.into());
            Status::Failed
        }
        Error::TooLarge(_) if allowance.is_some() => Status::Skipped,
        Error::Driver(_) | Error::Timeout(_) => {
            runner.close(&error);
            Status::Failed
        }
        _ => return Err(error),
    };
    outcome.row.reason = Some(error.to_string());
    Ok(outcome)
}

/// The perplexity that the work of `placed` gives, or else why that work is wrong. It is checked as a row is, and not timed.
async fn score(
    runner: &mut Runner,
    placed: &Placed,
    options: &Options,
    control: &Control<'_>,
) -> Result<Result<f64, String>> {
    let options = &Options { dump: false, ..options.clone() };
    let mut outcome = Outcome::begin(&placed.request, runner, options);
    let mut running = Running::start(runner, placed, options, None, control, &mut outcome.row).await?;
    let perplexity = running.loaded.perplexity(|percent| control.enter(Phase::Scoring { percent })).await?;
    running.failure = running.failure.or(perplexity.is_none().then(|| Failure::no_numbers("in a window".to_owned())));
    running.run_untimed().await?;
    running.finish(runner, &placed.request, options, control, &mut outcome).await?;
    let why = || format!("on the text of the perplexity, {}", outcome.row.reason.clone().unwrap_or_default());
    Ok(perplexity.filter(|_| outcome.row.status == Status::Ok).ok_or_else(why))
}

impl Outcome {
    pub(super) fn begin(request: &Request, runner: &Runner, options: &Options) -> Self {
        Self {
            row: row::begin(request, runner.target.backend, options),
            dump: None,
            shaders: Vec::new(),
            choices: Choices::default(),
        }
    }
}

/// A row on its way along the path. The peaks take each stage together, so that they share one warm-up.
pub struct Running {
    loaded: Loaded,
    verifier: Verifier,
    /// What was chosen for it. That is kept only if the answer proves right.
    choices: Choices,
    first_ms: f64,
    check_ms: f64,
    /// What the discriminating inputs showed to be wrong.
    failure: Option<Failure>,
    /// The time of the whole, and of each step if there are several. A row that is already wrong is not timed.
    times: Option<(Measurement, Vec<f64>)>,
    /// For a whole model, the part of its time that the device worked.
    device_ms: Option<f64>,
    /// For a whole model, what its last timed run gave.
    produced: Option<Produced>,
    readings: Readings,
}

impl Running {
    /// Compiles the row's plan, runs it for the first time, and checks it on the discriminating inputs.
    pub async fn start(
        runner: &mut Runner,
        placed: &Placed,
        options: &Options,
        allowance: Option<Allowance>,
        control: &Control<'_>,
        row: &mut Row,
    ) -> Result<Self> {
        // Planning needs no open device, so a bad shader or size is refused at once.
        let (request, mut plan) = (&placed.request, placed.plan(runner, options)?);
        row::describe(row, &plan);
        runner.check_can_run(&plan, request.kernel.origin() == Origin::Vendor)?;
        if options.dump {
            dump::check_size(&plan.graph)?;
        }
        let (op, speeds) = (request.workload.op(), &runner.open(control).await?.speeds);
        allowance.into_iter().try_for_each(|allowance| check_time(&plan, op, speeds, allowance.work_ms))?;

        // Opening the device and measuring its peaks have told more of it.
        let mut target = runner.target(request, options);
        if plan.target != target {
            plan = Plan::new(request, &target, None)?;
        }
        let open = runner.open(control).await?;
        let spare_ms = allowance.map_or(f64::INFINITY, |it| it.choosing_ms);
        let Made { choices, spent_ms } = choose(open, request, &plan, options, spare_ms, control).await?;
        row.choose_ms = Some(spent_ms).filter(|&ms| ms > 0.0);
        target.chosen.add(&choices);

        let (mut share, mut replans) = (1.0, 0);
        let (mut loaded, first_ms) = loop {
            if replans > 0 || plan.target != target || !plan.suits(&open.speeds) {
                plan = Plan::new(request, &target, Some(Sizing { speeds: &open.speeds, share, seed: options.seed }))?;
            }
            row::describe(row, &plan);
            control.enter(Phase::Compiling);
            let mut loaded = Loaded::new(&open.connection, plan.clone(), options.setup(), &control.stop).await?;
            match loaded.first_run(replans < REPLANS && !plan.is_synthetic()).await? {
                FirstRun::Took { wall_ms } => break (loaded, wall_ms),
                FirstRun::Overran { ms } => share = finer_share(&plan, &open.speeds, share, ms),
            }
            replans += 1;
        };
        control.enter(Phase::Checking);
        let start_ms = now_ms();
        let mut verifier = Verifier::new(share * open.speeds.flops_per_launch(op, REFERENCE, REFERENCE_EFFICIENCY));
        let failure = verifier.discriminate(&mut loaded).await?;
        let check_ms = now_ms() - start_ms;
        loaded.reset(Copies::Rotate).await?;
        loaded.load_given(|percent| control.enter(Phase::Loading { percent })).await?;
        let failure = failure.or(verifier.rehearse(&mut loaded).await?);
        Ok(Self {
            loaded,
            verifier,
            choices,
            first_ms,
            check_ms,
            failure,
            times: None,
            device_ms: None,
            produced: None,
            readings: Readings::default(),
        })
    }

    async fn run_untimed(&mut self) -> Result<()> {
        self.loaded.submit(1, Copies::First).await?;
        self.produced = self.loaded.produced().await?;
        Ok(())
    }

    /// Warms up and samples. Nothing may compile or verify in here, since the device's clock would drop.
    pub async fn measure(&mut self, open: &mut Open, protocol: &Protocol, control: &Control<'_>) -> Result<()> {
        if self.failure.is_some() {
            return self.run_untimed().await;
        }
        control.enter(Phase::Measuring);
        // A load that leaves the arithmetic units idle lets their clock drop, and is none the slower for it.
        let watch_clock = protocol.watch_clock && self.loaded.plan.flops() > 0.0;
        let involves_host =
            self.loaded.plan.graph.turns.is_some() || self.loaded.plan.launches().iter().any(Launch::is_transfer);
        let timer = if involves_host { &mut Timer::Wall(Warning::NoTimer) } else { &mut open.timer };
        let mut load = Watched::new(&mut self.loaded, open.monitor.as_ref(), &mut open.clock_watch);
        let mut whole = measure(&mut load, timer, &Protocol { watch_clock, ..protocol.clone() }).await?;
        self.readings = load.readings();
        self.produced = self.loaded.produced().await?;
        // The wall clock is the right one for a transfer or a whole model, so using it is no cause for a warning.
        whole.warnings.retain(|warning| !involves_host || *warning != Warning::NoTimer);
        whole.warnings.extend((!open.clock_watch.is_right).then_some(Warning::ClockUnchecked));
        whole.warnings.extend(open.connection.take_lacked_graph().then_some(Warning::NoGraph));
        if open.timer == Timer::Device {
            self.device_ms = self.loaded.device_ms().await?;
        }
        let steps_ms =
            if self.loaded.steps.len() > 1 { self.loaded.time_steps(&whole, &open.timer).await? } else { Vec::new() };
        self.times = Some((whole, steps_ms));
        Ok(())
    }

    /// Checks what the timed launches wrote, and only then gives the row its figures.
    pub async fn finish(
        self,
        runner: &mut Runner,
        request: &Request,
        options: &Options,
        control: &Control<'_>,
        Outcome { row, dump, shaders, choices: kept }: &mut Outcome,
    ) -> Result<()> {
        let Self {
            mut loaded,
            mut verifier,
            choices,
            first_ms,
            check_ms,
            mut failure,
            times,
            device_ms,
            produced,
            readings,
        } = self;
        control.enter(Phase::Checking);
        let start_ms = now_ms();
        let (real, as_a_whole) = verifier.check(&mut loaded, produced.as_ref()).await?;
        failure = failure.or(as_a_whole);
        let check_ms = check_ms + now_ms() - start_ms;
        if options.dump {
            *dump = Some(dump::safetensors(&mut loaded, &row.id).await?);
        }
        let start_ms = now_ms();
        // A synthetic load has no inputs to change, and its answer already counts its runs.
        if let Some((whole, _)) = &times
            && failure.is_none()
            && !loaded.plan.is_synthetic()
            && real.iter().all(|verdict| verdict.fault.is_none())
        {
            failure = verifier.check_unseen(&mut loaded, whole).await?;
        }
        row.check_ms = Some(check_ms + now_ms() - start_ms).filter(|&ms| ms > 0.0);
        let is_wrong = failure.is_some() || real.iter().any(|verdict| verdict.fault.is_some());
        let was_cut_short = is_wrong && request.kernel.is_users() && verifier.meets_loop_cap(&mut loaded).await?;
        let (plan, open) = (&loaded.plan, runner.open(control).await?);
        *shaders = shader::programs(&plan.launches()).into_iter().map(|it| Shader::new(it, plan, options)).collect();
        row.resources = loaded.resources(times.as_ref().map_or(&[], |(_, steps_ms)| steps_ms));
        let spills = row.resources.as_ref().and_then(|resources| resources.spills());
        row.warnings.extend(spills.map(|bytes| Warning::Spills { bytes }.into()));
        let (reference_flops, reference_ms) = verifier.reference_work;
        open.speeds.learn(request.workload.op(), REFERENCE, reference_flops, reference_ms);
        row::verdicts(row, plan, &real, failure);
        if was_cut_short {
            row::blame_loop_cap(row);
        } else {
            row::hint(row, plan, &request.kernel, &real);
        }
        row::text(row, plan, produced.as_ref());
        if let (Status::Ok, Some((whole, steps_ms))) = (row.status, times) {
            for (step, &ms) in plan.steps.iter().zip(steps_ms.iter().chain([&whole.median_ms])) {
                open.speeds.learn(step.op, &step.code.kernel, step.flops, ms);
            }
            row::times(row, plan, &whole, first_ms, loaded.compile_ms);
            let passes = plan.graph.passes() as f64;
            let made =
                row.generated_tokens.as_ref().map(|it| Items::Tokens(it.len() as u64 * row.size("batch").unwrap_or(1)));
            row::breakdown(
                row,
                made.or(request.workload.items()),
                &steps_ms.iter().map(|ms| ms * passes).collect::<Vec<_>>(),
            );
            row.device_ms = device_ms;
            readings.report(row);
            let watts = row.sensors.as_ref().and_then(|sensors| sensors.power_w).filter(|_| row.model.is_some());
            row.joules_per_token = watts.zip(row.tokens_per_s).map(|(watts, rate)| watts / rate);
            roofline::place(row, plan, &runner.peaks);
            if !options.no_tuned {
                runner.target.chosen.add(&choices);
                *kept = choices;
            }
        }
        Ok(())
    }
}

/// Refuses a row that would not fit in what its suite can spare. A synthetic load is sized to be short.
fn check_time(plan: &Plan, op: &str, speeds: &Speeds, allowance_ms: f64) -> Result<()> {
    let reference_ms = plan.flops() / plan.graph.passes() as f64 / speeds.rate(op, REFERENCE, REFERENCE_EFFICIENCY);
    let needed_ms = LEAST_RUNS * plan.graph.passes() as f64 * plan.expected_ms(speeds).iter().sum::<f64>()
        + REFERENCE_RUNS * reference_ms;
    let why = match allowance_ms {
        _ if plan.is_synthetic() => return Ok(()),
        ..=0.0 => "the suite's time was used up",
        _ if needed_ms > allowance_ms => "too slow on this device for the suite's time budget",
        _ => return Ok(()),
    };
    Err(Error::Unsupported(format!("{why}; ask for this size by name to run it")))
}

/// The share of the usual work per launch at which a launch that took `ms` would take half a submission.
fn finer_share(plan: &Plan, speeds: &Speeds, share: f64, ms: f64) -> f64 {
    let aim_ms = Protocol::SUBMISSION_MS / 2.0;
    // A step that was not split at all held less than its share.
    let held = share.min(plan.expected_ms(speeds).into_iter().fold(0.0, f64::max) / aim_ms);
    held * aim_ms / ms
}
