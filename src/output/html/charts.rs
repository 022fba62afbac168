//! The charts. Each is a run of `<figure>` elements that needs only [`super::STYLE`], and is empty
//! if the records have nothing for it.

use serde_json::json;

use super::{
    fill,
    plot::{self, Point, Scale, Series},
};
use crate::{
    Record, Result, Row,
    compare::select::{self, grouped},
    output::summary::{self, percent, stack_name},
    record::figures,
    units::{duration, significant},
};

/// If one series' best is this many times another's, a linear axis would flatten the slower.
const LOG_PAST: f64 = 30.0;

/// The default rows that have a rate, peaks and experiments aside.
fn rated(record: &Record) -> impl Iterator<Item = (&Row, f64)> {
    let rows =
        select::defaults(record).into_iter().filter(|row| figures::peak_kind(row).is_none() && !row.is_experiment());
    rows.filter_map(|row| Some((row, figures::time_ms(row).and(figures::tflops(row))?)))
}

fn point(row: &Row, x: f64, tflops: f64) -> Point {
    Point { at: [x, tflops], tip: format!("{}, {}: {} TFLOPS", row.label(), select::source(row), significant(tflops)) }
}

/// A row's place on the x axis. For a GEMM it is the side of the square product of equal work, and otherwise GFLOP.
fn size(row: &Row, tflops: f64) -> f64 {
    let gflop = tflops * row.median_ms.unwrap_or_default();
    if row.op == "gemm" { (gflop * 1e9 / 2.0).cbrt() } else { gflop }
}

fn is_plain_square(row: &Row) -> bool {
    row.shape.get("m").is_some_and(|m| row.id == format!("gemm/{}/m={m},n={m},k={m}", row.dtype))
}

/// TFLOPS against size: a chart for each operation and type, with a series for each device and stack.
pub fn scaling(records: &[&Record]) -> Result<String> {
    scaling_of(records, records.len() > 1)
}

/// The charts of [`scaling`]. `name_devices` says whether each series is called after its device.
pub(super) fn scaling_of(records: &[&Record], name_devices: bool) -> Result<String> {
    let all = records
        .iter()
        .enumerate()
        .flat_map(|(device, record)| rated(record).map(move |(row, rate)| (device, row, rate)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|&(device, row, _)| (device, row.backend != "wgpu"));
    let name = |&(device, row, _): &(usize, &Row, f64)| {
        let device = if name_devices { format!("{}, ", records[device].device.name) } else { String::new() };
        format!("{device}{}{}", stack_name(row), summary::mode(row))
    };
    // A series keeps its colour from chart to chart.
    let names: Vec<_> =
        grouped(&all, |entry| (entry.0, name(entry))).iter().map(|same| (same[0].0, name(same[0]))).collect();
    let charts = grouped(&all, |&&(_, row, _)| (&row.op, &row.dtype)).into_iter().map(|entries| {
        let first = entries[0].1;
        let series = grouped(entries, |entry| (entry.0, name(entry))).into_iter().map(|entries| {
            let squares = entries.iter().filter(|entry| is_plain_square(entry.1));
            let mut line: Vec<_> = squares.map(|&&(_, row, rate)| [size(row, rate), rate]).collect();
            line.sort_by(|a, b| a[0].total_cmp(&b[0]));
            let key = (entries[0].0, name(entries[0]));
            Series {
                colour: names.iter().position(|known| *known == key).unwrap_or(0),
                name: key.1,
                points: entries.iter().map(|&&(_, row, rate)| point(row, size(row, rate), rate)).collect(),
                line,
                dashed: entries[0].1.is_vendor(),
            }
        });
        let series: Vec<_> = series.collect();
        let bests = || series.iter().map(|series| series.points.iter().map(|point| point.at[1]).fold(0.0, f64::max));
        let wide = bests().any(|a| bests().any(|b| a > LOG_PAST * b));
        let x = if first.op == "gemm" {
            ("size, ∛(M·N·K); lines join squares", Scale::Log(2.0))
        } else {
            ("GFLOP in one run", Scale::Log(10.0))
        };
        let axes = [x, ("TFLOPS", if wide { Scale::Log(10.0) } else { Scale::Linear })];
        fill("plot.html", &plot::layout(&format!("{} {}", first.op, first.dtype), "", axes, &series))
    });
    charts.collect()
}

/// Each row's rate against its FLOPs per byte, under the device's measured peaks.
pub fn roofline(record: &Record) -> Result<String> {
    let ours = rated(record).filter(|(row, _)| row.backend != "cpu");
    let placed: Vec<_> =
        ours.filter_map(|(row, rate)| Some((row, figures::checked(row, row.intensity)?, rate))).collect();
    if placed.is_empty() {
        return Ok(String::new());
    }
    let (peaks, memory) = (summary::compute_peaks(record), summary::memory_peak_gbps(record).map(|gbps| gbps / 1e3));
    let ridges = peaks.iter().filter_map(|peak| Some(peak.1 / memory?));
    let xs: Vec<f64> =
        placed.iter().map(|entry| entry.1).chain(ridges.flat_map(|ridge| [ridge / 2.0, ridge * 2.0])).collect();
    let left = 10f64.powf(xs.iter().copied().fold(f64::MAX, f64::min).log10().floor());
    let right = 10f64.powf(xs.iter().copied().fold(0.0, f64::max).log10().ceil());
    let roofs = peaks.iter().map(|(name, peak)| {
        let slope = memory.map_or(vec![[left, *peak]], |memory| vec![[left, left * memory], [peak / memory, *peak]]);
        Series { name: format!("{name} peak"), line: [slope, vec![[right, *peak]]].concat(), ..Series::default() }
    });
    let name = |row: &Row| format!("{} {}", row.dtype, stack_name(row));
    let dots = grouped(placed, |entry| name(entry.0)).into_iter().map(|entries| Series {
        name: name(entries[0].0),
        points: entries.iter().map(|&(row, x, rate)| point(row, x, rate)).collect(),
        ..Series::default()
    });
    let series: Vec<_> = dots.chain(roofs).enumerate().map(|(colour, series)| Series { colour, ..series }).collect();
    let note = if peaks.is_empty() { "No roof is drawn: the record has no measured peaks." } else { "" };
    let axes = [("FLOPs per byte", Scale::Log(10.0)), ("TFLOPS", Scale::Log(10.0))];
    fill("plot.html", &plot::layout("Roofline", note, axes, &series))
}

/// Each of `entries` is a name, a value and how it reads. A full bar is `least_full` or the largest value.
fn bars(title: &str, colour: usize, least_full: f64, entries: Vec<(String, f64, String)>) -> Result<String> {
    let full = entries.iter().map(|entry| entry.1).fold(least_full, f64::max);
    let bars: Vec<_> =
        entries.iter().map(|(name, value, text)| json!([name, format!("{:.1}", 100.0 * value / full), text])).collect();
    if bars.is_empty() {
        Ok(String::new())
    } else {
        fill("bars.html", &json!({"title": title, "colour": colour, "bars": bars}))
    }
}

/// The share that each row reaches of the device's peak, and of the vendor's library.
pub fn shares(record: &Record) -> Result<String> {
    let of = |share: &dyn Fn(&Row) -> Option<f64>| {
        let rows = select::defaults(record).into_iter().filter(|row| figures::peak_kind(row).is_none());
        let name = |row: &Row| {
            if select::Stack::of(row) == select::Stack::Wgpu {
                row.label()
            } else {
                format!("{} ({})", row.label(), stack_name(row))
            }
        };
        rows.filter_map(|row| share(row).map(|share| (name(row), share, percent(share)))).collect()
    };
    Ok(bars("Share of peak", 0, 1.0, of(&figures::peak_share))?
        + &bars("Share of the vendor library's rate", 2, 1.0, of(&|row| select::vendor_share(record, row)))?)
}

/// Where the time of each block goes. A step's name is summed over the layers that have it.
pub fn steps(record: &Record) -> Result<String> {
    let charts = select::defaults(record).into_iter().filter(|row| figures::time_ms(row).is_some()).map(|row| {
        let timed = row.steps.iter().filter_map(|step| Some((without_layer(&step.name), figures::step_ms(step)?)));
        let sums = grouped(timed, |step| step.0).into_iter().map(|same| {
            let ms: f64 = same.iter().map(|step| step.1).sum();
            (
                if same.len() > 1 { format!("{} ×{}", same[0].0, same.len()) } else { same[0].0.to_owned() },
                ms,
                duration(ms),
            )
        });
        bars(&format!("Time per step: {} ({})", row.label(), stack_name(row)), 3, 0.0, sums.collect())
    });
    charts.collect()
}

fn without_layer(step: &str) -> &str {
    step.strip_prefix("layers.").and_then(|rest| rest.split_once('.')).map_or(step, |(_, name)| name)
}
