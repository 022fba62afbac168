//! Fields that only some rows and devices have, read by name.

use serde::Deserialize;
use serde_json::Value;

use super::{Record, Row, Status, StepResult};
use crate::DeviceInfo;

fn positive(value: Option<f64>) -> Option<f64> {
    value.filter(|value| value.is_finite() && *value > 0.0)
}

/// `value`, if `row` may have a figure at all: a file could give one to a wrong row.
pub fn checked(row: &Row, value: Option<f64>) -> Option<f64> {
    positive(value).filter(|_| row.status == Status::Ok)
}

/// For what shows a row's fields as they are.
pub fn without_unchecked_figures(mut record: Record) -> Record {
    for row in record.results.iter_mut().filter(|row| row.status != Status::Ok) {
        (row.median_ms, row.ci95_ms, row.tflops, row.gbps) = (None, None, None, None);
    }
    record
}

pub fn time_ms(row: &Row) -> Option<f64> {
    checked(row, row.median_ms)
}

pub fn tflops(row: &Row) -> Option<f64> {
    checked(row, row.tflops)
}

/// For a row that measures a peak of the device, which: `fma`, `matrix`, `read`, `write` or `copy`.
pub fn peak_kind(row: &Row) -> Option<&str> {
    row.id.strip_prefix("peak/")?.split(['/', ',']).find_map(|field| field.strip_prefix("kind="))
}

pub fn peak_share(row: &Row) -> Option<f64> {
    checked(row, row.unknown.get("peak_share")?.as_f64())
}

pub fn bound_by(row: &Row) -> Option<String> {
    row.unknown.get("bound_by")?.as_str().map(str::to_owned)
}

pub fn tokens_per_s(row: &Row) -> Option<f64> {
    checked(row, row.tokens_per_s)
}

pub fn step_ms(step: &StepResult) -> Option<f64> {
    positive(step.median_ms)
}

/// The subgroup sizes that a shader saw.
pub fn observed_subgroup(device: &DeviceInfo) -> Option<Value> {
    device.subgroup.as_ref()?.unknown.get("observed").cloned()
}

#[derive(Deserialize)]
pub struct ComputeUnits {
    pub value: Option<u64>,
    pub verdict: Option<String>,
    #[serde(default)]
    pub sources: Vec<Count>,
}

#[derive(Deserialize)]
pub struct Count {
    pub source: String,
    pub value: Option<u64>,
    pub unit: Option<String>,
}

pub fn compute_units(device: &DeviceInfo) -> Option<ComputeUnits> {
    ComputeUnits::deserialize(device.unknown.get("compute_units")?).ok()
}
