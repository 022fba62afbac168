//! Records for the tests: a real run on an H100, altered.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const SMALL: &str = "gemm/f32/m=256,n=256,k=256";

/// Its first row is [`SMALL`].
pub fn h100() -> Value {
    let record: Value = serde_json::from_str(include_str!("../fixtures/record-format-1.json")).unwrap();
    assert_eq!(record["results"][0]["id"], SMALL);
    record
}

pub fn rows(record: &mut Value) -> &mut Vec<Value> {
    record["results"].as_array_mut().unwrap()
}

/// Makes a row take `ms`, to within 0.5%.
pub fn set_time(row: &mut Value, ms: f64) {
    row["tflops"] = json!(row["tflops"].as_f64().unwrap() * row["median_ms"].as_f64().unwrap() / ms);
    (row["median_ms"], row["ci95_ms"], row["warnings"]) = (json!(ms), json!([ms * 0.995, ms * 1.005]), json!([]));
}

/// Every row takes `factor` times as long.
pub fn scaled(factor: f64) -> Value {
    let mut record = h100();
    rows(&mut record).iter_mut().for_each(|row| set_time(row, factor * row["median_ms"].as_f64().unwrap()));
    record
}

/// A row of [`SMALL`] for each back end, kernel and time.
pub fn small(each: &[(&str, &str, f64)]) -> Value {
    let mut record = h100();
    let made = each.iter().map(|&(backend, kernel, ms)| {
        let mut row = record["results"][0].clone();
        (row["backend"], row["kernel"]) = (json!(backend), json!(kernel));
        set_time(&mut row, ms);
        row
    });
    record["results"] = made.collect();
    record
}

/// A folder with `a.json`, `b.json` and so on.
pub fn holding(records: &[&Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    ('a'..).zip(records).for_each(|(name, record)| sandbox.write(&format!("{name}.json"), record.to_string()));
    sandbox
}

pub fn json_of(sandbox: &Sandbox, args: &str) -> Value {
    serde_json::from_str(&sandbox.stdout(&format!("{args} --json"))).unwrap()
}

pub fn assert_says(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "no `{word}` in\n{text}"));
}
