//! The one path for every figure: lay out, compile, check, measure, check again, record.

use super::{
    Control, Layout, Options, Request,
    bench::Bench,
    dump,
    pace::Pace,
    peak, report, synthetic,
    trial::{FirstRun, Trial},
    worklist::Allowance,
};
use crate::{
    Error, Result, Row, Status,
    kernel::{self, check::REFERENCE_EFFICIENCY, source::text},
    measure::Protocol,
    verify::Verifier,
    workload::Graph,
};

/// How often work is split finer when a launch proves too long.
const REPLANS: u32 = 3;

/// Even a slow row runs this often: first, for the check, twice to warm up, and three samples.
const LEAST_RUNS: f64 = 7.0;

/// The reference runs for the discriminating inputs, and for the real ones.
const REFERENCE_RUNS: f64 = 2.0;

/// The name under which [`Pace`] knows the reference kernels.
const REFERENCE: &str = "reference";

pub struct Outcome {
    pub row: Row,
    /// The tensors as safetensors, if the options ask for them and the row ran.
    pub dump: Option<Vec<u8>>,
}

/// `allowance` is what a suite can spare for this row. Without one the size was asked for by
/// name: it takes as long as it needs, and not fitting is an error.
pub async fn run(
    bench: &mut Bench,
    request: &Request,
    options: &Options,
    allowance: Option<Allowance>,
    control: &Control<'_>,
) -> Result<Outcome> {
    run_graph(bench, &request.workload.graph(options.input_range)?, request, options, allowance, control).await
}

pub(super) async fn run_graph(
    bench: &mut Bench,
    graph: &Graph,
    request: &Request,
    options: &Options,
    allowance: Option<Allowance>,
    control: &Control<'_>,
) -> Result<Outcome> {
    let mut outcome = Outcome { row: report::begin(request, bench.target.runtime, options), dump: None };
    let Err(error) = attempt(bench, graph, request, options, allowance, control, &mut outcome).await else {
        return Ok(outcome);
    };
    outcome.row.status = match error {
        Error::Unsupported(_) => Status::Skipped,
        // Such as a combination that the kernel's own assertions refuse.
        Error::Input(_) if !request.swept.is_empty() => Status::Skipped,
        Error::TooLarge(_) if allowance.is_some() => Status::Skipped,
        Error::Driver(_) | Error::Timeout(_) => {
            bench.close(&error);
            Status::Failed
        }
        _ => return Err(error),
    };
    outcome.row.reason = Some(error.to_string());
    Ok(outcome)
}

async fn attempt(
    bench: &mut Bench,
    graph: &Graph,
    request: &Request,
    options: &Options,
    allowance: Option<Allowance>,
    control: &Control<'_>,
    Outcome { row, dump }: &mut Outcome,
) -> Result<()> {
    let (target, mut protocol, op) = (bench.target(options), bench.protocol(options), request.workload.op());
    if let Some(allowance) = allowance {
        protocol = protocol.sampling_at_most(allowance.sampling_ms);
    }
    if request.workload.synthetic().is_some() {
        return synthetic::attempt(bench, &request.workload, options, &protocol, control, row).await;
    }
    // This much needs no open device, so a bad shader or size is refused at once.
    let whole = Layout::whole(graph, request, &target)?;
    report::kernels(row, graph, &whole, &target);
    bench.check_wave_size(|| kernel::programs(&whole.launches()).iter().any(|it| works_across_lanes(&it.source)))?;
    if options.dump {
        dump::check_size(graph)?;
    }
    if let Some(trial) = bench.library_trial.as_ref().filter(|_| request.kernel.is_library()) {
        (**trial).clone()?;
    }
    let open = bench.open(control).await?;
    if let Some(allowance) = allowance {
        check_time(graph, op, &whole, &open.pace, allowance.work_ms)?;
    }

    let stop = || control.check_stop();
    let reference_flops = open.pace.flops_per_launch(op, REFERENCE, REFERENCE_EFFICIENCY);
    let (mut share, mut replans) = (1.0, 0);
    let (layout, mut trial, first_ms) = loop {
        let layout = Layout::paced(graph, request, &target, &open.pace, share)?;
        let verifier = Verifier::new(&target, options.seed, reference_flops * share, &stop);
        let mut trial = Trial::compile(open, graph, &layout, (&target, options), verifier, control).await?;
        match trial.first_run(replans < REPLANS).await? {
            FirstRun::Took { wall_ms } => break (layout, trial, wall_ms),
            FirstRun::Overran { ms } => share = finer_share(graph, &layout, &open.pace, share, ms),
        }
        replans += 1;
    };
    report::kernels(row, graph, &layout, &target);
    report::launches(row, &layout);

    let checking = control.now_ms();
    let discriminating = trial.discriminate(&layout).await?;
    let mut check_ms = control.now_ms() - checking;
    let measurement = if discriminating.iter().all(|verdict| verdict.fault.is_none()) {
        let whole = trial.measure(open, &protocol).await?;
        let steps_ms = if graph.steps.len() > 1 { trial.time_steps(&whole).await? } else { Vec::new() };
        Some((whole, steps_ms))
    } else {
        trial.run_untimed().await?;
        None
    };
    let checking = control.now_ms();
    let real = trial.check(&layout).await?;
    check_ms += control.now_ms() - checking;
    row.check_ms = (check_ms > 0.0).then_some(check_ms);
    if options.dump {
        *dump = Some(dump::safetensors(&mut trial.job, graph, &row.id).await?);
    }

    let (reference_flops, reference_ms) = trial.verifier.reference_work;
    open.pace.learn(op, REFERENCE, reference_flops, reference_ms);
    report::verdicts(row, graph, &real, &discriminating);
    report::hint(row, graph, &request.kernel);
    if let (Status::Ok, Some((measurement, steps_ms))) = (row.status, measurement) {
        let times = steps_ms.iter().chain([&measurement.median_ms]);
        for (((_, step), lowered), &ms) in graph.steps.iter().zip(&layout.steps).zip(times) {
            open.pace.learn(step.name(), &lowered.kernel, step.flops(), ms);
        }
        report::times(row, (graph.flops(), graph.bytes_moved()), &measurement, first_ms, trial.compile_ms);
        report::breakdown(row, request.workload.items(), &steps_ms);
        open.watch.report(row);
        peak::roofs::place(row, graph, &layout, &bench.peaks);
    }
    Ok(())
}

/// Whether WGSL calls a function such as `subgroupAdd` or `coopLoad`.
fn works_across_lanes(source: &str) -> bool {
    let is_call =
        |word: &str, prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
    text::words(&text::without_comments(source)).any(|word| is_call(word, "subgroup") || is_call(word, "coop"))
}

/// The time that each step is expected to take.
fn expected_ms<'a>(graph: &'a Graph, layout: &'a Layout, pace: &'a Pace) -> impl Iterator<Item = f64> + 'a {
    let steps = graph.steps.iter().zip(&layout.steps);
    steps.map(|((_, step), lowered)| step.flops() / pace.rate(step.name(), &lowered.kernel, lowered.least_efficiency))
}

fn check_time(graph: &Graph, op: &str, layout: &Layout, pace: &Pace, allowance_ms: f64) -> Result<()> {
    let reference_ms = graph.flops() / pace.rate(op, REFERENCE, REFERENCE_EFFICIENCY);
    let needed_ms = LEAST_RUNS * expected_ms(graph, layout, pace).sum::<f64>() + REFERENCE_RUNS * reference_ms;
    let why = match allowance_ms {
        ..=0.0 => "the suite's time was used up",
        _ if needed_ms > allowance_ms => "too slow on this device for the suite's time budget",
        _ => return Ok(()),
    };
    Err(Error::Unsupported(format!("{why}; ask for this size by name to run it")))
}

/// The share of the usual work per launch at which one that took `ms` comes to half a submission.
fn finer_share(graph: &Graph, layout: &Layout, pace: &Pace, share: f64, ms: f64) -> f64 {
    let aim_ms = Protocol::SUBMISSION_MS / 2.0;
    // A step that was not split at all held less than its share.
    let held = share.min(expected_ms(graph, layout, pace).fold(0.0, f64::max) / aim_ms);
    held * aim_ms / ms
}
