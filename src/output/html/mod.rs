//! A report as one HTML file that needs no network and runs no script. The templates are in
//! `assets/report/`, and escape whatever they are given.

pub mod charts;
#[cfg(wgbench_page)]
pub mod live;
mod plot;

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, UndefinedBehavior, value::Serde};
use serde_json::{Value, json};

use super::summary;
use crate::{
    Error, Record, Result,
    compare::fleet::{self, Group, Run},
    record::figures,
    units::significant,
};

/// The style sheet of the page and of the charts. Its rules hold inside an element of class `wgbench`.
pub const STYLE: &str = include_str!("../../../assets/report/style.css");

const TEMPLATES: &[(&str, &str)] = &[
    #[cfg(wgbench_page)]
    ("live.html", include_str!("../../../assets/report/live.html")),
    ("table.html", include_str!("../../../assets/report/table.html")),
    ("page.html", include_str!("../../../assets/report/page.html")),
    ("plot.html", include_str!("../../../assets/report/plot.html")),
    ("bars.html", include_str!("../../../assets/report/bars.html")),
];

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_loader(|name| Ok(TEMPLATES.iter().find(|file| file.0 == name).map(|file| file.1.to_owned())));
    environment
});

fn fill(template: &str, context: &Value) -> Result<String> {
    let filled = ENVIRONMENT.get_template(template).and_then(|template| template.render(Serde(context)));
    filled.map_err(|error| Error::Input(format!("cannot draw these records: {error}")))
}

pub fn render(runs: &[Run]) -> Result<String> {
    let groups = fleet::groups(runs);
    let typical: Vec<_> = groups.iter().map(|group| &group.typical).collect();
    let context = json!({
        "style": STYLE,
        "version": env!("CARGO_PKG_VERSION"),
        "groups": groups.iter().map(section).collect::<Result<Vec<_>>>()?,
        "scaling": charts::scaling(&typical)?,
        "side_by_side": summary::side_by_side(&groups),
        "devices": summary::devices(&groups),
    });
    fill("page.html", &context)
}

fn section(group: &Group) -> Result<Value> {
    let record = &group.typical;
    let rows = || group.runs.iter().flat_map(|run| &run.record.results);
    let statuses = crate::compare::select::grouped(rows().map(|row| row.status.to_string()), String::clone);
    Ok(json!({
        "title": summary::title(group),
        "origin": summary::origin(group),
        "statuses": statuses.iter().map(|same| json!([same[0], same.len()])).collect::<Vec<_>>(),
        "headlines": headlines(record),
        "outliers": summary::outliers(group),
        "charts": charts::roofline(record)? + &charts::shares(record)? + &charts::steps(record)?,
        "answers": summary::answers(record),
        "results": summary::results(record),
    }))
}

/// Each is a figure, its unit and what it measures: the best WGSL rates, then the peaks.
fn headlines(record: &Record) -> Vec<(String, &'static str, String)> {
    let wgsl =
        record.results.iter().filter(|row| row.backend == "wgpu" && matches!(row.op.as_str(), "gemm" | "attention"));
    let rates = wgsl
        .filter(|row| !row.is_emulated() && !row.is_experiment())
        .filter_map(|row| Some((format!("best WGSL {} {}", row.op, row.dtype), figures::tflops(row)?)));
    let peaks = summary::compute_peaks(record).into_iter().map(|(name, rate)| (format!("{name} peak"), rate));
    let memory = summary::memory_peak_gbps(record).map(|gbps| (significant(gbps), "GB/s", "memory peak".to_owned()));
    let rates = summary::highest(rates).into_iter().chain(peaks);
    rates.map(|(name, rate)| (scaled(rate).0, scaled(rate).1, name)).chain(memory).collect()
}

/// A figure and its unit.
fn scaled(tflops: f64) -> (String, &'static str) {
    if tflops < 0.1 { (significant(tflops * 1e3), "GFLOPS") } else { (significant(tflops), "TFLOPS") }
}
