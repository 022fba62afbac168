//! The layout that ground-truth scripts of latency predictors read: files for each operation and type.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::{
    Record, Row,
    compare::select::{self, Filter},
};

/// The layout's names, where they are not ours.
const NAMES: [(&str, &str); 3] = [("forward", "forward_pass"), ("f16", "fp16"), ("f32", "fp32")];

/// Such as `gemm_fp16`. Quantised weights get files of their own, such as `gemm_fp16_q4_0`.
fn benchmark(row: &Row) -> String {
    let theirs = |ours: &str| NAMES.iter().find(|name| name.0 == ours).map_or(ours, |name| name.1).to_owned();
    let parts = [row.op.as_str(), &row.dtype].into_iter().chain(row.shape.get("weights").and_then(Value::as_str));
    // A record's text becomes a file's name here.
    parts.map(theirs).collect::<Vec<_>>().join("_").replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The rows that go into the files, and a warning for the workloads that have a time and no such row.
pub fn rows<'a>(record: &'a Record, filter: &Filter) -> (Vec<&'a Row>, Vec<String>) {
    let is_workload = |row: &&Row| !["peak", "subnormal"].contains(&row.op.as_str()) && !row.is_experiment();
    let rows: Vec<_> = select::ground_truth(record, filter).into_iter().filter(is_workload).collect();
    let kept: HashSet<_> = rows.iter().map(|row| &row.id).collect();
    let others =
        record.results.iter().filter(|row| row.median_ms.is_some() && filter.admits(row) && !kept.contains(&row.id));
    let (unusual, probes): (Vec<_>, Vec<_>) = others.partition(is_workload);
    let probes =
        (!probes.is_empty()).then(|| format!("{} rows are peaks or experiments, and were left out", probes.len()));
    (rows, select::unusual_warning(unusual).into_iter().chain(probes).collect())
}

/// The name and the text of each file.
pub fn render(record: &Record, rows: &[&Row]) -> Vec<(String, String)> {
    let device = &record.device;
    let gpu_info = present([
        ("gpu_name", json!(device.name)),
        ("gpu_memory_gb", json!(device.memory_bytes.map(|bytes| bytes as f64 / f64::from(1 << 30)))),
        ("vendor", json!(device.vendor)),
        ("kind", json!(device.kind)),
        ("driver", json!(device.driver)),
        ("label", json!(record.label())),
    ]);
    let files = select::grouped(rows, |row| benchmark(row)).into_iter().flat_map(|rows| {
        let name = benchmark(rows[0]);
        let results: Vec<_> = rows.into_iter().map(|row| result(row)).collect();
        let document =
            json!({"benchmark": name, "gpu_info": gpu_info, "timestamp": record.timestamp, "results": results});
        [(format!("{name}.json"), format!("{document:#}\n")), (format!("{name}.csv"), super::csv::table(&results))]
    });
    files.collect()
}

fn present<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    fields.into_iter().filter(|field| !field.1.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
}

fn result(row: &Row) -> Map<String, Value> {
    let mut shape = row.shape.clone();
    let sizes = ["m", "k", "n"].into_iter().filter(|_| row.op == "gemm");
    let mut fields: Map<_, _> = sizes.filter_map(|key| Some((key.to_uppercase(), shape.shift_remove(key)?))).collect();
    fields.extend(shape);
    fields.extend(present([
        ("median_ms", json!(row.median_ms)),
        ("mean_ms", json!(row.mean_ms)),
        ("min_ms", json!(row.min_ms)),
        ("tflops", json!(row.tflops)),
        ("peak_mem_mb", json!(row.peak_mem_mb)),
        ("source", json!(select::source(row) + &select::mode(row))),
        ("id", json!(row.id)),
    ]));
    fields
}
