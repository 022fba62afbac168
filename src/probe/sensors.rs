//! Reads a card's sensors between the samples of a row.

use super::ClockWatch;
use crate::{
    Result, Row, Status,
    backend::Monitor,
    device::{Sensors, Timing},
    measure::{Load, Warning, stats},
};

/// Seldom enough that the pause for a reading cannot lower the clock.
const PERIOD_MS: f64 = 200.0;

/// What the sensors read while one row was measured.
#[derive(Default)]
pub struct Readings {
    readings: Vec<Sensors>,
    other_processes: usize,
}

impl Readings {
    /// Gives a timed row the medians of the later half of the readings: the rest are the warm-up's.
    pub fn report(&self, row: &mut Row) {
        let readings = &self.readings[self.readings.len() / 2..];
        if readings.is_empty() || row.status != Status::Ok {
            return;
        }
        let median = |field: fn(&Sensors) -> Option<f64>| {
            let values: Vec<_> = readings.iter().filter_map(field).collect();
            (!values.is_empty()).then(|| stats::median(&values))
        };
        let mut throttle: Vec<_> = readings.iter().flat_map(|reading| reading.throttle.clone()).collect();
        throttle.sort();
        throttle.dedup();
        let power_w = median(|reading| reading.power_w);
        let sensors = Sensors {
            clock_mhz: median(|reading| reading.clock_mhz),
            temperature_c: median(|reading| reading.temperature_c),
            power_w,
            throttle,
            ..Sensors::default()
        };
        row.sensors = Some(sensors).filter(|sensors| *sensors != Sensors::default());
        row.tflops_per_watt = row.tflops.zip(power_w).map(|(tflops, watts)| tflops / watts);
        let others = self.other_processes;
        row.warnings.extend((others > 0).then(|| Warning::SharedCard { others }.into()));
    }
}

/// A load, with the sensors read as it runs, and the clock watch to judge the clock after it.
pub struct Watched<'a, L> {
    load: &'a mut L,
    clock_watch: &'a mut ClockWatch,
    monitor: Option<&'a Monitor>,
    readings: Vec<Sensors>,
    read_at_ms: f64,
}

impl<'a, L: Load> Watched<'a, L> {
    pub fn new(load: &'a mut L, monitor: Option<&'a Monitor>, clock_watch: &'a mut ClockWatch) -> Self {
        Self { read_at_ms: load.now_ms(), load, clock_watch, monitor, readings: Vec::new() }
    }

    pub fn readings(self) -> Readings {
        Readings { readings: self.readings, other_processes: self.monitor.map_or(0, Monitor::other_processes) }
    }
}

impl<L: Load> Load for Watched<'_, L> {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        let timing = self.load.run(repeats).await?;
        if let Some(monitor) = self.monitor.filter(|_| self.load.now_ms() - self.read_at_ms >= PERIOD_MS) {
            self.readings.push(monitor.read());
            self.read_at_ms = self.load.now_ms();
        }
        Ok(timing)
    }

    fn now_ms(&self) -> f64 {
        self.load.now_ms()
    }

    async fn slowdown(&mut self) -> Result<f64> {
        self.clock_watch.slowdown().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_gets_the_readings_after_its_warm_up_and_a_wrong_row_none() {
        let reading = |watts: f64| Sensors { power_w: Some(watts), ..Sensors::default() };
        let log =
            Readings { other_processes: 0, readings: [70.0, 90.0, 300.0, 490.0, 500.0, 520.0].map(reading).to_vec() };
        let mut row = Row { status: Status::Wrong, tflops: Some(50.0), ..Row::default() };
        log.report(&mut row);
        assert_eq!(row.sensors, None);
        row.status = Status::Ok;
        log.report(&mut row);
        assert_eq!((row.sensors, row.tflops_per_watt), (Some(reading(500.0)), Some(0.1)));
    }
}
