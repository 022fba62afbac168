//! The ratio of two times, how far it can be trusted, and the verdict.

use serde::Serialize;

use crate::{DeviceInfo, DeviceKind, Row, measure::stats, record::figures};

/// How far two runs of one binary may differ for reasons that no sample within a run shows. On an
/// H100, rows at the power cap differed by up to 3.7%. A real 10% then still reads as 6% or more.
const GPU_RUN_NOISE: f64 = 0.045;

/// A processor shares its cores and caches with everything else on the machine.
const CPU_RUN_NOISE: f64 = 0.15;

/// An interval that holds 1 means "same" only if it is narrow enough to have shown this change.
const SAME_WITHIN: f64 = 0.10;

/// The scatter of fewer ratios says little. For this many, Student's factor for 95% is as below, and for more it is less.
const LEAST_RATIOS: f64 = 5.0;
const STUDENT: f64 = 2.78;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Inconclusive,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Ratio {
    /// The new time over the base time.
    pub ratio: f64,
    /// Missing if a row has too few samples for an interval of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci95: Option<[f64; 2]>,
    pub verdict: Verdict,
}

/// The noise between runs, as a logarithm.
pub fn run_noise(device: &DeviceInfo, row: &Row) -> f64 {
    if device.kind == DeviceKind::Software || row.backend == "cpu" { CPU_RUN_NOISE } else { GPU_RUN_NOISE }.ln_1p()
}

/// Half a row's own interval, as a logarithm.
pub fn sample_noise(row: &Row) -> Option<f64> {
    let [low, high] = row.ci95_ms.filter(|_| row.samples_ms.len() != 1)?;
    Some(((high - low).abs() / 2.0 / figures::time_ms(row)?).ln_1p())
}

impl Ratio {
    /// The geometric mean of `ratios` that were each measured once. Their scatter gives its interval.
    pub fn of_all(ratios: &[f64]) -> Option<Self> {
        let logs: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        let (mean, count) = (stats::mean(&logs), logs.len() as f64);
        let spread = (logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        // All compiles of one run share the processor's state, as the rows of a software adapter do.
        let half = (count >= LEAST_RATIOS).then(|| (STUDENT * spread / count.sqrt()).hypot(CPU_RUN_NOISE.ln_1p()));
        (count > 0.0).then(|| Self::judged(mean.exp(), half, false))
    }

    /// `None` unless both rows are of one workload, and right.
    pub fn of(base: &Row, new: &Row, run_noise: f64) -> Option<Self> {
        let ratio = figures::time_ms(new)? / figures::time_ms(base)?;
        let half = sample_noise(base).zip(sample_noise(new)).map(|(a, b)| a.hypot(b).hypot(run_noise));
        let disturbed = base.warnings.iter().chain(&new.warnings).any(|warning| warning.code == "slow_clock");
        Some(Self::judged(ratio, half, disturbed))
    }

    /// `half` is half the interval, as a logarithm.
    fn judged(ratio: f64, half: Option<f64>, disturbed: bool) -> Self {
        let verdict = match half.filter(|_| !disturbed) {
            Some(half) if ratio.ln() > half => Verdict::Slower,
            Some(half) if ratio.ln() < -half => Verdict::Faster,
            Some(half) if half < SAME_WITHIN.ln_1p() => Verdict::Same,
            _ => Verdict::Inconclusive,
        };
        Self { ratio, ci95: half.map(|half| [ratio / half.exp(), ratio * half.exp()]), verdict }
    }
}
