//! The parts of the browser's page that come from records.

use serde_json::{Value, json};

use super::{charts, fill, headlines, section};
use crate::{
    DeviceInfo, Record, Result, Row, Status,
    compare::{
        fleet::{self, Run},
        select::{self, grouped},
    },
    output::{
        grid::{EMPTY, Table, percent},
        models, plain,
        table::{is_memory_bound, packing_note},
    },
    record::figures,
    units::{self, significant},
};

/// The HTML of each part, under the id of its element. `opened` are the records that the visitor brought.
pub fn sections(
    device: Option<&DeviceInfo>,
    own: Option<&Record>,
    references: &[Run],
    opened: &[Run],
) -> Result<Value> {
    let part = |name: &str, data: Value| fill("live.html", &json!({"part": name, "it": data}));
    let yours = own.map(|record| {
        let mut record = record.clone();
        record.results.retain(|row| row.status != Status::Skipped);
        record.device.name = "Your run".to_owned();
        Run { name: "this page".to_owned(), record }
    });
    // Each record stands alone, under a name that says whose it is.
    let named = |run: &Run, name: String| {
        let mut run = run.clone();
        run.record.device.name = name;
        run
    };
    let references: Vec<_> = references.iter().map(|run| named(run, reference_name(&run.record))).collect();
    let opened: Vec<_> =
        opened.iter().map(|run| named(run, format!("{} · {}", run.record.device.name, run.name))).collect();
    let part_of = |run: &Run| {
        let alone = fleet::groups(std::slice::from_ref(run));
        Ok(json!({"name": run.name, "record": alone.first().map(section).transpose()?}))
    };
    let all: Vec<_> = yours.iter().chain(&references).chain(&opened).map(|run| &run.record).collect();
    let beside = json!({
        "charts": charts::scaling_of(&all, true)?,
        "table": side_by_side(&all),
        "opened": opened.iter().map(part_of).collect::<Result<Vec<_>>>()?,
    });
    let others: Vec<_> = references.iter().chain(&opened).map(|run| &run.record).collect();
    Ok(json!({
        "identity": device.map(|device| part("identity", identity(device))).transpose()?,
        "details": device.map(|device| part("details", details(device))).transpose()?,
        "answer": own.and_then(answer).map(|answer| part("answer", answer)).transpose()?.unwrap_or_default(),
        "results": own.map(|record| part("results", results(record, &others)?)).transpose()?.unwrap_or_default(),
        "beside": part("beside", beside)?,
    }))
}

/// A browser names only the architecture, so a reference's label gives the card.
fn reference_name(record: &Record) -> String {
    let card = record.label().filter(|_| record.device.is_in_browser()).unwrap_or(&record.device.name);
    match record.device.driver.as_ref().filter(|_| record.device.is_in_browser()) {
        Some(browser) => format!("{card} in {browser}"),
        None => format!("{card}, natively"),
    }
}

/// The unit for a column of `rates`, which are in TFLOPS, and what to multiply them by.
fn flops_unit(rates: impl Iterator<Item = f64>) -> (&'static str, f64) {
    if rates.fold(0.0, f64::max) < 1.0 { ("GFLOPS", 1e3) } else { ("TFLOPS", 1.0) }
}

fn label(row: &Row) -> String {
    format!("{}{}", row.label(), if row.is_experimental() { " (experimental)" } else { "" })
}

/// A row's marks, but for the one that its [`label`] has.
fn marks(row: &Row) -> Vec<&'static str> {
    select::marks(row).into_iter().filter(|&mark| mark != select::EXPERIMENTAL).collect()
}

/// The name of a row's line. As in a report, rows share one only if they are of one kind. A browser's kind goes unsaid.
fn line_name(row: &Row) -> String {
    let mode = select::mode(row);
    match select::Stack::of(row) {
        select::Stack::Wgpu if row.portable || row.is_experimental() => {
            let settings = mode.split(", ").filter(|setting| !["", "portable"].contains(setting));
            select::marked(label(row), &settings.collect::<Vec<_>>())
        }
        _ => format!("{} ({}, natively{mode})", row.label(), select::stack_name(row)),
    }
}

/// Each workload's rate on each device, all in one unit.
fn side_by_side(records: &[&Record]) -> Table {
    let rates = |record: &&Record| -> Vec<_> {
        let rows = select::each_kind(record).into_iter().filter(|row| figures::peak_kind(row).is_none());
        rows.filter_map(|row| Some((line_name(row), figures::tflops(row)?, marks(row)))).collect()
    };
    let columns: Vec<_> = records.iter().map(rates).collect();
    let (unit, factor) = flops_unit(columns.iter().flatten().map(|cell| cell.1));
    let line = |same: Vec<&(String, f64, Vec<&str>)>| {
        let cells = columns.iter().map(|column| {
            let cell = column.iter().find(|cell| cell.0 == same[0].0);
            cell.map_or(EMPTY.to_owned(), |(_, rate, marks)| select::marked(significant(factor * rate), marks))
        });
        std::iter::once(same[0].0.clone()).chain(cells).collect()
    };
    let titles = records.iter().map(|record| format!("{}, {unit}", record.device.name));
    Table {
        header: std::iter::once("workload".to_owned()).chain(titles).collect(),
        rows: grouped(columns.iter().flatten(), |cell| cell.0.clone()).into_iter().map(line).collect(),
        figures: (1..=records.len()).collect(),
    }
}

/// What a run of one model says to whoever asked how fast that is. A run of anything else has no such answer.
fn answer(record: &Record) -> Option<Value> {
    let rows: Vec<_> = record.results.iter().map(|row| Some((row, row.as_model()?))).collect::<Option<_>>()?;
    let name = &rows.first().filter(|first| rows.iter().all(|(_, model)| model.name == first.1.name))?.1.name;
    let (mut shown, mut notes) = (Vec::new(), Vec::new());
    for (row, model) in &rows {
        let test = select::marked(format!("{}, {}", model.test, model.format), &select::marks(row));
        let rate = figures::model_tokens_per_s(row).map(models::rate);
        shown.extend(match (figures::first_token_ms(row), figures::checked(row, row.sentences_per_s)) {
            (Some(ms), _) => Some((units::duration(ms), "to the first token", test.clone())),
            (_, Some(sentences)) => Some((models::rate(sentences), "sentences/s", test.clone())),
            _ => rate.map(|rate| (rate, "tokens/s", test.clone())),
        });
        notes.extend(row.reason.iter().map(|why| format!("{test}: {}: {}", row.status, for_a_visitor(why))));
        notes.extend(row.warnings.iter().map(|note| for_a_visitor(&note.message)));
    }
    let memory = rows.iter().filter_map(|(row, _)| figures::memory_bytes(row)).max();
    shown.extend(memory.map(|bytes| (units::bytes(bytes), "of memory", "at most".to_owned())));
    let notes: Vec<_> = grouped(notes, String::clone).into_iter().map(|mut same| same.swap_remove(0)).collect();
    Some(json!({"name": name, "origin": origin(record), "figures": shown, "notes": notes}))
}

/// When and where a run was made.
fn origin(Record { timestamp, device, .. }: &Record) -> String {
    let browser = device.driver.as_ref().map(|name| format!(", through {name}")).unwrap_or_default();
    format!("Run at {timestamp} on {}{browser}", device.name)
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
    let is_chromium = device.driver.as_ref().is_some_and(|name| name.starts_with("Chrome") || name.starts_with("Edge"));
    json!({
        "name": device.name, "kind": device.kind, "browser": device.driver, "facts": facts, "verdict": verdict,
        "may_be_integrated": matches!(device.vendor.as_deref(), Some("Intel" | "AMD")),
        "has_matrices": !device.matrix_shapes.is_empty(), "is_chromium": is_chromium,
    })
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

/// A column's title, which gives its one unit, and its cell for a row.
type Column<'a> = (String, Box<dyn Fn(&Row) -> Option<String> + 'a>);

fn results(record: &Record, others: &[&Record]) -> Result<Value> {
    let (skipped, ran): (Vec<_>, Vec<_>) =
        record.results.iter().chain(&record.peaks).enumerate().partition(|(_, row)| row.status == Status::Skipped);
    let is_memory_peak = |row: &Row| matches!(figures::peak_kind(row), Some("read" | "write" | "copy"));
    let tflops = |row: &Row| figures::tflops(row).filter(|_| !is_memory_peak(row));
    let (unit, factor) = flops_unit(ran.iter().filter_map(|(_, row)| tflops(row)));
    let mut columns: Vec<Column> = vec![
        ("tokens/s".to_owned(), Box::new(|row| figures::model_tokens_per_s(row).map(significant))),
        (figures::LAYER_TOKENS.to_owned(), Box::new(|row| figures::layer_tokens_per_s(row).map(significant))),
        (unit.to_owned(), Box::new(|row| tflops(row).map(|rate| significant(factor * rate)))),
        (
            "GB/s".to_owned(),
            Box::new(|row| figures::checked(row, row.gbps).filter(|_| is_memory_bound(row)).map(significant)),
        ),
    ];
    for &other in others {
        columns.push((format!("vs {}", other.device.name), Box::new(move |row| against(row, other))));
    }
    columns.push(("ms".to_owned(), Box::new(|row| figures::time_ms(row).map(significant))));
    columns.push(("of peak".to_owned(), Box::new(|row| figures::peak_share(row).map(percent))));
    columns.retain(|(_, cell)| ran.iter().any(|(_, row)| cell(row).is_some()));

    let mut notes: Vec<String> = Vec::new();
    let mut rows = Vec::new();
    for &(index, row) in &ran {
        let said = row.reason.iter().chain(row.warnings.iter().map(|note| &note.message));
        let texts: Vec<_> = said.map(|text| for_a_visitor(text)).chain(packing_note(row)).collect();
        notes.extend(texts.iter().filter(|text| !notes.contains(text)).cloned().collect::<Vec<_>>());
        let marks: Vec<_> = (1..).zip(&notes).filter(|(_, note)| texts.contains(note)).map(|(mark, _)| mark).collect();
        let error = row.error.as_ref().and_then(|error| error.value);
        rows.push(json!({
            "index": index, "id": row.id, "label": label(row), "status": row.status,
            "kernel": if row.steps.is_empty() { row.kernel.as_ref().map(|name| format!("{name}.wgsl")) } else { Some(format!("{} steps", row.steps.len())) },
            "has_wgsl": index < record.results.len() && row.status != Status::Failed,
            "figures": columns.iter().map(|(name, cell)| (name, cell(row))).collect::<Vec<_>>(),
            "error": error.map(|error| if error == 0.0 { "exact".to_owned() } else { format!("{error:.0e}") }),
            "marks": marks,
        }));
    }
    let tokens = |row: &Row| Some((significant(figures::model_tokens_per_s(row)?), "tokens/s", label(row)));
    let left_out = grouped(skipped, |(_, row)| row.reason.clone()).into_iter().map(|same| {
        let why = same[0].1.reason.as_deref().map(for_a_visitor);
        json!({"labels": same.iter().map(|(_, row)| row.label()).collect::<Vec<_>>(), "why": why})
    });
    Ok(json!({
        "origin": origin(record),
        "headlines": record.results.iter().filter_map(tokens).chain(headlines(record)).collect::<Vec<_>>(),
        "columns": columns.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        "rows": rows,
        "notes": notes,
        "left_out": left_out.collect::<Vec<_>>(),
        "charts": charts::roofline(record)? + &charts::shares(record)? + &charts::steps(record)?,
    }))
}

/// `text` without the remedies that only the command line has.
fn for_a_visitor(text: &str) -> String {
    let text = text.rsplit_once(", or ").filter(|(_, remedy)| remedy.contains("--")).map_or(text, |(rest, _)| rest);
    text.replace("ask for this size by name", "put this size in the form below")
}

/// The speed of `row` over the reference's, on the same workload and under the same rules.
fn against(row: &Row, reference: &Record) -> Option<String> {
    let theirs = select::counterpart(row, reference)?;
    // This goes by rate, since a peak's row sizes its work to the device.
    let speeds = [figures::tflops, |row: &Row| figures::checked(row, row.gbps)];
    let ratio = speeds.into_iter().find_map(|speed| Some(speed(row)? / speed(theirs)?))?;
    let ratio = if ratio < 0.1 { format!("{:.0}× slower", ratio.recip()) } else { units::ratio(ratio) };
    Some(select::marked(ratio, &marks(theirs)))
}
