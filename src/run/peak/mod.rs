//! Measured peaks: as rows of their own, or briefly, for other rows to be held against.

pub(super) mod arithmetic;
pub(super) mod bed;
mod memory;
pub(super) mod roofs;

use serde_json::Map;

use self::{
    arithmetic::Lanes,
    bed::{Bed, Work},
};
use super::{
    Control, Device, Event, Layout, Options, Phase, Request,
    bench::{Bench, Open},
    report,
    watch::Watched,
};
use crate::{
    Accuracy, Error, Result, Row, Status, Workload,
    device::{Runtime, Target},
    measure::{Load, Measurement, Protocol, Timer, Timing, Warning, measure},
    workload::{Dtype, Peak, Tensors, tensor_key},
};

/// A peak that follows another finds the clock up, and needs only this long to warm up and to sample.
const BRIEF_MS: f64 = 200.0;

/// Compiles the load of a peak, and runs it once. `Err` within is a wrong answer.
async fn prepare<'a>(
    open: &Open,
    workload: &Workload,
    (target, options): (&Target, &Options),
    control: &'a Control<'a>,
) -> Result<Result<Bed<'a>, String>> {
    control.enter(Phase::Compiling);
    let mut bed = Bed::new(open.connection.job(Tensors::default(), options.portable), control);
    let (types, key, rate) = (workload.precision(), tensor_key(options.seed, "peak"), open.sentinel.flops_per_ms());
    match workload.peak() {
        Some(Peak::Fma) if types.input == Dtype::F16 => arithmetic::fma(&mut bed, Lanes::F16, target, rate).await?,
        Some(Peak::Fma) => arithmetic::fma(&mut bed, Lanes::F32, target, rate).await?,
        Some(Peak::Int32) => arithmetic::fma(&mut bed, Lanes::I32, target, rate).await?,
        Some(Peak::Matrix) => arithmetic::matrix(&mut bed, types, key, target, rate).await?,
        Some(Peak::Launch) => memory::launching(&mut bed, target).await?,
        Some(peak) => memory::moving(&mut bed, peak, key, target).await?,
        None => return Err(Error::Input(format!("{workload} is not a peak"))),
    }
    bed.reset().await?;
    bed.run(1).await?;
    let fault = bed.fault().await?;
    bed.reset().await?;
    Ok(fault.map_or(Ok(bed), Err))
}

struct Timed<'t, 'a> {
    bed: &'t mut Bed<'a>,
    sentinel: &'t mut super::sentinel::Sentinel,
}

impl Load for Timed<'_, '_> {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        self.bed.run(repeats).await
    }

    fn now_ms(&self) -> f64 {
        self.bed.now_ms()
    }

    async fn slowdown(&mut self) -> Result<f64> {
        self.sentinel.slowdown().await
    }
}

async fn time(open: &mut Open, bed: &mut Bed<'_>, protocol: &Protocol) -> Result<Measurement> {
    bed.control.enter(Phase::Measuring);
    // These leave the arithmetic units idle, so a low clock there says nothing of them.
    let protocol = &Protocol { watch_clock: protocol.watch_clock && bed.flops > 0.0, ..protocol.clone() };
    if matches!(bed.work, Work::Upload(..) | Work::Download(..)) {
        // The host is one end of a transfer, so its clock is the right one.
        let mut measurement = measure(bed, &mut Timer::Wall(Warning::NoTimer), protocol).await?;
        measurement.warnings.retain(|warning| *warning != Warning::NoTimer);
        return Ok(measurement);
    }
    let mut load = Watched::new(Timed { bed, sentinel: &mut open.sentinel }, &mut open.watch);
    measure(&mut load, &mut open.timer, protocol).await
}

/// Checks what the timed runs wrote, and only then gives `row` its figures.
async fn conclude(row: &mut Row, bed: &mut Bed<'_>, measurement: &Measurement) -> Result<()> {
    bed.control.enter(Phase::Checking);
    row.shader_hash = bed.shader_hash.clone();
    row.reason = bed.fault().await?;
    row.status = if row.reason.is_some() { Status::Wrong } else { Status::Ok };
    if row.status == Status::Ok {
        row.error = Some(Accuracy { value: Some(0.0), bound: 0.0, unknown: Map::new() });
        report::times(row, (bed.flops, bed.bytes), measurement, 0.0, bed.compile_ms);
    }
    Ok(())
}

/// Fills in the row of a peak that was asked for.
pub(super) async fn attempt(
    bench: &mut Bench,
    workload: &Workload,
    options: &Options,
    protocol: &Protocol,
    control: &Control<'_>,
    row: &mut Row,
) -> Result<()> {
    let target = bench.target(options);
    if target.runtime != Runtime::Wgpu {
        return Err(Error::Unsupported("peaks are WGSL kernels, and need the wgpu back end".to_owned()));
    }
    bench.check_wave_size(|| workload.peak() == Some(Peak::Matrix))?;
    row.kernel = workload.peak().map(|peak| peak.to_string());
    let open = bench.open(control).await?;
    match prepare(open, workload, (&target, options), control).await? {
        Ok(mut bed) => {
            let measurement = time(open, &mut bed, protocol).await?;
            conclude(row, &mut bed, &measurement).await?;
            open.watch.report(row);
        }
        Err(fault) => (row.status, row.reason) = (Status::Wrong, Some(fault)),
    }
    Ok(())
}

/// All are compiled first and checked last, so that one warm-up serves them all.
async fn briefly(bench: &mut Bench, ids: &[&str], options: &Options, control: &Control<'_>) -> Result<Vec<Row>> {
    let (target, full) = (bench.target(options), bench.protocol(&Options::default()));
    let open = bench.open(control).await?;
    let (mut rows, mut beds) = (Vec::new(), Vec::new());
    for id in ids {
        let request = Request::best(id.parse()?);
        let mut row = report::begin(&request, Runtime::Wgpu, options);
        row.kernel = request.workload.peak().map(|peak| peak.to_string());
        match prepare(open, &request.workload, (&target, options), control).await {
            Ok(Ok(bed)) => beds.push((rows.len(), bed)),
            Ok(Err(fault)) => (row.status, row.reason) = (Status::Wrong, Some(fault)),
            Err(Error::Unsupported(why) | Error::TooLarge(why)) => row.reason = Some(why),
            Err(error) => return Err(error),
        }
        rows.push(row);
    }
    let brief_ms = BRIEF_MS.min(full.min_sampling_ms);
    let mut protocol =
        Protocol { min_sampling_ms: brief_ms, max_sampling_ms: brief_ms, window_ms: brief_ms / 2.0, ..full };
    let mut measurements = Vec::new();
    for (_, bed) in &mut beds {
        measurements.push(time(open, bed, &protocol).await?);
        (protocol.min_warm_up_ms, protocol.max_warm_up_ms) = (brief_ms, 3.0 * brief_ms);
    }
    for ((index, bed), measurement) in beds.iter_mut().zip(&measurements) {
        conclude(&mut rows[*index], bed, measurement).await?;
    }
    Ok(rows)
}

impl Device {
    /// Measures the peaks that `rows` will be held against. Each row comes with the index of its bench.
    pub(super) async fn measure_peaks(
        &mut self,
        rows: &[(usize, Request)],
        options: &Options,
        control: &Control<'_>,
    ) -> Result<()> {
        let Some(wgpu) = self.benches.iter().position(|bench| bench.target.runtime == Runtime::Wgpu) else {
            return Ok(());
        };
        let mut ids = Vec::new();
        for (bench, request) in rows.iter().filter(|(_, request)| !request.kernel.is_library()) {
            let (graph, target) = (request.workload.graph(options.input_range)?, self.benches[*bench].target(options));
            // A row that cannot be laid out will say why itself.
            let layout = Layout::whole(&graph, request, &target).ok().filter(|_| target.runtime != Runtime::Cpu);
            let steps = graph.steps.iter().zip(layout.iter().flat_map(|layout| &layout.steps));
            ids.extend(steps.filter_map(|((_, step), lowered)| Some(roofs::unit(step, lowered.arithmetic?).0)));
        }
        if ids.is_empty() {
            return Ok(());
        }
        // The matrix units come last: they draw the most power, which lowers the clock for a while.
        ids.sort_by_key(|id| (id.contains("matrix"), *id));
        ids.dedup();
        ids.retain(|id| self.benches[wgpu].check_wave_size(|| id.contains("matrix")).is_ok());
        let matrices = ids.partition_point(|id| !id.contains("matrix"));
        ids.splice(matrices..matrices, roofs::MEMORY);
        let peaks = match briefly(&mut self.benches[wgpu], &ids, options, control).await {
            Ok(peaks) => peaks,
            // The rows may still run, and meet the error themselves if it lasts.
            Err(error @ (Error::Driver(_) | Error::Timeout(_) | Error::Unsupported(_) | Error::TooLarge(_))) => {
                self.benches[wgpu].close();
                let row = report::begin(&Request::best(ids[0].parse()?), Runtime::Wgpu, options);
                vec![Row { status: Status::Failed, reason: Some(error.to_string()), ..row }]
            }
            Err(error) => return Err(error),
        };
        (control.emit)(Event::Peaks(&peaks));
        for bench in self.benches.iter_mut().filter(|bench| bench.target.runtime != Runtime::Cpu) {
            bench.peaks.clone_from(&peaks);
        }
        Ok(())
    }
}
