//! The peaks that are measured briefly, for other rows to be held against.

pub(super) mod roofs;

use super::{
    Control, Device, Event, Layout, Options, Request,
    bench::Bench,
    report,
    synthetic::{conclude, prepare, time},
};
use crate::{Error, Result, Row, Status, device::Runtime, measure::Protocol};

/// A peak that follows another finds the clock up, and needs only this long to warm up and to sample.
const BRIEF_MS: f64 = 200.0;

/// All are compiled first and checked last, so that one warm-up serves them all.
async fn briefly(bench: &mut Bench, ids: &[&str], options: &Options, control: &Control<'_>) -> Result<Vec<Row>> {
    let (target, full) = (bench.target(options), bench.protocol(&Options::default()));
    let open = bench.open(control).await?;
    let (mut rows, mut beds) = (Vec::new(), Vec::new());
    for id in ids {
        let request = Request::best(id.parse()?);
        let mut row = report::begin(&request, Runtime::Wgpu, options);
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
            ids.extend(steps.filter_map(|((_, step), lowered)| Some(roofs::unit(step, lowered.arithmetic?)?.0)));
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
                self.benches[wgpu].close(&error);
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
