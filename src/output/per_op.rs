//! The layout that ground-truth scripts of latency predictors read: files for each operation and type.

use serde_json::{Map, Value, json};

use crate::{
    Record, Row,
    compare::select::{self, Filter},
};

/// Our names and the layout's.
const OPS: [(&str, &str); 4] =
    [("gemm", "gemm"), ("attention", "attention"), ("ffn", "ffn"), ("forward", "forward_pass")];
const DTYPES: [(&str, &str); 4] = [("f16", "fp16"), ("bf16", "bf16"), ("f32", "fp32"), ("tf32", "tf32")];

fn benchmark(row: &Row) -> Option<String> {
    let theirs =
        |names: &[(&str, &'static str)], ours: &str| names.iter().find(|name| name.0 == ours).map(|name| name.1);
    Some(format!("{}_{}", theirs(&OPS, &row.op)?, theirs(&DTYPES, &row.dtype)?))
}

/// The rows that the layout has a place for.
pub fn rows<'a>(record: &'a Record, filter: &Filter) -> Vec<&'a Row> {
    select::ground_truth(record, filter).into_iter().filter(|row| benchmark(row).is_some()).collect()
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
        let name = benchmark(rows[0]).unwrap_or_default();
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
        ("source", json!(select::source(row))),
        ("id", json!(row.id)),
    ]));
    fields
}
