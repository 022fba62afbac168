//! Rows of synthetic loads: the peaks, and the probes of `run arith`. Each has an exact answer.

pub(super) mod arithmetic;
pub(super) mod bed;
mod divergence;
mod memory;
mod subnormal;

use serde_json::Map;

use self::{
    arithmetic::Lanes,
    bed::{Bed, Work},
};
use super::{
    Control, Options, Phase,
    bench::{Bench, Open},
    report,
    watch::Watched,
};
use crate::{
    Accuracy, Error, Result, Row, Status, Workload,
    device::{Runtime, Target},
    measure::{Load, Measurement, Protocol, Timer, Warning, measure},
    workload::{Dtype, Peak, Synthetic, tensor_key},
};

/// Whether `runtime` has a kernel for the load. Only subnormals may differ from one API to the next.
pub(super) fn runs_on(load: Synthetic, runtime: Runtime) -> bool {
    runtime == Runtime::Wgpu || (matches!(load, Synthetic::Subnormal(_)) && runtime != Runtime::Cpu)
}

/// Compiles a load, and runs it once. `Err` within is a wrong answer.
pub(super) async fn prepare<'a>(
    open: &Open,
    workload: &Workload,
    (target, options): (&Target, &Options),
    control: &'a Control<'a>,
) -> Result<Result<Bed<'a>, String>> {
    control.enter(Phase::Compiling);
    let mut bed = Bed::new(&open.connection, target, control);
    let (types, key, rate) = (workload.precision(), tensor_key(options.seed, "peak"), open.sentinel.flops_per_ms());
    match workload.synthetic().ok_or_else(|| Error::Input(format!("{workload} is not a synthetic load")))? {
        Synthetic::Peak(peak) => match peak {
            Peak::Fma if types.input == Dtype::F16 => arithmetic::fma(&mut bed, Lanes::F16, target, rate).await?,
            Peak::Fma => arithmetic::fma(&mut bed, Lanes::F32, target, rate).await?,
            Peak::Int32 => arithmetic::fma(&mut bed, Lanes::I32, target, rate).await?,
            Peak::Matrix => arithmetic::matrix(&mut bed, types, key, target, rate).await?,
            Peak::Launch => memory::launching(&mut bed, target).await?,
            _ => memory::moving(&mut bed, peak, key, target).await?,
        },
        Synthetic::Subnormal(numbers) => subnormal::load(&mut bed, numbers, types.input, target, rate).await?,
        Synthetic::Divergence(ways) => divergence::load(&mut bed, ways, target, rate).await?,
    }
    bed.reset().await?;
    bed.run(1).await?;
    let fault = bed.fault().await?;
    bed.reset().await?;
    Ok(fault.map_or(Ok(bed), Err))
}

pub(super) async fn time(open: &mut Open, bed: &mut Bed<'_>, protocol: &Protocol) -> Result<Measurement> {
    bed.control.enter(Phase::Measuring);
    // These leave the arithmetic units idle, so a low clock there says nothing of them.
    let protocol = &Protocol { watch_clock: protocol.watch_clock && bed.flops > 0.0, ..protocol.clone() };
    if matches!(bed.work, Work::Upload(..) | Work::Download(..)) {
        // The host is one end of a transfer, so its clock is the right one.
        let mut measurement = measure(bed, &mut Timer::Wall(Warning::NoTimer), protocol).await?;
        measurement.warnings.retain(|warning| *warning != Warning::NoTimer);
        return Ok(measurement);
    }
    let mut load = Watched::new(bed, &mut open.watch, &mut open.sentinel);
    measure(&mut load, &mut open.timer, protocol).await
}

/// Checks what the timed runs wrote, and only then gives `row` its figures.
pub(super) async fn conclude(row: &mut Row, bed: &mut Bed<'_>, measurement: &Measurement) -> Result<()> {
    bed.control.enter(Phase::Checking);
    row.shader_hash = bed.shader_hash.clone();
    row.reason = bed.fault().await?;
    row.status = if row.reason.is_some() { Status::Wrong } else { Status::Ok };
    if row.status == Status::Ok {
        row.error = Some(Accuracy { value: Some(0.0), bound: 0.0, unknown: Map::new() });
        row.subnormals = bed.subnormals.map(str::to_owned);
        report::times(row, (bed.flops, bed.bytes), measurement, 0.0, bed.compile_ms);
    }
    Ok(())
}

/// Fills in the row of a load that was asked for.
pub(super) async fn attempt(
    bench: &mut Bench,
    workload: &Workload,
    options: &Options,
    protocol: &Protocol,
    control: &Control<'_>,
    row: &mut Row,
) -> Result<()> {
    let target = bench.target(options);
    if !workload.synthetic().is_some_and(|load| runs_on(load, target.runtime)) {
        return Err(Error::Unsupported(format!("the {} back end has no kernel for {}", target.runtime, workload.op())));
    }
    bench.check_wave_size(|| workload.synthetic() == Some(Synthetic::Peak(Peak::Matrix)))?;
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
