//! The device's own roofline: measuring its peaks briefly, and saying where a row stands under them.

use std::collections::HashSet;

use super::{Control, Device, Event, Options, Outcome, execute::Running, place::Placed, row, runner::Runner};
use crate::{
    Cache, Error, Result, Row, Status,
    device::{Backend, Peaks},
    format::Dtype,
    kernel::Origin,
    measure::{Protocol, Warning},
    plan::{Plan, Request},
    record::figures,
    shader::Arithmetic,
    workload::Step,
};

/// A peak that follows another finds the clock up, and needs only this long to warm up and to sample.
const BRIEF_MS: f64 = 200.0;

/// Two measurements of one rate differ by up to this much.
const MAX_SHARE: f64 = 1.03;

/// The memory peak is the higher of these.
const MEMORY: [&str; 2] = ["peak/f32/kind=read", "peak/f32/kind=copy"];

const PLAIN: &str = "peak/f32/kind=fma";
const LAUNCH: &str = "peak/f32/kind=launch";

/// The id of the peak of the unit that runs `step`, and that unit's FLOPs for each of the step's.
fn unit(step: &Step, arithmetic: Arithmetic) -> Option<(&'static str, f64)> {
    Some(match arithmetic {
        Arithmetic::F32 => (PLAIN, 1.0),
        Arithmetic::F16 => ("peak/f16/kind=fma", 1.0),
        Arithmetic::Int8Dot => ("peak/f32/kind=int8", 1.0),
        Arithmetic::F32Matrix => ("peak/f32/kind=matrix", 1.0),
        // Twice as fast on GeForce cards.
        Arithmetic::F16Matrix if step.precision().acc == Dtype::F16 => ("peak/f16/kind=matrix,acc=f16", 1.0),
        // Every card that has both multiplies bf16 as fast as f16.
        Arithmetic::F16Matrix | Arithmetic::Bf16Matrix | Arithmetic::ScaledF16Matrix => ("peak/f16/kind=matrix", 1.0),
        Arithmetic::SplitF16Matrix => ("peak/f16/kind=matrix", 3.0),
        // How many integer instructions a FLOP takes is up to the compiler.
        Arithmetic::SoftFloat => return None,
    })
}

impl Device {
    /// The runner that measures the peaks, which is wgpu's if the device has it, and the ids of those that `rows` need.
    fn peaks_for(&self, rows: &[Placed], options: &Options) -> Option<(usize, Vec<&'static str>)> {
        let wgpu = self.runners.iter().position(|runner| runner.target.backend == Backend::Wgpu);
        let index = wgpu.or(self.runners.iter().position(on_gpu))?;
        let mut ids = Vec::new();
        for Placed { runner, request, .. } in rows.iter().filter(|it| on_gpu(&self.runners[it.runner])) {
            let target = self.runners[*runner].target(request, options);
            let steps = request.graph.steps.iter().filter(|_| request.kernel.origin() != Origin::Vendor);
            let mut seen = HashSet::new();
            for (_, step) in steps.filter(|(_, step)| seen.insert(request.kernel.key(step, &target))) {
                let chosen =
                    request.kernel.entries(step, &target).into_iter().find(|it| !it.offers(step, &target).is_empty());
                ids.extend(chosen.and_then(|entry| Some(unit(step, entry.arithmetic(step)?)?.0)));
            }
        }
        let is_software = self.info.kind == crate::DeviceKind::Software;
        // The cost model goes by plain arithmetic, and matrices are held against it.
        ids.extend((!ids.is_empty() && !is_software).then_some(PLAIN));
        // The matrix units come last: they draw the most power, which lowers the clock for a while.
        ids.sort_by_key(|id| (id.contains("matrix"), *id));
        ids.dedup();
        ids.first()?;
        ids.retain(|id| !(self.runners[index].radv_wave_32 && id.contains("matrix")));
        let matrices = ids.partition_point(|id| !id.contains("matrix"));
        // A software adapter's time for a launch says little, except of work that has many.
        let wants_launch = !is_software || rows.iter().any(|it| it.request.graph.turns.is_some());
        ids.splice(matrices..matrices, MEMORY.into_iter().chain(wants_launch.then_some(LAUNCH)));
        Some((index, ids))
    }

    /// Whether `rows` need a peak that the last measurement did not have.
    pub(super) fn lacks_peaks(&self, rows: &[Placed], options: &Options) -> bool {
        let lacks = |index: usize, id| self.runners[index].peaks.iter().all(|peak| peak.id != id);
        self.peaks_for(rows, options).is_some_and(|(index, ids)| ids.into_iter().any(|id| lacks(index, id)))
    }

    /// Measures the peaks that `rows` will be held against, and by which their tilings are priced.
    pub(super) async fn measure_peaks(
        &mut self,
        rows: &[Placed],
        options: &Options,
        control: &Control<'_>,
    ) -> Result<()> {
        let Some((index, ids)) = self.peaks_for(rows, options) else { return Ok(()) };
        let requests =
            ids.iter().map(|id| Request::new(id.parse()?, options.input_range)).collect::<Result<Vec<_>>>()?;
        let (runner, options) = (&mut self.runners[index], &Options { dump: false, ..options.clone() });
        let mut peaks = match briefly(runner, &requests, options, control).await {
            Ok(peaks) => peaks,
            // The rows may still run, and will meet the error themselves if it lasts.
            Err(error @ (Error::Driver(_) | Error::Timeout(_) | Error::Unsupported(_) | Error::TooLarge(_))) => {
                runner.close(&error);
                let row = row::begin(&requests[0], runner.target.backend, options);
                vec![Row { status: Status::Failed, reason: Some(error.to_string()), ..row }]
            }
            Err(error) => return Err(error),
        };
        // A software adapter's speeds swing with the host's load, and its choices are fixed.
        if !runner.target.is_software() {
            learn(&mut runner.target.peaks, &mut peaks);
            // Another back end has matrices of its own, which no driver emulates.
            let shared = Peaks { matrix_flops: Vec::new(), ..runner.target.peaks.clone() };
            let others = self.runners.iter_mut().enumerate().filter(|&(other, _)| other != index);
            others.for_each(|(_, other)| other.target.peaks = shared.clone());
        }
        (control.emit)(Event::Peaks(&peaks));
        self.runners.iter_mut().filter(|runner| on_gpu(runner)).for_each(|runner| runner.peaks.clone_from(&peaks));
        Ok(())
    }
}

fn on_gpu(runner: &Runner) -> bool {
    runner.target.backend != Backend::Cpu
}

/// Adds what `rows` have measured to `known`, and marks those of matrices that gain nothing.
pub(super) fn learn(known: &mut Peaks, rows: &mut [Row]) {
    let flops = |row: &Row| figures::tflops(row).map(|tflops| tflops * 1e6);
    known.plain_flops = rows.iter().filter(|row| row.id == PLAIN).find_map(flops).or(known.plain_flops);
    known.memory_bytes = figures::memory_peak_gbps(&*rows).map(|gbps| gbps * 1e3).or(known.memory_bytes);
    let launch_ms = rows.iter().filter(|row| row.id == LAUNCH).find_map(|row| row.median_ms);
    known.launch_us = launch_ms.map(|ms| ms * 1e3).or(known.launch_us);
    for row in rows.iter_mut().filter(|row| row.id.contains("matrix")) {
        if let ([Ok(dtype), Ok(acc)], Some(flops)) = ([&row.dtype, &row.acc].map(|name| name.parse()), flops(row)) {
            known.matrix_flops.retain(|(types, _)| *types != [dtype, acc]);
            known.matrix_flops.push(([dtype, acc], flops));
            row.warnings.extend(known.matrices_are_slow([dtype, acc]).then(|| Warning::SlowMatrices.into()));
        }
    }
}

/// All the peaks are compiled first and checked last, so that one warm-up serves them all.
async fn briefly(
    runner: &mut Runner,
    requests: &[Request],
    options: &Options,
    control: &Control<'_>,
) -> Result<Vec<Row>> {
    runner.open(control).await?;
    let mut peaks = Vec::new();
    for request in requests {
        let (placed, mut outcome) = (Placed::new(0, request.clone()), Outcome::begin(request, runner, options));
        let running = match Running::start(runner, &placed, options, None, control, &mut outcome.row).await {
            Ok(running) => Some(running),
            Err(Error::Unsupported(why) | Error::TooLarge(why)) => {
                outcome.row.reason = Some(why);
                None
            }
            Err(error) => return Err(error),
        };
        peaks.push((running, outcome));
    }
    let full = runner.protocol(&Options::default());
    let brief_ms = BRIEF_MS.min(full.min_sampling_ms);
    let mut protocol =
        Protocol { min_sampling_ms: brief_ms, max_sampling_ms: brief_ms, window_ms: brief_ms / 2.0, ..full };
    for running in peaks.iter_mut().flat_map(|(running, _)| running) {
        running.measure(runner.open(control).await?, &protocol, control).await?;
        (protocol.min_warm_up_ms, protocol.max_warm_up_ms) = (brief_ms, 3.0 * brief_ms);
    }
    let mut rows = Vec::new();
    for ((running, mut outcome), request) in peaks.into_iter().zip(requests) {
        if let Some(running) = running {
            running.finish(runner, request, options, control, &mut outcome).await?;
        }
        rows.push(outcome.row);
    }
    Ok(rows)
}

/// Gives a timed row its share of the `peaks`, if it is known which unit each of its steps ran on.
pub fn place(row: &mut Row, plan: &Plan, peaks: &[Row]) {
    let passes = plan.graph.passes() as f64;
    let steps = plan.steps.iter().map(|planned| {
        Some((
            planned.parts().last()?,
            planned.code.arithmetic?,
            [planned.flops, planned.bytes].map(|work| passes * work),
        ))
    });
    steps
        .collect::<Option<Vec<_>>>()
        .and_then(|steps| place_with(row, &steps, passes * plan.launches().len() as f64, peaks));
}

/// Each step takes at least the longer of its arithmetic and its traffic. The share is the sum of
/// those least times over the time measured.
/// Each step comes with its FLOPs and its bytes.
fn place_with(row: &mut Row, steps: &[(&Step, Arithmetic, [f64; 2])], launches: f64, peaks: &[Row]) -> Option<()> {
    let gbps = figures::memory_peak_gbps(peaks)?;
    let (mut computing_ms, mut moving_ms) = (0.0, 0.0);
    for &(step, arithmetic, [flops, bytes]) in steps {
        let (id, cost) = unit(step, arithmetic)?;
        let tflops = peaks.iter().filter(|peak| peak.id == id).find_map(figures::tflops)?;
        match (cost * flops / tflops / 1e9, bytes / gbps / 1e6) {
            (compute, memory) if compute >= memory => computing_ms += compute,
            (_, memory) => moving_ms += memory,
        }
    }
    let by_memory = moving_ms > computing_ms;
    let launch_ms = peaks.iter().filter(|peak| peak.id == LAUNCH).find_map(|peak| peak.median_ms).unwrap_or(0.0);
    let by_launches = launches * launch_ms > moving_ms.max(computing_ms);
    row.bound_by = Some(
        if by_launches {
            "launches"
        } else if by_memory {
            "memory"
        } else {
            "compute"
        }
        .to_owned(),
    );
    // Inputs that stay in the cache are not held to the memory's rate.
    if !(by_memory && row.cache == Cache::Hot) {
        let share = (computing_ms + moving_ms) / row.median_ms?;
        row.peak_share = Some(share);
        row.warnings.extend((share > MAX_SHARE).then(|| Warning::AbovePeak { share }.into()));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;

    /// On a device of 10 TFLOPS in f32, 60 on the matrix units, and 1000 GB/s.
    fn placed(id: &str, unit: Arithmetic, median_ms: f64, cache: Cache) -> (Option<f64>, String, usize) {
        let peak = |id: &str, tflops, gbps| Row { id: id.into(), status: Status::Ok, tflops, gbps, ..Row::default() };
        let peaks = [
            peak("peak/f32/kind=fma", Some(10.0), None),
            peak("peak/f16/kind=matrix", Some(60.0), None),
            peak("peak/f32/kind=read", None, Some(1000.0)),
            Row { id: LAUNCH.into(), median_ms: Some(0.002), ..Row::default() },
            peak("peak/f32/kind=download", None, Some(9000.0)),
        ];
        let mut row = Row { median_ms: Some(median_ms), cache, ..Row::default() };
        let step = &id.parse::<Workload>().unwrap().graph(1.0).unwrap().steps[0].1;
        place_with(&mut row, &[(step, unit, [step.flops(), step.bytes_moved()])], 1.0, &peaks);
        let percent = row.peak_share.map(|share| (100.0 * share).round());
        (percent, row.bound_by.unwrap_or_default(), row.warnings.len())
    }

    #[test]
    fn a_row_is_held_against_the_unit_that_bounds_it() {
        let (square, thin) = ("gemm/f32/m=1000", "gemm/f32/m=1,n=5000,k=5000");
        assert_eq!(placed(square, Arithmetic::F32, 0.4, Cache::Cold), (Some(50.0), "compute".into(), 0));
        assert_eq!(placed(square, Arithmetic::SplitF16Matrix, 0.4, Cache::Cold), (Some(25.0), "compute".into(), 0));
        assert_eq!(placed(thin, Arithmetic::F32, 0.125, Cache::Cold), (Some(80.0), "memory".into(), 0));
        assert_eq!(placed("gemm/f32/m=64", Arithmetic::F32, 0.003, Cache::Cold).1, "launches");
        assert_eq!(placed(square, Arithmetic::F16, 0.4, Cache::Cold), (None, String::new(), 0));
    }

    #[test]
    fn matrices_are_used_only_where_their_peak_beats_plain_arithmetic() {
        for (matrix_tflops, kernel) in [(6.0, "register"), (10.2, "register"), (11.0, "coop")] {
            let peak = |id: &str, dtype: &str, tflops| {
                let (id, dtype, acc) = (id.to_owned(), dtype.to_owned(), "f32".to_owned());
                Row { id, dtype, acc, status: Status::Ok, tflops: Some(tflops), ..Row::default() }
            };
            let mut rows = [peak(PLAIN, "f32", 10.0), peak("peak/f16/kind=matrix", "f16", matrix_tflops)];
            let mut target = crate::run::kernel_tests::h100();
            learn(&mut target.peaks, &mut rows);
            let plan = Plan::new(&crate::run::tests::best("gemm/f16/m=512"), &target.without_slow_matrices(), None);
            assert_eq!(plan.unwrap().steps[0].code.kernel, kernel);
            assert_eq!(rows[1].warnings.is_empty(), kernel == "coop");
        }
    }

    #[test]
    fn passing_the_peak_is_a_warning_unless_the_cache_explains_it() {
        assert_eq!(placed("gemm/f32/m=1000", Arithmetic::F32, 0.196, Cache::Cold).2, 0);
        assert_eq!(placed("gemm/f32/m=1000", Arithmetic::F32, 0.19, Cache::Hot).2, 1);
        assert_eq!(placed("gemm/f32/m=1,n=5000,k=5000", Arithmetic::F32, 0.01, Cache::Hot), (None, "memory".into(), 0));
    }
}
