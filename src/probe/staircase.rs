//! Counts compute units by timing. Equal workgroups that each fill a unit take the time of one
//! until there is one more than there are units, and then twice as long.

use std::ops::Range;

use crate::{
    Result, Stop,
    backend::{Connection, Copies},
    device::{DeviceTime, Target},
    kernel::synthetic::Builder,
    measure::{Load, Protocol, now_ms, stats},
    plan::{Loaded, Plan, Request, Setup},
    verify::Verifier,
    workload::{Chains, Synthetic, Workload},
};

/// The search ends at this many compute units, which is more than any device has.
const MAX_UNITS: u32 = 512;

/// How far a time may be from a whole number of steps.
const SLACK: f64 = 0.25;

/// One workgroup runs at least this long, by the device's timer and by the wall clock.
const STEP_MS: [f64; 2] = [1.0, 20.0];

const FIRST_TRIPS: u32 = 16;

/// The chains stay below 2²⁴, up to which f32 holds every whole number.
const MAX_TRIPS: u32 = 1 << 16;

/// The load that keeps the clock up between readings.
const BURST_MS: f64 = 8.0;

const READINGS: usize = 3;

trait Stairs {
    /// The time of `groups` workgroups over that of one.
    async fn height(&mut self, groups: u32) -> Result<f64>;
}

/// The width of the first step, or why there is none to be sure of.
async fn width(stairs: &mut impl Stairs) -> Result<Result<u32, String>> {
    let (mut low, mut high) = (1, 2);
    while stairs.height(high).await? < 1.5 {
        (low, high) = (high, 2 * high);
        if high > MAX_UNITS {
            return Ok(Err("the time never rose".to_owned()));
        }
    }
    while high - low > 1 {
        let middle = (low + high) / 2;
        *(if stairs.height(middle).await? < 1.5 { &mut low } else { &mut high }) = middle;
    }
    // A slope or a disturbance also crosses 1.5 somewhere. Only a staircase has these four corners.
    for (groups, steps) in [(low, 1.0), (low + 1, 2.0), (2 * low, 2.0), (2 * low + 1, 3.0)] {
        if (stairs.height(groups).await? - steps).abs() > SLACK {
            return Ok(Err("the times make no clean staircase".to_owned()));
        }
    }
    Ok(if low > 1 { Ok(low) } else { Err("no two workgroups ran side by side".to_owned()) })
}

struct OnDevice {
    /// The checked workload, which also keeps the clock up between readings.
    loaded: Loaded,
    chains: Chains,
    trips: u32,
    burst_repeats: u32,
}

impl OnDevice {
    /// Prepares a launch of the checked workload's shader at another size.
    async fn prepare(&mut self, groups: u32, trips: u32) -> Result<Range<usize>> {
        let (Loaded { plan, job, .. }, chains) = (&mut self.loaded, Chains { groups, trips, ..self.chains });
        let mut builder = Builder { target: &plan.target, tensors: &mut job.tensors, flops_per_ms: 0.0, key: 0 };
        let load = builder.lower(Synthetic::Chains(chains), Workload::from(chains).precision())?;
        Ok(job.prepare(&load.launches).await?.launches)
    }

    async fn time_ms(&mut self, launch: &Range<usize>) -> Result<f64> {
        Ok(self.loaded.job.run(launch.clone(), 1, Copies::First).await?.best_guess_ms())
    }

    async fn burst(&mut self) -> Result<()> {
        let ms = self.loaded.run(self.burst_repeats).await?.best_guess_ms() / f64::from(self.burst_repeats);
        self.burst_repeats = ((BURST_MS / ms).ceil() as u32).clamp(1, 256);
        Ok(())
    }
}

impl Stairs for OnDevice {
    /// A few workgroups are so light a load that the clock would drop, which looks like a step. So
    /// each reading follows a burst, and is a ratio of two times taken one right after the other.
    async fn height(&mut self, groups: u32) -> Result<f64> {
        let (one, many) = (self.prepare(1, self.trips).await?, self.prepare(groups, self.trips).await?);
        let mut ratios = Vec::new();
        for _ in 0..READINGS {
            self.burst().await?;
            ratios.push(self.time_ms(&many).await? / self.time_ms(&one).await?);
        }
        Ok(stats::median(&ratios))
    }
}

pub async fn find(connection: &Connection, target: &Target, stop: &Stop) -> Result<Result<u32, String>> {
    let threads = target.limits.invocations.min(target.limits.workgroup_size[0]).min(1024);
    let chains = Chains { groups: 2 * MAX_UNITS, threads, trips: FIRST_TRIPS };
    let plan = Plan::new(&Request::new(chains.into(), 1.0)?, target, None)?;
    let loaded = Loaded::new(connection, plan, Setup::PROBE, stop).await?;
    let mut stairs = OnDevice { loaded, chains, trips: FIRST_TRIPS, burst_repeats: 1 };
    stairs.loaded.first_run(false).await?;
    let has_timer = matches!(stairs.loaded.run(1).await?.device, DeviceTime::Read { .. });
    if !Verifier::is_right(&mut stairs.loaded).await? {
        return Ok(Err("the driver is not running shaders correctly".to_owned()));
    }
    let start_ms = now_ms();
    while now_ms() - start_ms < Protocol::GPU.min_warm_up_ms {
        stairs.burst().await?;
    }
    while stairs.trips < MAX_TRIPS {
        let one = stairs.prepare(1, stairs.trips).await?;
        if stairs.time_ms(&one).await?.min(stairs.time_ms(&one).await?) >= STEP_MS[usize::from(!has_timer)] {
            break;
        }
        stairs.trips *= 2;
    }
    width(&mut stairs).await
}

#[cfg(test)]
mod tests {
    use super::*;

    impl<F: Fn(u32) -> f64> Stairs for F {
        async fn height(&mut self, groups: u32) -> Result<f64> {
            Ok(self(groups))
        }
    }

    fn found(mut stairs: impl Stairs) -> Option<u32> {
        pollster::block_on(width(&mut stairs)).unwrap().ok()
    }

    #[test]
    fn the_first_step_is_as_wide_as_the_device() {
        for units in [2, 36, 64, 132, 304] {
            assert_eq!(found(|groups: u32| 0.05 + 0.95 * f64::from(groups.div_ceil(units))), Some(units));
        }
    }

    #[test]
    fn a_slope_a_flat_line_or_a_dropped_clock_is_inconclusive() {
        assert_eq!(found(|groups: u32| (f64::from(groups) / 40.0).max(1.0)), None);
        assert_eq!(found(|groups: u32| f64::from(groups)), None);
        assert_eq!(found(|_| 1.0), None);
        assert_eq!(found(|groups: u32| if groups > 50 { 2.0 } else { 1.0 }), None);
    }
}
