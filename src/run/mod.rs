//! The path from a workload to a row, and the loop over a list of them.

mod backends;
mod bench;
mod control;
mod dump;
mod layout;
mod lineup;
mod options;
#[cfg(feature = "cli")]
mod overrides;
mod pace;
mod peak;
mod probe;
mod remaining;
mod report;
mod row;
mod sentinel;
pub(crate) mod suite;
mod sweep;
mod synthetic;
mod trial;
mod tune;
mod watch;
mod worklist;

pub use self::options::Options;
pub(crate) use self::{
    backends::unreachable_by,
    control::{Control, Event, Phase},
    layout::Layout,
    row::Outcome,
    sweep::Sweep,
    tune::Tuned,
    worklist::{Budget, Kernels, Request, Rung, Worklist},
};
use self::{bench::Bench, lineup::Lineup};
use crate::{DeviceInfo, Error, Result, Row, Workload, backend, device::Target};

const NO_DEVICE: &str = "no GPU adapter was found. On Debian or Ubuntu, install the Vulkan loader (libvulkan1) and a \
    driver: mesa-vulkan-drivers for AMD and Intel, which also has a software one, or NVIDIA's own. In a container, \
    pass the GPU in: --device /dev/dri, or --gpus all with NVIDIA_DRIVER_CAPABILITIES=all";

/// A GPU, or a software adapter that stands in for one. It is opened when it first runs something.
pub struct Device {
    info: DeviceInfo,
    benches: Vec<Bench>,
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.info.name).finish()
    }
}

impl Device {
    fn new(card: backend::Card) -> Self {
        Self { info: card.info, benches: card.backends.into_iter().map(Bench::new).collect() }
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

    /// Checks and times `workload` with the fastest kernel that the device supports.
    /// A wrong answer or a driver's error is a row's [`crate::Status`], not an `Err`.
    pub async fn run(&mut self, workload: &Workload, options: &Options) -> Result<Row> {
        options.validate()?;
        let request = Request::best(workload.clone());
        let control = Control::unwatched();
        Ok(row::run(&mut self.benches[0], &request, options, None, &control).await?.row)
    }

    /// What kernels may count on under `options`.
    pub(crate) fn target(&self, options: &Options) -> Target {
        self.benches[0].target(options)
    }

    /// Likewise on the first back end that has the kernel of `request`.
    pub(crate) fn target_for(&self, request: &Request, options: &Options) -> Result<Target> {
        let graph = request.workload.graph(options.input_range)?;
        let able = self.benches.iter().find(|bench| request.kernel.runs_on(&graph, bench.target.runtime));
        Ok(able.unwrap_or(&self.benches[0]).target(options))
    }

    /// Work that was given up on still occupies the card, and would spoil every later figure.
    fn check_not_stuck(&self) -> Result<()> {
        self.benches.iter().try_for_each(Bench::check_not_stuck)
    }

    /// Runs the requests on the back ends that [`Lineup`] gives them to. Rows arrive as [`Event::Finished`].
    pub(crate) async fn run_list(&mut self, list: &Worklist, options: &Options, control: &Control<'_>) -> Result<()> {
        let Lineup { rows, budget, added } = Lineup::new(list, &self.benches, options)?;
        let (start_ms, total) = (control.now_ms(), rows.len());
        if list.is_survey(options) || self.info.kind != crate::DeviceKind::Software {
            self.measure_peaks(&rows, options, control).await?;
            self.check_not_stuck()?;
        }
        for (index, (bench, request)) in rows.iter().enumerate() {
            control.check_stop()?;
            (control.emit)(Event::Started { index, total, workload: &request.workload });
            let allowance = budget.map(|budget| budget.allowance(control.now_ms() - start_ms, total - index, added));
            let outcome =
                row::run(&mut self.benches[*bench], request, &request.options(options), allowance, control).await?;
            (control.emit)(Event::Finished(&outcome));
            self.check_not_stuck()?;
        }
        Ok(())
    }
}

#[cfg(all(test, feature = "hip"))]
mod native_tests;
#[cfg(test)]
mod tests;
