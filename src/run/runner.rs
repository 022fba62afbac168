//! A runner runs rows on one back end of one device, and keeps what it has learnt of that so far.

use std::time::Duration;

use super::{Control, Options, Phase};
use crate::{
    Error, Result, Row,
    backend::{Adapter, Connection, Monitor},
    device::{Backend, Target},
    kernel::{Origin, registry},
    measure::{Protocol, Timer},
    plan::{Plan, Request, Speeds},
    probe::{self, ClockWatch},
    shader,
};

/// Submissions are sized to half a second. One that takes this long will never end.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Says whether a process survives a call to the vendor's library of this name.
pub type Trial = Box<dyn FnMut(&str) -> Result<()> + Send + Sync>;

pub struct Runner {
    pub adapter: Adapter,
    pub target: Target,
    /// The user asked for this back end by name.
    pub named: bool,
    /// It must pass before a vendor's library is called.
    pub library_trial: Option<Trial>,
    /// RADV was asked for waves of 32.
    pub radv_wave_32: bool,
    /// What its rows are held against.
    pub peaks: Vec<Row>,
    /// How long a submission may take before it is given up on.
    pub timeout: Duration,
    /// The error of work that was given up on.
    stuck: Option<Error>,
    open: Option<Open>,
}

/// An open device whose timer has been checked.
pub struct Open {
    pub connection: Connection,
    pub timer: Timer,
    pub clock_watch: ClockWatch,
    pub speeds: Speeds,
    pub monitor: Option<Monitor>,
}

impl Runner {
    pub fn new(adapter: Adapter) -> Self {
        Self {
            target: adapter.target(),
            adapter,
            named: false,
            library_trial: None,
            radv_wave_32: false,
            peaks: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            stuck: None,
            open: None,
        }
    }

    /// What the kernels of `request` may count on.
    pub fn target(&self, request: &Request, options: &Options) -> Target {
        let options = request.options(options);
        let mut target = self.target.restricted(options.portable, options.no_matrix);
        if options.no_tuned {
            (target.tuned, target.chosen) = Default::default();
        }
        // What is asked for by name runs however slow it is, and so does the measurement of a peak.
        let is_free = request.kernel.name().is_none() && request.workload.synthetic().is_none();
        if is_free { target.without_slow_matrices() } else { target }
    }

    pub fn protocol(&self, options: &Options) -> Protocol {
        let base = if self.adapter.target().is_software() { Protocol::SOFTWARE } else { Protocol::GPU };
        Protocol { extra_warm_up: options.warmup, samples: options.iters, ..base }
    }

    /// Refuses a plan on which `--wave-size` would have no effect, or whose vendor's library would end the process.
    pub fn check_can_run(&mut self, plan: &Plan, is_vendors: bool) -> Result<()> {
        if let Some(trial) = self.library_trial.as_mut().filter(|_| is_vendors) {
            let mut kernels = plan.steps.iter().map(|step| step.code.kernel.as_str());
            kernels.find(|name| registry::origin_of(name) == Some(Origin::Vendor)).map(trial).transpose()?;
        }
        if self.radv_wave_32 && shader::programs(&plan.launches()).iter().any(|it| it.uses.works_across_lanes()) {
            let why = "RADV keeps waves of 64 for subgroup and matrix operations, whatever --wave-size says; \
                use --no-matrix, or another --kernel";
            return Err(Error::Unsupported(why.to_owned()));
        }
        Ok(())
    }

    pub fn check_not_stuck(&self) -> Result<()> {
        self.stuck.clone().map_or(Ok(()), Err)
    }

    /// The device, for work that needs no trusted timer.
    pub async fn connect(&self) -> Result<Connection> {
        self.check_not_stuck()?;
        self.adapter.open(self.timeout).await
    }

    pub async fn probe_halves(&mut self, connection: &Connection, control: &Control<'_>) -> Result<()> {
        if self.target.backend == Backend::Wgpu && !self.target.is_software() {
            self.target.unpacks_subnormals = probe::unpacks_subnormals(connection, &self.target, &control.stop).await?;
        }
        Ok(())
    }

    pub async fn open(&mut self, control: &Control<'_>) -> Result<&mut Open> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                control.enter(Phase::Calibrating);
                let (connection, mut timer) = (self.connect().await?, Timer::Device);
                self.probe_halves(&connection, control).await?;
                let monitor = self.adapter.monitor();
                let protocol = self.protocol(&Options::default());
                // The watch grows with the device's speed, so only the device's own limits may bound it.
                let target = self.adapter.target();
                let clock_watch =
                    ClockWatch::calibrate(&connection, &target, &mut timer, &protocol, &control.stop).await?;
                let emulated = self.target.is_software() && self.target.backend == Backend::Wgpu;
                let speeds = Speeds::new(clock_watch.flops_per_ms(), emulated);
                Open { connection, timer, clock_watch, speeds, monitor }
            }
        };
        Ok(self.open.insert(open))
    }

    /// After a driver's error nothing of the device is trusted: the next row opens it afresh.
    pub fn close(&mut self, error: &Error) {
        if let Error::Timeout(_) = error {
            self.stuck = Some(error.clone());
        }
        self.open = None;
    }
}
