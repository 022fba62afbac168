//! From a footprint to a time. `scripts/fit_costs.py` has the same formula, and fits its costs.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::footprint::{Footprint, UNIT_REGISTERS};
use crate::{device::Target, format::Dtype};

/// The costs of `assets/costs.toml`. Work other than arithmetic is given as the plain FLOPs that would take as long, so
/// that it scales with the device.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Costs {
    flops_per_shared_byte: f64,
    flops_per_fetched_byte: f64,
    flops_per_decoded: f64,
    flops_per_converted: f64,
    flops_per_score: f64,
    flops_per_result: f64,
    /// From asking memory for a tile to having it.
    wait_us: f64,
    /// From the start of a workgroup to its first trip.
    start_us: f64,
    /// What a launch beside the main one costs, in empty launches.
    other_launch: f64,
    /// What its traffic costs, over the time that it would take at the memory's peak.
    other_traffic: f64,
}

static COSTS: LazyLock<Costs> =
    LazyLock::new(|| toml::from_str(include_str!("../../../assets/costs.toml")).expect("the tests read these costs"));

/// A compute unit has four schedulers of 32 lanes or the like. A smaller workgroup that runs alone leaves some idle.
const BUSY_INVOCATIONS: f64 = 128.0;

/// A compute unit keeps no more workgroups than this at once, however small they are.
const MAX_RESIDENT: u32 = 16;

/// A compiler spills what would pass this many registers.
const MAX_REGISTERS: u32 = 255;

/// Until its peaks are measured, a device is taken for a mid-range card such as a Radeon RX 7600 or a GeForce RTX 3060.
const ASSUMED_UNIT_FLOPS: f64 = 4e5;
const ASSUMED_MATRIX_SPEED_UP: f64 = 3.0;
const ASSUMED_FLOPS_PER_BYTE: f64 = 36.0;
const ASSUMED_LAUNCH_US: f64 = 3.0;

/// Peaks are rounded to one of this many steps in each doubling. Two runs measure them a little differently, and should
/// still choose alike.
const STEPS_PER_DOUBLING: f64 = 4.0;

/// A device as the model sees it. Rates are for a microsecond.
#[derive(Debug, Serialize)]
pub struct Machine {
    units: u32,
    /// We take a unit to have as much workgroup memory as one workgroup may. That holds on NVIDIA's and AMD's cards.
    unit_shared_bytes: u32,
    unit_plain_flops: f64,
    unit_matrix_flops: f64,
    memory_bytes: f64,
    launch_us: f64,
    costs: Costs,
}

impl Machine {
    pub fn of(target: &Target) -> Self {
        let (peaks, units) = (&target.peaks, f64::from(target.compute_units));
        let rounded = |peak: f64| ((peak.log2() * STEPS_PER_DOUBLING).round() / STEPS_PER_DOUBLING).exp2();
        let plain = peaks.plain_flops.map_or(ASSUMED_UNIT_FLOPS * units, rounded);
        let matrix = peaks.of_matrices([Dtype::F16, Dtype::F32]).map_or(ASSUMED_MATRIX_SPEED_UP * plain, rounded);
        Self {
            units: target.compute_units,
            unit_shared_bytes: target.limits.workgroup_bytes,
            unit_plain_flops: plain / units,
            unit_matrix_flops: matrix / units,
            memory_bytes: peaks.memory_bytes.map_or(plain / ASSUMED_FLOPS_PER_BYTE, rounded),
            launch_us: peaks.launch_us.map_or(ASSUMED_LAUNCH_US, rounded),
            costs: *COSTS,
        }
    }

    /// Workgroups run in waves, of as many as fit the compute units at once. A large tile does the least work for each
    /// product, but on a small problem it is mostly padding, or leaves units idle.
    pub fn time_us(&self, it: &Footprint) -> f64 {
        let (Footprint { workgroup, trip, .. }, costs) = (it, &self.costs);
        let flops = trip.plain_flops
            + costs.flops_per_shared_byte * trip.shared_bytes
            + costs.flops_per_fetched_byte * trip.fetched_bytes
            + costs.flops_per_decoded * trip.decoded
            + costs.flops_per_converted * trip.converted
            + costs.flops_per_score * trip.scores;
        let work_us = flops / self.unit_plain_flops + trip.matrix_flops / self.unit_matrix_flops;
        // A workgroup's loads overlap with its own work, but not perfectly. Those of several overlap fully.
        let idling = (BUSY_INVOCATIONS / f64::from(workgroup.invocations)).max(1.0);
        let alone_us = (work_us * idling).hypot(costs.wait_us * trip.waits);
        let wave_us = |together: u64, trips: u64| {
            let ending_us = costs.flops_per_result * it.results / self.unit_plain_flops;
            costs.start_us + together as f64 * ending_us + trips as f64 * alone_us.max(together as f64 * work_us)
        };

        let by_registers = UNIT_REGISTERS / (workgroup.invocations * workgroup.registers.clamp(1, MAX_REGISTERS));
        let resident =
            (self.unit_shared_bytes / workgroup.shared_bytes.max(1)).min(by_registers).clamp(1, MAX_RESIDENT);
        let each = it.workgroups.div_ceil(self.units.into());
        // A last wave that is not full takes as long as a full one: the units that are free first take all of it.
        let waves_us = each.div_ceil(resident.into()) as f64 * wave_us(each.min(resident.into()), it.trips);
        let main_us = waves_us.max(wave_us(1, it.most_trips)).hypot(it.least_bytes / self.memory_bytes);
        let launches = 1.0 + costs.other_launch * f64::from(it.other_launches);
        main_us + launches * self.launch_us + costs.other_traffic * it.other_bytes / self.memory_bytes
    }
}
