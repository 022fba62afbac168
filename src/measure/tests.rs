use pollster::block_on;

use super::*;
use crate::device::DeviceTime;

/// A device whose speed and timer follow a script. Time passes only while it runs.
struct Scripted {
    now_ms: f64,
    runs: u64,
    /// The time of one run, given the moment.
    speed: Box<dyn FnMut(f64) -> f64>,
    /// What the timer reads, given the moment and the true time.
    timer: Box<dyn FnMut(f64, f64) -> DeviceTime>,
    slowdowns: Vec<f64>,
    submissions_ms: Vec<f64>,
}

fn device(speed: impl FnMut(f64) -> f64 + 'static) -> Scripted {
    let timer = Box::new(|_, ms| DeviceTime::Read { ms, step_ms: 1e-6 });
    Scripted { now_ms: 0.0, runs: 0, speed: Box::new(speed), timer, slowdowns: vec![], submissions_ms: vec![] }
}

fn with_timer(timer: impl FnMut(f64, f64) -> DeviceTime + 'static) -> Scripted {
    Scripted { timer: Box::new(timer), ..device(|_| 0.5) }
}

impl Load for Scripted {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        let ms = (self.speed)(self.now_ms) * f64::from(repeats);
        let wall_ms = ms + 0.05;
        self.now_ms += wall_ms;
        self.runs += u64::from(repeats);
        self.submissions_ms.push(ms);
        Ok(Timing { device: (self.timer)(self.now_ms, ms), wall_ms })
    }

    fn now_ms(&self) -> f64 {
        self.now_ms
    }

    async fn slowdown(&mut self) -> Result<f64> {
        Ok(self.slowdowns.pop().unwrap_or(1.0))
    }
}

#[test]
fn a_lone_submission_that_a_browsers_timer_rounds_away_has_no_time() {
    let read = |ms| Timer::Device.read_once(&Timing { device: DeviceTime::Read { ms, step_ms: 0.066 }, wall_ms: 1.4 });
    assert_eq!([0.0, 0.066, 0.198].map(read), [None, None, Some(0.198)]);
}

fn measured_by(device: &mut Scripted, protocol: &Protocol) -> Measurement {
    block_on(measure(device, &mut Timer::Device, protocol)).unwrap()
}

fn measured(device: &mut Scripted) -> Measurement {
    measured_by(device, &Protocol::GPU)
}

fn checked(device: &mut Scripted) -> Timer {
    let mut timer = Timer::Device;
    block_on(timer.check(device, 0.5, &Protocol::GPU)).unwrap();
    timer
}

#[test]
fn a_steady_slow_start_is_not_mistaken_for_the_rate() {
    let result = measured(&mut device(|now| if now < 900.0 { 4.0 } else { 1.0 }));
    assert_eq!((result.median_ms, result.stopped_by), (1.0, StoppedBy::Precision));
    assert_eq!(result.warnings, []);
}

#[test]
fn warm_up_outlasts_a_rate_that_rises_or_falls() {
    assert_eq!(measured(&mut device(|now| (4.0 - now / 600.0).max(1.0))).median_ms, 1.0);
    assert_eq!(measured(&mut device(|now| (1.0 + now / 8000.0).min(1.25))).median_ms, 1.25);
}

#[test]
fn a_rate_that_never_settles_is_warned_of() {
    let result = measured(&mut device(|now| 1.0 + now / 4000.0));
    assert!(result.warnings.contains(&Warning::NotSettled));
}

#[test]
fn a_clock_that_swings_at_the_power_cap_gives_its_middle() {
    for phase in [0.0, 1.0, 2.0, 3.0, 4.0, 5.0] {
        let result = measured(&mut device(move |now| 1.0 + 0.06 * (phase + now / 160.0).sin()));
        assert!((result.median_ms - 1.0).abs() < 0.015, "{} at phase {phase}", result.median_ms);
        assert_eq!(result.warnings, []);
    }
}

#[test]
fn a_calm_stretch_of_a_moving_rate_does_not_end_the_sampling() {
    let result = measured(&mut device(|now| if now < 1700.0 { 0.96 + 0.01 * (now / 100.0).sin() } else { 1.0 }));
    assert_eq!(result.median_ms, 1.0);
}

#[test]
fn extra_warm_up_adds_to_the_timed_one() {
    let (mut plain, mut extra) = (device(|_| 1.0), device(|_| 1.0));
    measured(&mut plain);
    measured_by(&mut extra, &Protocol { extra_warm_up: 500, ..Protocol::GPU });
    assert_eq!(extra.runs, plain.runs + 500);
}

#[test]
fn iters_fixes_the_number_of_samples_and_one_has_no_interval() {
    for count in [1, 7] {
        let result = measured_by(&mut device(|_| 1.0), &Protocol { samples: Some(count), ..Protocol::GPU });
        assert_eq!((result.samples_ms.len(), result.stopped_by), (count as usize, StoppedBy::Iters));
        assert_eq!(result.ci95_ms.is_some(), count > 1);
    }
}

#[test]
fn slow_swings_widen_the_interval_until_the_budget_ends() {
    let result = measured(&mut device(|now| if ((now / 1330.0) as u32).is_multiple_of(2) { 1.0 } else { 1.4 }));
    assert_eq!(result.stopped_by, StoppedBy::Budget);
    assert!(result.warnings.contains(&Warning::Noisy));
}

#[test]
fn a_coarse_timer_gets_long_samples_and_no_interval_below_its_step() {
    let step_ms = 0.1;
    let mut device = with_timer(move |_, ms| DeviceTime::Read { ms: (ms / step_ms).round() * step_ms, step_ms });
    let [low, high] = measured(&mut device).ci95_ms.unwrap();
    let sample_ms = *device.submissions_ms.last().unwrap();
    assert!(sample_ms >= 200.0 * step_ms);
    assert!(high - low >= 0.99 * 2.0 * step_ms / (sample_ms / 0.5));
}

#[test]
fn no_sample_makes_a_long_submission() {
    let mut device = with_timer(|_, ms| DeviceTime::Read { ms, step_ms: 16.0 });
    measured(&mut device);
    assert!(device.submissions_ms.iter().all(|&ms| ms <= Protocol::SUBMISSION_MS));
}

#[test]
fn timestamps_that_fail_at_any_time_give_way_to_the_wall_clock() {
    let faults =
        [DeviceTime::Invalid, DeviceTime::Read { ms: 0.0, step_ms: 1e-6 }, DeviceTime::Read { ms: 1e9, step_ms: 1e-6 }];
    for fault in faults {
        for from_ms in [0.0, 1200.0] {
            let result =
                measured(&mut with_timer(
                    move |now, ms| if now > from_ms { fault } else { DeviceTime::Read { ms, step_ms: 1e-6 } },
                ));
            assert_eq!(result.timer, Timer::Wall(Warning::BadTimestamps));
            assert!(result.warnings.contains(&Warning::BadTimestamps));
            assert!(result.samples_ms.iter().all(|&ms| ms > 0.5 && ms < 0.51), "{fault:?} from {from_ms}");
        }
    }
}

#[test]
fn the_timer_check_catches_a_wrong_period() {
    let scaled = |factor: f64| with_timer(move |_, ms| DeviceTime::Read { ms: factor * ms, step_ms: 1e-6 });
    assert_eq!(checked(&mut scaled(0.98)), Timer::Device);
    assert!(matches!(checked(&mut scaled(0.93)), Timer::Wall(Warning::TimerDisagrees { .. })));
    assert_eq!(checked(&mut scaled(1.07)), Timer::Wall(Warning::BadTimestamps));
    assert_eq!(checked(&mut with_timer(|_, _| DeviceTime::Missing)), Timer::Wall(Warning::NoTimer));
}

#[test]
fn a_dropped_clock_is_measured_again_and_then_warned_of() {
    let dropped = |slowdowns| Scripted { slowdowns, ..device(|now| if now < 1560.0 { 4.0 } else { 1.0 }) };
    let recovered = measured(&mut dropped(vec![4.0]));
    assert_eq!((recovered.median_ms, recovered.warnings), (1.0, vec![]));
    assert_eq!(measured(&mut dropped(vec![3.0, 4.0])).warnings, [Warning::SlowClock { slowdown: 3.0 }]);
    assert_eq!(measured(&mut dropped(vec![1.33])).median_ms, 4.0, "a power cap is no reason to measure again");
}
