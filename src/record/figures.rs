//! A row's figures as reports may show them: positive, finite, and of a checked answer.

use super::{Record, Row, Status, StepResult};

fn positive(value: Option<f64>) -> Option<f64> {
    value.filter(|value| value.is_finite() && *value > 0.0)
}

/// `value`, if `row` may have a figure at all: a file could give one to a wrong row.
pub fn checked(row: &Row, value: Option<f64>) -> Option<f64> {
    positive(value).filter(|_| row.status == Status::Ok)
}

/// For what shows a row's fields as they are.
pub fn without_unchecked_figures(mut record: Record) -> Record {
    for row in record.results.iter_mut().chain(&mut record.peaks).filter(|row| row.status != Status::Ok) {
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

/// For a row that measures a peak of the device, which: `fma` or `read`, say.
pub fn peak_kind(row: &Row) -> Option<&str> {
    row.id.strip_prefix("peak/")?.split(['/', ',']).find_map(|field| field.strip_prefix("kind="))
}

/// The highest rate at which any of `rows` that is a peak moved data within the device.
pub fn memory_peak_gbps<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<f64> {
    let moves = rows.into_iter().filter(|row| matches!(peak_kind(row), Some("read" | "write" | "copy")));
    moves.filter_map(|row| checked(row, row.gbps)).max_by(f64::total_cmp)
}

pub fn peak_share(row: &Row) -> Option<f64> {
    checked(row, row.peak_share)
}

pub fn tokens_per_s(row: &Row) -> Option<f64> {
    checked(row, row.tokens_per_s)
}

/// Whether `row` ran a model, and `--layers` left none of its layers out.
pub fn is_whole_model(row: &Row) -> bool {
    let size = |key| row.shape.get(key).and_then(serde_json::Value::as_u64);
    row.op == "model" && size("depth").is_none_or(|depth| size("layers") >= Some(depth))
}

/// The tokens a second that a user of the whole model gets.
pub fn model_tokens_per_s(row: &Row) -> Option<f64> {
    tokens_per_s(row).filter(|_| is_whole_model(row))
}

/// The title of [`layer_tokens_per_s`], which must not pass for a model's.
pub const LAYER_TOKENS: &str = "layer tok/s";

/// The tokens a second through an FFN, through the few layers of a `forward`, or through only some of a model's.
pub fn layer_tokens_per_s(row: &Row) -> Option<f64> {
    tokens_per_s(row).filter(|_| !is_whole_model(row))
}

pub fn step_ms(step: &StepResult) -> Option<f64> {
    positive(step.median_ms)
}

/// The time to the first token, which is that of reading the prompt.
pub fn first_token_ms(row: &Row) -> Option<f64> {
    time_ms(row).filter(|_| is_whole_model(row) && row.size("prompt").is_some() && row.sentences_per_s.is_none())
}

pub fn memory_bytes(row: &Row) -> Option<u64> {
    positive(row.peak_mem_mb).map(|mib| (mib * f64::from(1 << 20)) as u64)
}
