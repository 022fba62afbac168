//! The clock watch: a short, fixed workload by which a device's clock and its timer are judged.

use crate::{
    Result, Stop, Workload,
    backend::{Connection, Copies},
    device::{Backend, Target},
    kernel::synthetic::{CLOCK_WATCH, MAX_GROUPS, chain_flops},
    measure::{Protocol, Timer, measure},
    plan::{Loaded, Plan, Request, Setup},
    verify::Verifier,
    workload::Chains,
};

/// The workload grows until a launch takes this long, which hides the cost of launching.
const LAUNCH_MS: f64 = 2.0;

/// A reading is this many launches, which are too few to warm the device up themselves.
const READING: u32 = 4;

pub struct ClockWatch {
    loaded: Loaded,
    /// The time of a launch on the fully warm device.
    baseline_ms: f64,
    /// Whether the workload's answer was right. If it was not, its times say nothing of the clock.
    pub is_right: bool,
}

/// Chains of multiply-adds in `groups` workgroups. The processor has no such kernel, and gets a GEMM of as much work.
fn workload(groups: u32, target: &Target) -> Result<Workload> {
    let chains = Chains { groups, ..CLOCK_WATCH };
    match target.backend {
        Backend::Cpu => format!("gemm/f32/m={:.0}", (chain_flops(chains) / 2.0).cbrt()).parse(),
        _ => Ok(chains.into()),
    }
}

impl ClockWatch {
    /// Sizes the workload, takes its baseline under a warm-up of its own, and checks `timer` on it.
    pub async fn calibrate(
        connection: &Connection,
        target: &Target,
        timer: &mut Timer,
        protocol: &Protocol,
        stop: &Stop,
    ) -> Result<Self> {
        let mut groups = CLOCK_WATCH.groups;
        let loaded = loop {
            let plan = Plan::new(&Request::new(workload(groups, target)?, 1.0)?, target, None)?;
            let mut loaded = Loaded::new(connection, plan, Setup::PROBE, stop).await?;
            loaded.first_run(false).await?;
            let ms = loaded.submit(1, Copies::First).await?.best_guess_ms();
            if groups >= MAX_GROUPS || ms >= LAUNCH_MS {
                break loaded;
            }
            groups = (groups * if 8.0 * ms < LAUNCH_MS { 16 } else { 4 }).min(MAX_GROUPS);
        };
        let mut watch = Self { loaded, baseline_ms: 0.0, is_right: false };
        let brief = Protocol { samples: Some(5), extra_warm_up: 0, watch_clock: false, ..protocol.clone() };
        let warm_ms = measure(&mut watch.loaded, timer, &brief).await?.median_ms;
        timer.check(&mut watch.loaded, warm_ms, protocol).await?;
        // Readings are by the wall clock, so that a timer with the wrong period cannot skew them.
        watch.baseline_ms = watch.reading().await?;
        watch.is_right = Verifier::is_right(&mut watch.loaded).await?;
        // The watch outlives the run that opened the device, and that run's stop must not end a later one.
        watch.loaded.job.stop = Stop::default();
        Ok(watch)
    }

    /// The faster of two tries, since the host may delay either.
    async fn reading(&mut self) -> Result<f64> {
        let mut wall_ms = f64::MAX;
        for _ in 0..2 {
            wall_ms = wall_ms.min(self.loaded.submit(READING, Copies::First).await?.wall_ms);
        }
        Ok(wall_ms.max(f64::EPSILON) / f64::from(READING))
    }

    pub fn flops_per_ms(&self) -> f64 {
        self.loaded.plan.flops() / self.baseline_ms
    }

    /// How many times slower the workload runs now than it did when the device was fully warm.
    pub async fn slowdown(&mut self) -> Result<f64> {
        Ok(self.reading().await? / self.baseline_ms)
    }
}
