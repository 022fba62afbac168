//! A report with a row for each result.

use serde_json::{Map, Value, json};

use super::plain;
use crate::{
    Row,
    compare::{fleet::Run, peers::Peers, select},
    record::figures,
};

pub fn render(runs: &[Run]) -> String {
    let rows = runs.iter().flat_map(|run| {
        let peers = Peers::new(&run.record.results);
        run.record.results.iter().map(move |row| fields(run, row, &peers))
    });
    table(&rows.collect::<Vec<_>>())
}

fn fields<'a>(Run { name, record }: &Run, row: &'a Row, peers: &Peers<'a>) -> Map<String, Value> {
    let figure = |value| json!(figures::checked(row, value));
    let params: Vec<_> = row.params.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let fixed = [
        ("file", json!(name)),
        ("label", json!(record.label())),
        ("timestamp", json!(record.timestamp)),
        ("device", json!(record.device.name)),
        ("kind", json!(record.device.kind)),
        ("driver", json!(record.device.driver)),
        ("pci", json!(record.device.pci)),
        ("id", json!(row.id)),
        ("op", json!(row.op)),
        ("dtype", json!(row.dtype)),
        ("acc", json!(row.acc)),
        ("out_dtype", json!(row.out_dtype)),
        ("backend", json!(row.backend)),
        ("kernel", json!(row.kernel)),
        ("params", json!(params.join(" "))),
        ("cache", json!(row.cache)),
        ("portable", json!(row.portable)),
        ("runtime_checks", json!(row.runtime_checks)),
        ("timer", json!(row.timer)),
        ("status", json!(row.status)),
        ("median_ms", figure(row.median_ms)),
        ("mean_ms", figure(row.mean_ms)),
        ("min_ms", figure(row.min_ms)),
        ("ci95_low_ms", figure(row.ci95_ms.map(|interval| interval[0]))),
        ("ci95_high_ms", figure(row.ci95_ms.map(|interval| interval[1]))),
        ("tflops", figure(row.tflops)),
        ("gbps", figure(row.gbps)),
        ("tokens_per_s", json!(figures::tokens_per_s(row))),
        ("peak_share", json!(figures::peak_share(row))),
        ("bound_by", json!(row.bound_by)),
        ("vendor_share", json!(peers.vendor_share(row))),
        ("peak_mem_mb", json!(row.peak_mem_mb)),
        ("error", json!(row.error.as_ref().and_then(|error| error.value))),
        ("subnormals", json!(row.subnormals)),
        ("warnings", row.warnings.iter().map(|warning| warning.code.as_str()).collect()),
        ("reason", json!(row.reason)),
        ("stack", json!(select::stack_name(row))),
        ("input_range", json!(row.input_range)),
        ("calls", json!(row.calls)),
        ("compile_ms", figure(row.compile_ms)),
        ("no_matrix", json!(row.no_matrix.unwrap_or(false))),
        ("marks", json!(select::marks(row))),
        ("model", json!(row.model)),
        ("joules_per_token", figure(row.joules_per_token)),
    ];
    let mut fields: Map<_, _> = fixed.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    for (key, value) in &row.shape {
        // A peak's `kind` is not the device's.
        fields.insert(if fields.contains_key(key) { format!("shape_{key}") } else { key.clone() }, value.clone());
    }
    fields
}

/// A column for each key that any of `rows` has.
pub(super) fn table(rows: &[Map<String, Value>]) -> String {
    let keys: Vec<_> =
        select::grouped(rows.iter().flat_map(Map::keys), |&key| key).iter().map(|same| same[0]).collect();
    let header = keys.iter().map(|key| inert(key)).collect::<Vec<_>>();
    let cell = |value: Option<&Value>| match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::Number(number)) => number.to_string(),
        Some(other) => inert(&plain(other)),
    };
    let lines = rows.iter().map(|row| keys.iter().map(|&key| cell(row.get(key))).collect());
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Lines of equal length, written to memory, cannot fail.
    [header].into_iter().chain(lines).for_each(|line| writer.write_record(line).unwrap_or_default());
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn inert(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
