//! The parts of the browser's page that come from records.

use serde_json::{Value, json};

use super::{charts, fill, headlines, scaled, section};
use crate::{
    DeviceInfo, Record, Result, Row, Status,
    compare::{
        fleet::{self, Run},
        select::{self, grouped},
    },
    output::{
        plain,
        summary::{self, percent},
    },
    record::figures,
    units::{self, significant},
};

/// The HTML of each part, under the id of its element. `opened` are the records that the visitor brought.
pub fn sections(own: Option<&Record>, references: &[Run], opened: &[Run]) -> Result<Value> {
    let part = |name: &str, data: Value| fill("live.html", &json!({"part": name, "it": data}));
    let measured = own.filter(|record| !(record.results.is_empty() && record.peaks.is_empty()));
    let yours = measured.map(|record| {
        let mut record = record.clone();
        record.results.retain(|row| row.status != Status::Skipped);
        record.device.name = "This device".to_owned();
        Run { name: "this page".to_owned(), record }
    });
    let (yours, opened) = (Vec::from_iter(yours), fleet::groups(opened));
    let records = opened.iter().map(section).collect::<Result<Vec<_>>>()?;
    let groups: Vec<_> = [fleet::groups(&yours), fleet::groups(references), opened].into_iter().flatten().collect();
    let typical: Vec<_> = groups.iter().map(|group| &group.typical).collect();
    let beside =
        json!({"charts": charts::scaling(&typical)?, "table": summary::side_by_side(&groups), "opened": records});
    Ok(json!({
        "identity": own.map(|record| part("identity", identity(&record.device))).transpose()?,
        "details": own.map(|record| part("details", details(&record.device))).transpose()?,
        "results": measured.map(|record| part("results", results(record, references)?)).transpose()?,
        "beside": part("beside", beside)?,
    }))
}

fn identity(device: &DeviceInfo) -> Value {
    let has = |feature: &str| if device.features.iter().any(|name| name == feature) { "yes" } else { "no" };
    let facts = [
        ("subgroup range", device.subgroup.as_ref().map(ToString::to_string)),
        ("subgroup observed", device.subgroup.as_ref().and_then(|sizes| sizes.observed).map(|size| size.to_string())),
        ("f16 in shaders", Some(has("shader-f16").to_owned())),
        ("GPU timestamps", Some(has("timestamp-query").to_owned())),
    ];
    let facts: Vec<_> = facts.into_iter().filter(|fact| fact.1.is_some()).collect();
    let verdict = device.compute_units.clone().and_then(|units| units.verdict);
    json!({"name": device.name, "kind": device.kind, "browser": device.driver, "facts": facts, "verdict": verdict})
}

/// The limits that bear on compute, beside those that every browser guarantees.
fn details(device: &DeviceInfo) -> Value {
    let defaults = json!(wgpu::Limits::defaults());
    let limits = device.limits.iter().filter(|(name, _)| {
        ["Compute", "BufferBindingSize", "maxBufferSize", "StorageBuffersPerShaderStage"]
            .iter()
            .any(|part| name.contains(part))
    });
    let row = |(name, value): (&String, &Value)| {
        let shown = |value: &Value| match value.as_u64() {
            Some(bytes) if name.ends_with("Size") => units::bytes(bytes),
            _ => plain(value),
        };
        [name.clone(), shown(value), shown(&defaults[name])]
    };
    let rows: Vec<_> = limits.map(row).collect();
    json!({
        "limits": {"header": ["limit", "this adapter", "WebGPU default"], "rows": rows, "figures": [1, 2]},
        "features": device.features,
    })
}

fn results(record: &Record, references: &[Run]) -> Result<Value> {
    let (skipped, ran): (Vec<_>, Vec<_>) =
        record.results.iter().chain(&record.peaks).enumerate().partition(|(_, row)| row.status == Status::Skipped);
    let mut notes: Vec<String> = Vec::new();
    let mut rows = Vec::new();
    for (index, row) in ran {
        let said = row.reason.iter().chain(row.warnings.iter().map(|note| &note.message));
        let texts: Vec<_> = said.map(|text| for_a_visitor(text)).collect();
        notes.extend(texts.iter().filter(|text| !notes.contains(text)).cloned().collect::<Vec<_>>());
        let marks: Vec<_> = (1..).zip(&notes).filter(|(_, note)| texts.contains(note)).map(|(mark, _)| mark).collect();
        let error = row.error.as_ref().and_then(|error| error.value);
        rows.push(json!({
            "index": index, "has_wgsl": index < record.results.len() && row.status != Status::Failed, "id": row.id, "label": row.label(), "kernel": row.kernel, "status": row.status,
            "time": figures::time_ms(row).map(units::duration),
            "rate": rate(row),
            "peak": figures::peak_share(row).map(percent),
            "against": references.iter().map(|run| against(row, &run.record)).collect::<Vec<_>>(),
            "error": error.map(|error| if error == 0.0 { "exact".to_owned() } else { format!("{error:.0e}") }),
            "marks": marks,
        }));
    }
    let left_out = grouped(skipped, |(_, row)| row.reason.clone()).into_iter().map(|same| {
        let why = same[0].1.reason.as_deref().map(for_a_visitor);
        json!({"labels": same.iter().map(|(_, row)| row.label()).collect::<Vec<_>>(), "why": why})
    });
    Ok(json!({
        "headlines": headlines(record),
        "references": references.iter().map(|run| &run.record.device.name).collect::<Vec<_>>(),
        "rows": rows,
        "notes": notes,
        "left_out": left_out.collect::<Vec<_>>(),
        "charts": charts::roofline(record)? + &charts::shares(record)? + &charts::steps(record)?,
    }))
}

/// Without the remedies that only the command line has.
fn for_a_visitor(text: &str) -> String {
    let text = text.rsplit_once(", or ").filter(|(_, remedy)| remedy.contains("--")).map_or(text, |(rest, _)| rest);
    text.replace("ask for this size by name", "put this size in the form below")
}

fn rate(row: &Row) -> Option<String> {
    let tflops = figures::tflops(row).filter(|_| !matches!(figures::peak_kind(row), Some("read" | "write" | "copy")));
    let flops = tflops.map(scaled).map(|(figure, unit)| format!("{figure} {unit}"));
    flops.or_else(|| Some(format!("{} GB/s", significant(figures::checked(row, row.gbps)?))))
}

/// The speed of `row` as a share of the reference's, on the same workload and under the same rules.
fn against(row: &Row, reference: &Record) -> Option<String> {
    let like = |other: &&Row| other.id == row.id && (other.portable, other.cache) == (row.portable, row.cache);
    let theirs = select::defaults(reference).into_iter().chain(&reference.peaks).find(like)?;
    // By rate, since a peak's row sizes its work to the device.
    let speeds = [figures::tflops, |row: &Row| figures::checked(row, row.gbps)];
    let share = speeds.into_iter().find_map(|speed| Some(speed(row)? / speed(theirs)?))?;
    Some(if share < 0.001 { "<0.1%".to_owned() } else { percent(share) })
}
