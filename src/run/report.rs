//! Fills in a row as its results come in.

use serde_json::{Map, Value};

use super::{Layout, Options, Request};
use crate::{
    Accuracy, Note, Row, Status,
    backend::Checks,
    device::{Runtime, Target},
    kernel::{self, Choice, Params},
    measure::{Measurement, Warning, stats},
    record::StepResult,
    units,
    verify::Verdict,
    workload::{Graph, Items, Synthetic},
};

pub fn begin(request: &Request, backend: Runtime, options: &Options) -> Row {
    let (workload, precision) = (&request.workload, request.workload.precision());
    Row {
        id: workload.to_string(),
        op: workload.op().to_owned(),
        shape: workload.shape(),
        dtype: precision.input.to_string(),
        acc: precision.acc.to_string(),
        out_dtype: precision.output.to_string(),
        backend: backend.to_string(),
        kernel: workload.synthetic().map(Synthetic::kernel).or(request.kernel.name().map(str::to_owned)),
        sweep: request.swept.clone(),
        runtime_checks: (request.kernel.is_users() && backend == Runtime::Wgpu)
            .then(|| options.checks() != Checks::None),
        params: params(&request.params),
        seed: options.seed,
        input_range: units::decimal(options.input_range),
        cache: options.cache,
        portable: options.portable && backend == Runtime::Wgpu,
        warnings: workload.caveats().into_iter().map(|what| note(&Warning::NotModelled { what })).collect(),
        rung: request.rung.as_ref().map(|rung| rung.name.clone()),
        rung_base: request.rung.as_ref().and_then(|rung| rung.base.clone()),
        ..Row::default()
    }
}

fn params(params: &Params) -> Map<String, Value> {
    params.iter().map(|(key, &value)| (key.clone(), value.into())).collect()
}

/// A workload of several steps names each of its kernels, and keeps their parameters with the steps.
pub fn kernels(row: &mut Row, graph: &Graph, layout: &Layout, target: &Target) {
    let mut names: Vec<&str> = Vec::new();
    for step in &layout.steps {
        if !names.contains(&step.kernel.as_str()) {
            names.push(&step.kernel);
        }
    }
    row.kernel = Some(names.join("+"));
    row.storage = layout.tensors.iter().any(|(_, tensor)| target.packs(tensor.dtype)).then(|| "packed".to_owned());
    row.peak_mem_mb = Some(
        graph.peak_bytes().saturating_add(layout.tensors.bytes() - graph.tensors.bytes()) as f64 / f64::from(1 << 20),
    );
    row.tuned = layout.steps.iter().any(|step| step.tuned).then_some(true);
    row.intensity = Some(graph.flops() / graph.bytes_moved());
    if let [only] = &layout.steps[..] {
        row.params = params(&only.params);
        row.arithmetic = only.arithmetic.map(|unit| unit.to_string());
    } else {
        let steps = graph.steps.iter().zip(&layout.steps).map(|((name, _), step)| StepResult {
            name: name.clone(),
            kernel: step.kernel.clone(),
            params: params(&step.params),
            ..StepResult::default()
        });
        row.steps = steps.collect();
    }
}

pub fn launches(row: &mut Row, layout: &Layout) {
    let launches = layout.launches();
    row.shader_hash = kernel::source_hash(&launches);
    row.launches = Some(launches.len() as u64);
}

/// Sets the status. The error is that of the first wrong step, or of the one nearest its bound.
pub fn verdicts(row: &mut Row, graph: &Graph, real: &[Verdict], discriminating: &[Verdict]) {
    let accuracy = |verdict: &Verdict| Accuracy { value: verdict.error, bound: verdict.bound, unknown: Map::new() };
    for (step, verdict) in row.steps.iter_mut().zip(real) {
        step.error = Some(accuracy(verdict));
    }
    let rounds = [(real, ""), (discriminating, "on the discriminating inputs, ")];
    let checks = rounds
        .into_iter()
        .flat_map(|(verdicts, round)| verdicts.iter().zip(&graph.steps).map(move |pair| (pair, round)));
    for ((verdict, (name, _)), round) in checks {
        if let Some(fault) = &verdict.fault {
            let step = if graph.steps.len() > 1 { format!("in step `{name}`, ") } else { String::new() };
            (row.status, row.reason, row.error) =
                (Status::Wrong, Some(format!("{step}{round}{fault}")), Some(accuracy(verdict)));
            return;
        }
    }
    row.status = Status::Ok;
    row.error = real.iter().max_by(|a, b| a.share_of_bound().total_cmp(&b.share_of_bound())).map(accuracy);
}

/// Adds to a wrong row's reason what its user's file does not know of.
pub fn hint(row: &mut Row, graph: &Graph, kernel: &Choice) {
    let (Choice::User(kernel), Some(reason)) = (kernel, &mut row.reason) else { return };
    let own = graph.steps.iter().map(|(_, step)| step).filter(|step| kernel.computes(step));
    if let Some(names) = own.map(|step| kernel.overlooked(step)).find(|names| !names.is_empty()) {
        *reason += &format!(". The file never names {}, which this workload sets", names.join(" or "));
    }
}

pub fn times(row: &mut Row, (flops, bytes): (f64, f64), measurement: &Measurement, first_ms: f64, compile_ms: f64) {
    let Measurement { samples_ms, median_ms, .. } = measurement;
    let known = |ms: f64| (ms > 0.0).then_some(ms);
    row.median_ms = Some(*median_ms);
    row.mean_ms = Some(stats::mean(samples_ms));
    row.min_ms = samples_ms.iter().copied().reduce(f64::min);
    row.ci95_ms = measurement.ci95_ms;
    row.samples_ms.clone_from(samples_ms);
    row.timer = Some(measurement.timer.name().to_owned());
    row.stopped_by = Some(measurement.stopped_by.to_string());
    (row.wall_ms, row.first_ms, row.compile_ms) = (known(measurement.wall_ms), known(first_ms), known(compile_ms));
    row.tflops = (flops > 0.0).then(|| flops / median_ms / 1e9);
    row.gbps = (bytes > 0.0).then(|| bytes / median_ms / 1e6);
    row.warnings.extend(measurement.warnings.iter().map(note));
}

/// What follows from the row's time, and the times of its steps.
pub fn breakdown(row: &mut Row, items: Option<Items>, steps_ms: &[f64]) {
    let each_second = |count: u64| row.median_ms.map(|ms| count as f64 * 1e3 / ms);
    match items {
        Some(Items::Tokens(count)) => row.tokens_per_s = each_second(count),
        Some(Items::Images(count)) => row.images_per_s = each_second(count),
        None => {}
    }
    for (step, &ms) in row.steps.iter_mut().zip(steps_ms) {
        step.median_ms = Some(ms);
    }
    row.steps_sum_ms = (!steps_ms.is_empty()).then(|| steps_ms.iter().sum());
}

pub fn note(warning: &Warning) -> Note {
    Note { code: warning.code().to_owned(), message: warning.to_string(), unknown: Map::new() }
}
