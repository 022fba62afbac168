//! A short fixed kernel, by which a device's clock and its timer are judged.

use std::ops::Range;

use super::Control;
use crate::{
    Result,
    backend::{Checks, Connection, Copies, Job},
    device::{Target, Timing},
    kernel::check::{self, SENTINEL_FLOPS_PER_GROUP},
    measure::{Load, Protocol, Timer, measure},
    workload::Tensors,
};

/// The grid grows until a launch takes this long, which hides the cost of launching.
const LAUNCH_MS: f64 = 2.0;

/// About 2 ms on an H100. It also ends the growth on a driver that runs nothing.
const MAX_GROUPS: u32 = 1 << 14;

/// Launches in a reading: few enough that they cannot warm the device up themselves.
const READING: u32 = 4;

pub struct Sentinel {
    job: Job,
    launch: Range<usize>,
    flops: f64,
    /// The time of a launch on the fully warm device.
    baseline_ms: f64,
}

impl Sentinel {
    /// Sizes the kernel, takes its baseline under a warm-up of its own, and checks `timer` on it.
    pub async fn calibrate(
        connection: &Connection,
        target: &Target,
        timer: &mut Timer,
        protocol: &Protocol,
        control: &Control<'_>,
    ) -> Result<Self> {
        let mut job = connection.job(Tensors::default(), Checks::None);
        let sink = job.tensors.scratch("sink", [1; 4]).tensor;
        let mut groups = 4;
        let launch = loop {
            let launch = job.prepare(&[check::sentinel(sink, groups, target)?]).await?.launches;
            // The first run may include compiling.
            job.run(launch.clone(), 1, Copies::First).await?;
            if groups >= MAX_GROUPS || job.run(launch.clone(), 1, Copies::First).await?.best_guess_ms() >= LAUNCH_MS {
                break launch;
            }
            groups *= 4;
        };
        let mut sentinel = Self { job, launch, flops: f64::from(groups) * SENTINEL_FLOPS_PER_GROUP, baseline_ms: 0.0 };
        let brief = Protocol { samples: Some(5), extra_warm_up: 0, watch_clock: false, ..protocol.clone() };
        let mut load = SentinelLoad { sentinel: &mut sentinel, control };
        let warm_ms = measure(&mut load, timer, &brief).await?.median_ms;
        timer.check(&mut load, warm_ms, protocol).await?;
        // By the wall clock, a timer with the wrong period cannot skew it.
        sentinel.baseline_ms = sentinel.reading().await?;
        Ok(sentinel)
    }

    /// The faster of two, since the host may delay either.
    async fn reading(&mut self) -> Result<f64> {
        let mut wall_ms = f64::MAX;
        for _ in 0..2 {
            wall_ms = wall_ms.min(self.job.run(self.launch.clone(), READING, Copies::First).await?.wall_ms);
        }
        Ok(wall_ms.max(f64::EPSILON) / f64::from(READING))
    }

    pub fn flops_per_ms(&self) -> f64 {
        self.flops / self.baseline_ms
    }

    pub async fn slowdown(&mut self) -> Result<f64> {
        Ok(self.reading().await? / self.baseline_ms)
    }
}

struct SentinelLoad<'a> {
    sentinel: &'a mut Sentinel,
    control: &'a Control<'a>,
}

impl Load for SentinelLoad<'_> {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        self.control.check_stop()?;
        self.sentinel.job.run(self.sentinel.launch.clone(), repeats, Copies::First).await
    }

    fn now_ms(&self) -> f64 {
        self.control.now_ms()
    }
}
