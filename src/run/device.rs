//! The public [`Device`], and the loop over a schedule's rows.

use std::cell::RefCell;

use super::{
    Control, Event, Options, Outcome, Schedule, execute,
    place::{Allowance, Placed, Placement},
    runner::Runner,
};
use crate::{
    Backend, DeviceInfo, DeviceKind, Error, Memory, Record, Result, Row, Suite, Workload, backend, measure::now_ms,
    plan::Request,
};

const NO_DEVICE: &str = "no GPU adapter was found. On Debian or Ubuntu, install the Vulkan loader (libvulkan1) and a \
    driver: mesa-vulkan-drivers for AMD and Intel, which also has a software one, or NVIDIA's own. In a container, \
    pass the GPU in: --device /dev/dri, or --gpus all with NVIDIA_DRIVER_CAPABILITIES=all";

/// A GPU, or a software adapter that stands in for one. It is opened when it first runs something.
pub struct Device {
    pub(super) info: DeviceInfo,
    /// There is one for each back end, and the first runs whatever names no other.
    pub(super) runners: Vec<Runner>,
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.info.name).finish()
    }
}

impl Device {
    pub(super) fn new(card: backend::Card) -> Self {
        let mut device = Self { info: card.info, runners: card.backends.into_iter().map(Runner::new).collect() };
        device.tile_for_known_units();
        device
    }

    /// Every device of this machine, the best first. Having none is [`Error::NoDevice`].
    pub async fn all() -> Result<Vec<Self>> {
        let cards = backend::discover().await;
        if cards.is_empty() {
            Err(Error::NoDevice(NO_DEVICE.to_owned()))
        } else {
            Ok(cards.into_iter().map(Self::new).collect())
        }
    }

    /// The best real GPU, or a software adapter if there is none.
    pub async fn best() -> Result<Self> {
        Ok(Self::all().await?.swap_remove(0))
    }

    /// What it is.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// The memory that a model may take on it, for [`crate::Spec::fit`].
    pub fn memory(&self) -> Memory {
        Memory::of(&self.runners[0].target)
    }

    /// The back ends that reach it. The first runs whatever names no other.
    pub fn backends(&self) -> Vec<Backend> {
        self.runners.iter().map(|runner| runner.target.backend).collect()
    }

    /// Checks and times `workload` with the fastest kernel that the device supports, or with the one that `options` name.
    /// A wrong answer or a driver's error is a row's [`crate::Status`], not an `Err`.
    pub async fn run(&mut self, workload: &Workload, options: &Options) -> Result<Row> {
        let schedule = Schedule::new(&Suite::single(workload.clone()), options)?;
        let placed = self.place_one(schedule.only_request("`Device::run` gives one row; use `run_suite` for several")?);
        let (rows, control) = (std::slice::from_ref(&placed), &Control::default());
        // The choice of a kernel depends on the peaks.
        if !options.check_only && self.info.kind != DeviceKind::Software {
            self.measure_peaks(rows, options, control).await?;
        }
        Ok(execute::run(&mut self.runners[placed.runner], &placed, options, None, control).await?.row)
    }

    /// Runs a whole suite as the command line does, with the device's peaks and the vendor's library beside it.
    pub async fn run_suite(&mut self, suite: &Suite, options: &Options, control: &Control<'_>) -> Result<Record> {
        self.record(suite, &Schedule::new(suite, options)?, None, control).await
    }

    /// Runs `schedule`, which is of `suite`, into a new record or into that of an `earlier` run.
    pub(crate) async fn record(
        &mut self,
        suite: &Suite,
        schedule: &Schedule,
        earlier: Option<Record>,
        control: &Control<'_>,
    ) -> Result<Record> {
        if self.needs_probe() || (earlier.is_none() && schedule.is_survey()) {
            self.probe(control).await?;
        }
        let record = earlier.unwrap_or_else(|| Record::new(self.info.clone())).of_suite(suite);
        self.start_from_peaks(&record.peaks);
        let (resumed, record) = (record.results.len(), RefCell::new(record));
        (control.emit)(Event::Recorded(&record.borrow()));
        let keep = |event: Event| {
            let is_new = matches!(event, Event::Peaks(_) | Event::Finished(_));
            match event {
                Event::Peaks(peaks) => record.borrow_mut().add_peaks(peaks),
                Event::Finished(outcome) => record.borrow_mut().retry_or_add(resumed, outcome.row.clone()),
                _ => {}
            }
            if is_new {
                (control.emit)(Event::Recorded(&record.borrow()));
            }
            (control.emit)(event);
        };
        self.run_schedule(schedule, &Control::new(control.stop.clone(), &keep)).await?;
        Ok(record.into_inner())
    }

    /// Runs each row of `schedule` in turn. The rows arrive as [`Event::Finished`].
    pub(crate) async fn run_schedule(&mut self, schedule: &Schedule, control: &Control<'_>) -> Result<()> {
        let (options, mut placement) = (&schedule.options, Placement::new(schedule, &self.runners)?);
        let start_ms = now_ms();
        if !options.check_only && (schedule.is_survey() || self.info.kind != DeviceKind::Software) {
            let expected = placement.rows.len();
            self.measure_peaks(&placement.rows, options, control).await?;
            self.check_not_stuck()?;
            // Matrices that prove slow bring in the rows in int8, which have a peak of their own.
            placement = Placement::new(schedule, &self.runners)?;
            if placement.rows.len() > expected {
                self.measure_peaks(&placement.rows, options, control).await?;
                self.check_not_stuck()?;
            }
        }
        let rows = std::mem::take(&mut placement.rows);
        let total = rows.len();
        self.keep_choices_of(&schedule.done);
        let mut chosen_ms = 0.0;
        for (index, placed) in rows.into_iter().enumerate() {
            let allowance = placement.allowance(now_ms() - start_ms - chosen_ms, chosen_ms, total - index);
            let allowance =
                allowance.map(|it| if placed.request.always { Allowance { work_ms: f64::INFINITY, ..it } } else { it });
            let outcome = self.run_row(&placed, [index, total], options, allowance, control).await?;
            chosen_ms += outcome.row.choose_ms.unwrap_or(0.0);
        }
        Ok(())
    }

    /// Runs the row number `index` of `total`, and tells `control` when it starts and what came of it.
    pub(super) async fn run_row(
        &mut self,
        placed: &Placed,
        [index, total]: [usize; 2],
        options: &Options,
        allowance: Option<Allowance>,
        control: &Control<'_>,
    ) -> Result<Outcome> {
        control.stop.check()?;
        (control.emit)(Event::Started { index, total, workload: &placed.request.workload });
        let outcome = execute::run(&mut self.runners[placed.runner], placed, options, allowance, control).await;
        let outcome = outcome.map_err(|error| placed.request.blame(error))?;
        (control.emit)(Event::Finished(&outcome));
        self.check_not_stuck().map(|()| outcome)
    }

    /// Gives `request` to the first back end that has its kernel.
    pub(super) fn place_one(&self, request: &Request) -> Placed {
        let able = self.runners.iter().position(|it| request.kernel.runs_on(&request.graph, it.target.backend));
        Placed::new(able.unwrap_or(0), request.clone())
    }

    /// Work that was given up on still occupies the card, and would spoil every later figure.
    pub(super) fn check_not_stuck(&self) -> Result<()> {
        self.runners.iter().try_for_each(Runner::check_not_stuck)
    }
}
