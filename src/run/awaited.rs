//! Runs a model for someone who is waiting, as a page's visitor is. The rows that were asked for come first, and are brief.

use super::{
    Control, Device, Event, Schedule,
    place::{Allowance, Placement},
    roofline,
};
use crate::{DeviceKind, Result};

/// Each row samples for this long at most, and all of them together time rival tilings for about this long.
const SAMPLING_MS: f64 = 600.0;
const CHOOSING_MS: f64 = 1500.0;

impl Device {
    /// As [`Self::run_schedule`], but the peaks and then the baselines follow the rows that were asked for. Each of those
    /// arrives a second time, once its share of the peaks is known.
    pub(crate) async fn run_awaited(&mut self, schedule: &Schedule, control: &Control<'_>) -> Result<()> {
        let (options, has_peaks) = (&schedule.options, self.info.kind != DeviceKind::Software);
        // Only their peak tells whether matrices are of use.
        if has_peaks && !self.info.matrix_shapes.is_empty() {
            self.measure_peaks(&Placement::new(schedule, &self.runners)?.rows, options, control).await?;
        }
        let mut rows = Placement::new(schedule, &self.runners)?.rows;
        let asked: Vec<_> = schedule.workloads().map(ToString::to_string).collect();
        rows.sort_by_key(|it| !asked.contains(&it.request.workload.to_string()));
        let (mut choosing_ms, mut outcomes) = (CHOOSING_MS, Vec::new());
        for (index, placed) in rows.iter().enumerate() {
            let allowance = Some(Allowance { work_ms: f64::INFINITY, sampling_ms: SAMPLING_MS, choosing_ms });
            let outcome = self.run_row(placed, [index, rows.len()], options, allowance, control).await?;
            choosing_ms -= outcome.row.choose_ms.unwrap_or(0.0);
            outcomes.push(outcome);
            if has_peaks && outcomes.len() == asked.len() {
                self.measure_peaks(&rows, options, control).await?;
                for (placed, outcome) in rows.iter().zip(&mut outcomes).filter(|it| it.1.row.peak_share.is_none()) {
                    let runner = &self.runners[placed.runner];
                    if let Ok(plan) = placed.plan(runner, options)
                        && outcome.row.median_ms.is_some()
                    {
                        roofline::place(&mut outcome.row, &plan, &runner.peaks);
                        (control.emit)(Event::Finished(outcome));
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::{Options, Spec, Status, Stop, Suite};

    #[test]
    fn both_rows_arrive_before_the_peaks_and_again_with_their_shares() {
        let Some(mut device) = crate::run::tests::lavapipe_as_gpu() else { return };
        device.info.matrix_shapes.clear();
        let row = "op = 'model'\nlayers = 1\nhidden = 64\nheads = 2\nvocabulary = 40\nweights = 'q8_0'";
        let text = format!("[[row]]\n{row}\nprompt = 8\ngenerate = 2");
        let options = Options { iters: Some(1), no_matrix: true, ..Options::default() };
        let schedule = Schedule::new(&Suite::parse("test", &text, &Spec::default()).unwrap(), &options).unwrap();
        let told = RefCell::new(Vec::new());
        let note = |event: Event| match event {
            Event::Peaks(_) => told.borrow_mut().push(("peaks", false)),
            Event::Finished(outcome) => {
                assert_eq!(outcome.row.status, Status::Ok);
                let kind = ["int8", "generate", "prompt"].into_iter().find(|kind| outcome.row.id.contains(kind));
                told.borrow_mut().push((kind.unwrap(), outcome.row.peak_share.is_some()));
            }
            _ => {}
        };
        pollster::block_on(device.run_awaited(&schedule, &Control::new(Stop::default(), &note))).unwrap();
        let early = [("prompt", false), ("generate", false), ("peaks", false)];
        assert_eq!(told.into_inner(), [early, [("prompt", true), ("generate", true), ("int8", true)]].concat());
    }
}
