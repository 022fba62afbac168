//! Measures the device's peaks briefly, before the rows that are held against them.

use std::collections::HashSet;

use super::{
    Control, Device, Event, Options, Outcome,
    execute::Running,
    place::Placed,
    roofline::{LAUNCH, PLAIN, unit},
    row,
    runner::Runner,
};
use crate::{
    Error, Result, Row, Status,
    device::{Backend, Peaks},
    kernel::Origin,
    measure::{Protocol, Warning},
    plan::Request,
    record::figures,
};

/// A peak that follows another finds the clock up, and needs only this long to warm up and to sample.
const BRIEF_MS: f64 = 200.0;

/// The memory peak is the higher of these.
const MEMORY: [&str; 2] = ["peak/f32/kind=read", "peak/f32/kind=copy"];

impl Device {
    /// The runner that measures the peaks, which is wgpu's if the device has it.
    fn runner_of_peaks(&self) -> Option<usize> {
        let wgpu = self.runners.iter().position(|runner| runner.target.backend == Backend::Wgpu);
        wgpu.or(self.runners.iter().position(on_gpu))
    }

    /// That runner, and the ids of the peaks that `rows` need.
    fn peaks_for(&self, rows: &[Placed], options: &Options) -> Option<(usize, Vec<&'static str>)> {
        let index = self.runner_of_peaks()?;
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

    /// Forgets all peaks but `kept`, which are a record's. Its rows then go by the figures that it shows, and a new record
    /// measures its own.
    pub(crate) fn start_from_peaks(&mut self, kept: &[Row]) {
        for runner in &mut self.runners {
            (runner.peaks, runner.target.peaks) = Default::default();
        }
        if let Some(index) = self.runner_of_peaks() {
            self.add_peaks(index, kept.iter().filter(|peak| peak.has_result()).cloned().collect());
        }
    }

    /// Gives every runner the `peaks` that runner `index` measured. Returns all that are now known, and those that failed.
    fn add_peaks(&mut self, index: usize, mut peaks: Vec<Row>) -> Vec<Row> {
        let runner = &mut self.runners[index];
        // A software adapter's speeds swing with the host's load, and its choices are fixed.
        if !runner.target.is_software() {
            learn(&mut runner.target.peaks, &mut peaks);
            // Another back end has matrices of its own, which no driver emulates.
            let shared = Peaks { matrix_flops: Vec::new(), ..runner.target.peaks.clone() };
            let others = self.runners.iter_mut().enumerate().filter(|&(other, _)| other != index);
            others.for_each(|(_, other)| other.target.peaks = shared.clone());
        }
        peaks.splice(..0, self.runners[index].peaks.clone());
        // One that failed is tried again for the next rows that need it.
        let known: Vec<_> = peaks.iter().filter(|peak| peak.status != Status::Failed).cloned().collect();
        self.runners.iter_mut().filter(|runner| on_gpu(runner)).for_each(|runner| runner.peaks.clone_from(&known));
        peaks
    }

    /// Measures the peaks that `rows` will be held against, and by which their tilings are priced. Those that the device
    /// has stay as they are, since a second figure could overturn what was decided by the first.
    pub(super) async fn measure_peaks(
        &mut self,
        rows: &[Placed],
        options: &Options,
        control: &Control<'_>,
    ) -> Result<()> {
        let Some((index, mut ids)) = self.peaks_for(rows, options) else { return Ok(()) };
        ids.retain(|id| self.runners[index].peaks.iter().all(|peak| peak.id != *id));
        if ids.is_empty() {
            return Ok(());
        }
        let requests =
            ids.iter().map(|id| Request::new(id.parse()?, options.input_range)).collect::<Result<Vec<_>>>()?;
        let (runner, options) = (&mut self.runners[index], &Options { dump: false, ..options.clone() });
        let peaks = match briefly(runner, &requests, options, control).await {
            Ok(peaks) => peaks,
            // The rows may still run, and will meet the error themselves if it lasts.
            Err(error @ (Error::Driver(_) | Error::Timeout(_) | Error::Unsupported(_) | Error::TooLarge(_))) => {
                runner.close(&error);
                let row = row::begin(&requests[0], runner.target.backend, options);
                vec![Row { status: Status::Failed, reason: Some(error.to_string()), ..row }]
            }
            Err(error) => return Err(error),
        };
        (control.emit)(Event::Peaks(&self.add_peaks(index, peaks)));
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
    let all: Vec<_> = requests.iter().map(|request| Placed::new(0, request.clone())).collect();
    let launches: Vec<_> = all.iter().flat_map(|it| it.plan(runner, options)).flat_map(|it| it.launches()).collect();
    runner.open(control).await?.connection.compile_ahead(&launches, options.setup().checks).await?;
    let mut peaks = Vec::new();
    for placed in &all {
        let mut outcome = Outcome::begin(&placed.request, runner, options);
        let running = match Running::start(runner, placed, options, None, control, &mut outcome.row).await {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Plan;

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
    fn a_resumed_row_is_held_against_the_peaks_that_its_record_shows() {
        let Some(mut device) = crate::run::tests::lavapipe_as_gpu() else { return };
        let mut earlier = crate::Record::from_json(include_str!("../../results/reference/nvidia-h200.json")).unwrap();
        earlier.results.clear();
        let plain_tflops = earlier.peaks.iter().find(|peak| peak.id == PLAIN).unwrap().tflops.unwrap();
        let suite = crate::Suite::single("gemm/f32/m=256".parse().unwrap());
        let schedule = crate::Schedule::new(&suite, &Options { iters: Some(1), ..Options::default() }).unwrap();
        let record = pollster::block_on(device.record(&suite, &schedule, Some(earlier), &Control::default())).unwrap();

        let row = &record.results[0];
        assert!((row.tflops.unwrap() / row.peak_share.unwrap() / plain_tflops - 1.0).abs() < 1e-6, "{row:?}");
    }

    /// Lavapipe emulates its matrices, as AMD's own drivers do before RDNA 3. Here it passes for a GPU. They usually prove
    /// slow, but by so little that a busy host may turn the verdict, and the run must then follow that one.
    #[test]
    fn matrices_that_prove_slow_in_a_run_give_way_to_int8_and_its_peak() {
        let Some(mut device) = crate::run::tests::lavapipe_as_gpu() else { return };
        device.runners[0].target.kind = crate::DeviceKind::Discrete;
        // The memory's peak moves an eighth of this.
        device.runners[0].target.memory_bytes = Some(64 << 20);
        let row = "op = 'model'\nlayers = 1\nhidden = 64\nheads = 2\nvocabulary = 40\nweights = 'q8_0'\nprompt = 32";
        let suite = crate::Suite::parse("test", &format!("[[row]]\n{row}"), &crate::Spec::default()).unwrap();
        let options = Options { iters: Some(1), no_tuned: true, ..Options::default() };
        let record = pollster::block_on(device.run_suite(&suite, &options, &Control::default())).unwrap();

        let times = |peaks: &[Row]| peaks.iter().map(|peak| (peak.id.clone(), peak.median_ms)).collect::<Vec<_>>();
        assert_eq!(times(&record.peaks), times(&device.runners[0].peaks), "the rows went by the record's peaks");
        let peak = |kind: &str| record.peaks.iter().find(|peak| peak.id.ends_with(kind));
        let is_slow = peak("kind=matrix").unwrap().warnings.iter().any(|note| note.code == "slow_matrices");
        assert_eq!(peak("kind=int8").map(|peak| peak.status), is_slow.then_some(Status::Ok));
        let rows: Vec<_> = record.results.iter().map(|row| (row.id.contains("activations=int8"), row.status)).collect();
        assert_eq!(rows, [(false, Status::Ok), (true, Status::Ok)][..1 + usize::from(is_slow)]);
        assert_eq!(record.results[0].steps.iter().any(|step| step.kernel.contains("coop")), !is_slow);
    }
}
