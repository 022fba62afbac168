//! A report as one HTML file that needs no network and runs no script. The templates are in
//! `assets/report/`, and escape whatever they are given.

mod chart;
pub mod charts;
mod lengths;
#[cfg(wgbench_page)]
pub mod live;
mod plot;

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, UndefinedBehavior, value::Serde};
use serde_json::{Value, json};

use self::chart::Charts;
use super::{grid, summary, terminal::printable};
use crate::{
    Error, Record, Result, Row,
    compare::{
        fleet::{self, Group, Run},
        llama_bench::LlamaBench,
        scores::{self, Rate},
        select::{self, Stack},
    },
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
    ("marks.html", include_str!("../../../assets/report/marks.html")),
    ("frame.svg", include_str!("../../../assets/report/frame.svg")),
    ("plot.svg", include_str!("../../../assets/report/plot.svg")),
    ("bars.svg", include_str!("../../../assets/report/bars.svg")),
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
    filled.map(|text| printable(&text)).map_err(|error| Error::Input(format!("cannot draw these records: {error}")))
}

pub fn render(runs: &[Run], peers: &[LlamaBench]) -> Result<String> {
    let groups = fleet::groups(runs);
    let typical: Vec<_> = groups.iter().map(|group| &group.typical).collect();
    let context = json!({
        "style": STYLE,
        "version": env!("CARGO_PKG_VERSION"),
        "opening": summary::opening(&groups, peers),
        "lengths": lengths::charts(&typical)?,
        "cards": summary::cards(&groups),
        "cards_note": summary::CARDS_NOTE,
        "cards_chart": charts::cards(&groups)?,
        "groups": groups.iter().map(section).collect::<Result<Vec<_>>>()?,
        "scaling": charts::scaling(&typical)?,
        "side_by_side": summary::side_by_side(&groups),
        "devices": summary::devices(&groups),
    });
    fill("page.html", &context)
}

/// The title and the text of each chart of the report, as an SVG file. That of the cards compared is the first.
#[cfg(feature = "cli")]
pub fn svg(runs: &[Run]) -> Result<Vec<(String, String)>> {
    let groups = fleet::groups(runs);
    let typical: Vec<_> = groups.iter().map(|group| &group.typical).collect();
    let mut files = (charts::cards(&groups)? + &lengths::charts(&typical)? + &charts::scaling(&typical)?).svg()?;
    for record in typical {
        let own = own_charts(record)?.svg()?.into_iter();
        files.extend(own.map(|(title, text)| (format!("{title} {}", record.device.name), text)));
    }
    Ok(files)
}

fn own_charts(record: &Record) -> Result<Charts> {
    Ok(charts::roofline(record)? + &charts::shares(record)? + &charts::steps(record)?)
}

fn section(group: &Group) -> Result<Value> {
    let record = &group.typical;
    let rows = || group.runs.iter().flat_map(|run| &run.record.results);
    let statuses = select::grouped(rows().map(|row| row.status.to_string()), String::clone);
    Ok(json!({
        "title": grid::title(group),
        "origin": summary::origin(group),
        "statuses": statuses.iter().map(|same| json!([same[0], same.len()])).collect::<Vec<_>>(),
        "headlines": headlines(record),
        "outliers": summary::outliers(group),
        "charts": own_charts(record)?,
        "answers": summary::answers(record),
        "results": summary::results(record),
    }))
}

/// Each is a figure, its unit and what it measures: the scores, the best WGSL rates, and then the peaks. Their order
/// is the same for every device.
fn headlines(record: &Record) -> Vec<(String, &'static str, String)> {
    let marked = |name: String, marks: Vec<&str>| marks.iter().fold(name, |name, mark| format!("{name}, {mark}"));
    let scores = scores::of(record).into_iter().map(|score| match (score.value, score.list.rate) {
        (Ok(rate), Rate::Tflops) => (scaled(rate).0, scaled(rate).1, marked(score.name(), score.marks())),
        (Ok(rate), other) => (significant(rate), other.unit(), marked(score.name(), score.marks())),
        (Err(_), _) => (grid::EMPTY.to_owned(), "", super::scores::lack(&score).unwrap_or_default()),
    });
    let is_plain = |row: &&Row| ["gemm", "attention"].contains(&row.op.as_str()) && !row.is_experiment();
    let mut wgsl: Vec<_> = record.results.iter().filter(is_plain).filter(|row| Stack::of(row) == Stack::Wgpu).collect();
    wgsl.sort_by_cached_key(|row| (select::mode(row), row.op != "gemm", row.dtype != "f32", charts::family(row)));
    let name =
        |row: &Row| marked(format!("best WGSL {}{}", charts::family(row), select::mode(row)), select::marks(row));
    let rates = wgsl.into_iter().filter_map(|row| Some((name(row), figures::tflops(row)?)));
    let peaks = summary::compute_peaks(record).into_iter().map(|(name, rate)| (format!("{name} peak"), rate));
    let memory = summary::memory_peak_gbps(record).map(|gbps| (significant(gbps), "GB/s", "memory peak".to_owned()));
    let rates = summary::highest(rates).into_iter().chain(peaks);
    scores.chain(rates.map(|(name, rate)| (scaled(rate).0, scaled(rate).1, name))).chain(memory).collect()
}

/// A figure and its unit.
fn scaled(tflops: f64) -> (String, &'static str) {
    if tflops < 0.1 { (significant(tflops * 1e3), "GFLOPS") } else { (significant(tflops), "TFLOPS") }
}
