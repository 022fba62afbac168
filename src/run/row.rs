//! Writes a row's outcome down as a record's row, a part at a time as the results come in.

use serde_json::{Map, Value};

use super::Options;
use crate::{
    Accuracy, Note, Row, Status,
    backend::Checks,
    device::{Backend, ChosenBy},
    format::Format,
    kernel::{Choice, Origin, planner::Split},
    measure::{Measurement, Warning, stats},
    plan::{Plan, Produced, Request},
    record::StepResult,
    shader::{self, Arithmetic, Params},
    units,
    verify::{Failure, Fault, Verdict, cause, typical_bound},
    workload::{Items, Synthetic},
};

pub fn begin(request: &Request, backend: Backend, options: &Options) -> Row {
    let (workload, precision) = (&request.workload, request.workload.precision());
    let caveats = workload.caveats().into_iter().map(|what| Warning::NotModelled { what });
    let unproven =
        options.portable && backend == Backend::Wgpu && request.kernel.is_users() && !cfg!(target_arch = "wasm32");
    let (portable, origin) = (options.portable && backend == Backend::Wgpu, request.kernel.origin());
    let [model, weights_format] = workload.model_names().map_or([None, None], |names| names.map(Some));
    Row {
        model,
        weights_format,
        id: workload.to_string(),
        op: workload.op().to_owned(),
        shape: workload.shape(),
        dtype: precision.input.to_string(),
        acc: precision.acc.to_string(),
        out_dtype: precision.output.to_string(),
        backend: backend.to_string(),
        kernel: workload.synthetic().map(Synthetic::kernel).or(request.kernel.name().map(str::to_owned)),
        origin: Some(origin),
        named: (origin == Origin::BuiltIn).then(|| request.kernel.name().is_some()),
        // A library chooses its units for itself.
        no_matrix: (options.no_matrix && !portable && origin != Origin::Vendor).then_some(true),
        sweep: request.swept.clone(),
        runtime_checks: (request.kernel.is_users() && backend == Backend::Wgpu)
            .then(|| options.checks() != Checks::None),
        params: params(&request.params),
        overridden: (!request.params.is_empty() && !request.kernel.is_users()).then_some(true),
        typical_bound: typical_bound(&request.graph, options.input_range),
        calls: request.calls,
        unfused: request.is_held_back(backend).then_some(true),
        tokens_in_flight: request.graph.turns.as_ref().filter(|it| it.position.is_some()).map(|_| options.in_flight),
        seed: options.seed,
        input_range: units::decimal(options.input_range),
        cache: options.cache,
        portable,
        warnings: caveats.chain(unproven.then_some(Warning::NoBrowser)).map(Note::from).collect(),
        rung: request.rung.as_ref().map(|rung| rung.name.clone()),
        rung_base: request.rung.as_ref().and_then(|rung| rung.base.clone()),
        ..Row::default()
    }
}

fn params(params: &Params) -> Map<String, Value> {
    params.iter().map(|(key, &value)| (key.clone(), value.into())).collect()
}

/// Adds what the plan says. A workload of several steps names each of its kernels, and keeps their
/// parameters with the steps.
pub fn describe(row: &mut Row, plan: &Plan) {
    let mut names: Vec<&str> = Vec::new();
    for step in &plan.steps {
        if !names.contains(&step.code.kernel.as_str()) {
            names.push(&step.code.kernel);
        }
    }
    let launches = plan.launches();
    (row.kernel, row.shader_hash) = (Some(names.join("+")), shader::source_hash(&launches));
    if row.portable && shader::programs(&launches).iter().any(|program| program.uses.matrices) {
        row.portable = false;
        row.warnings.push(Warning::Experimental.into());
    }
    // A plan that is made again may be cut in another way.
    row.warnings.retain(|note| !note.code.starts_with("split_"));
    let splits = plan.steps.iter().flat_map(|step| &step.code.splits).map(|&split| split_warning(split));
    let copies = plan.steps.iter().any(|step| step.code.copies_for_user()).then_some(Warning::DenseCopies);
    for note in splits.chain(copies).map(Note::from) {
        if !row.warnings.contains(&note) {
            row.warnings.push(note);
        }
    }
    if plan.is_synthetic() {
        return;
    }
    let scratch_bytes = plan.scratch_bytes();
    row.launches = Some(launches.len() as u64);
    row.storage = plan.tensors.iter().any(|(_, it)| plan.target.packs(it.format.dtype())).then(|| "packed".to_owned());
    row.peak_mem_mb = Some(plan.graph.peak_bytes().saturating_add(scratch_bytes) as f64 / f64::from(1 << 20));
    let chosen_by = plan.steps.iter().filter_map(|step| step.code.chosen_by).max();
    row.tuned = (chosen_by == Some(ChosenBy::Tune)).then_some(true);
    row.chosen_by = chosen_by.map(|by| by.to_string());
    row.prompt_chunk = plan.graph.turns.as_ref().and_then(|turns| turns.prompt_chunk);
    row.weights_bytes = plan.graph.turns.is_some().then(|| plan.graph.weights_bytes());
    row.intensity = Some(plan.flops() / plan.bytes());
    if let [only] = &plan.steps[..] {
        row.params = params(&only.code.params);
        row.arithmetic = only.code.arithmetic.map(|unit| unit.to_string());
    } else {
        let steps = plan.steps.iter().map(|step| StepResult {
            name: step.name.clone(),
            kernel: step.code.kernel.clone(),
            params: params(&step.code.params),
            chosen_by: step.code.chosen_by.map(|by| by.to_string()),
            ..StepResult::default()
        });
        row.steps = steps.collect();
        let int8 = plan.steps.iter().find_map(|step| step.code.arithmetic.filter(|&unit| unit == Arithmetic::Int8Dot));
        row.arithmetic = int8.map(|unit| unit.to_string());
    }
}

fn split_warning(split: Split) -> Warning {
    let why = match split {
        Split::Grid { workgroups } => return Warning::SplitGrid { limit: units::with_commas(workgroups.into()) },
        Split::Binding { bytes } => format!("an operand passes the limit of {} for one binding", units::bytes(bytes)),
        Split::Loops => "this driver ends loops that are as long as the whole would have".to_owned(),
        Split::Time => "the whole might take too long for one submission".to_owned(),
    };
    Warning::SplitWork { why }
}

/// Sets the status, from the verdicts on the timed inputs and a failure on any `other`.
/// The error is that of the first wrong step, or of the one nearest its bound.
pub fn verdicts(row: &mut Row, plan: &Plan, real: &[Verdict], other: Option<Failure>) {
    let accuracy = |verdict: &Verdict| Accuracy { value: verdict.error, bound: verdict.bound, unknown: Map::new() };
    for (step, verdict) in row.steps.iter_mut().zip(real) {
        step.error = Some(accuracy(verdict));
    }
    let timed = real.iter().position(|verdict| verdict.fault.is_some()).map(|step| (Some(step), None, &real[step]));
    let other = other.as_ref().map(|failure| (failure.step, Some(&failure.when), &failure.verdict));
    // What overflows at one token spoils the later ones, whose own faults then say nothing.
    let overflow = other.filter(|(_, _, verdict)| matches!(verdict.fault, Some(Fault::Overflow { .. })));
    if let Some((step, when, verdict @ Verdict { fault: Some(fault), .. })) = overflow.or(timed).or(other) {
        let place = step.filter(|_| plan.steps.len() > 1).map(|step| format!("in step `{}`", plan.steps[step].name));
        let parts: Vec<String> = place.into_iter().chain(when.cloned()).chain([fault.to_string()]).collect();
        (row.status, row.reason, row.error) = (Status::Wrong, Some(parts.join(", ")), step.map(|_| accuracy(verdict)));
        return;
    }
    row.status = Status::Ok;
    row.subnormals = real.iter().find_map(|verdict| verdict.subnormals).map(str::to_owned);
    row.error = real.iter().max_by(|a, b| a.share_of_bound().total_cmp(&b.share_of_bound())).map(accuracy);
}

/// Adds to a wrong row's reason what else to try, or what its user's file does not know of, if that explains the fault.
/// `real` are the verdicts on the timed inputs, where such a fault would show.
pub fn hint(row: &mut Row, plan: &Plan, kernel: &Choice, real: &[Verdict]) {
    if let (Some(reason), true) = (&mut row.reason, row.chosen_by == Some(ChosenBy::Timing.to_string())) {
        *reason += ". Its tiling was chosen by timing; --no-tuned may take another";
    }
    let (Choice::User(kernel), Some(reason)) = (kernel, &mut row.reason) else { return };
    let wrong =
        plan.steps.iter().zip(real).find_map(|(step, verdict)| Some((step.parts().last()?, verdict.fault.as_ref()?)));
    let Some((step, Fault::Mismatch(found))) = wrong.filter(|(step, _)| kernel.computes(step)) else { return };
    let suspects = kernel.overlooked(step, &plan.tensors);
    let names = cause::ignored(&suspects, step, found, &plan.tensors, row.seed);
    if !names.is_empty() {
        *reason += &format!(". The file never names {}, which this workload sets", names.join(" or "));
    } else if !suspects.is_empty() && !cause::can_guess(step, &plan.tensors) {
        *reason += &format!(". The cause may be {}, which this step sets and the file lacks", suspects.join(" or "));
    }
}

/// Puts the cause first in the reason of a row whose loops the driver cut short.
pub fn blame_loop_cap(row: &mut Row) {
    row.reason = row.reason.take().map(|reason| {
        format!(
            "this driver, llvmpipe, silently ends an invocation's loops after 65,535 trips in all, and the kernel \
             needs more, so it may be right on a GPU; try a smaller size. Here {reason}"
        )
    });
}

/// Adds the user's prompt, and the continuation that a right row has `produced`.
pub fn text(row: &mut Row, plan: &Plan, produced: Option<&Produced>) {
    let Some(stored) = plan.graph.given.as_ref().map(|it| &it.stored).filter(|it| !it.prompt.is_empty()) else {
        return;
    };
    row.prompt_tokens = Some(stored.prompt.clone());
    let generates = plan.graph.turns.as_ref().is_some_and(|turns| turns.position.is_some());
    if let Some(produced) = produced.filter(|_| generates && row.status == Status::Ok) {
        let tokens: Vec<_> = produced.tokens[1..].iter().map(|sent| Format::F32.decode(sent, 0) as u32).collect();
        row.generated_text = stored.decode.as_ref().and_then(|decode| decode(&tokens));
        row.generated_tokens = Some(tokens);
    }
}

pub fn times(row: &mut Row, plan: &Plan, measurement: &Measurement, first_ms: f64, compile_ms: f64) {
    let Measurement { samples_ms, median_ms, .. } = measurement;
    let (flops, bytes) = (plan.flops(), plan.bytes());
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
    row.warnings.extend(measurement.warnings.iter().cloned().map(Note::from));
}

/// What follows from the row's time, and the times of its steps.
pub fn breakdown(row: &mut Row, items: Option<Items>, steps_ms: &[f64]) {
    let each_second = |count: u64| row.median_ms.map(|ms| count as f64 * 1e3 / ms);
    match items {
        Some(Items::Tokens(count)) => row.tokens_per_s = each_second(count),
        Some(Items::Sentences { count, tokens }) => {
            (row.sentences_per_s, row.tokens_per_s) = (each_second(count), each_second(tokens))
        }
        Some(Items::Images(count)) => row.images_per_s = each_second(count),
        None => {}
    }
    for (step, &ms) in row.steps.iter_mut().zip(steps_ms) {
        step.median_ms = Some(ms);
    }
    row.steps_sum_ms = (!steps_ms.is_empty()).then(|| steps_ms.iter().sum());
}
