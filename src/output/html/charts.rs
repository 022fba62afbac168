//! The charts. Each is a run of `<figure>` elements that needs only [`super::STYLE`], and is empty
//! if the records have nothing for it.

use serde_json::json;

use super::{
    Charts,
    plot::{self, Point, Scale, Series},
};
use crate::{
    Record, Result, Row,
    compare::{
        cards,
        fleet::Group,
        peers::Peers,
        select::{self, grouped},
    },
    output::{
        grid::{self, percent},
        summary::{self, stack_name},
    },
    record::figures,
    units::{duration, significant},
};

/// If one series' best is this many times another's, a linear axis would flatten the slower.
const LOG_PAST: f64 = 30.0;

/// More lines than this are for the table, and would be no picture.
const MAX_CARD_LINES: usize = 24;

/// The operation and the types. Rows that differ in those never share a chart or a headline.
pub(super) fn family(row: &Row) -> String {
    let weights = row.shape.get("weights").and_then(|format| format.as_str()).map(|format| format!(" × {format}"));
    format!("{} {}{}{}", row.op, row.dtype, weights.unwrap_or_default(), if row.acc == "f16" { " acc f16" } else { "" })
}

/// The default rows that have a rate, peaks and experiments aside.
fn rated(record: &Record) -> impl Iterator<Item = (&Row, f64)> {
    let rows = select::each_kind(record)
        .into_iter()
        .filter(|row| figures::peak_kind(row).is_none() && !row.is_experiment() && row.op != "model");
    rows.filter_map(|row| Some((row, figures::time_ms(row).and(figures::tflops(row))?)))
}

fn point(row: &Row, x: f64, tflops: f64) -> Point {
    let tip = format!("{}, {}: {} TFLOPS", row.label(), select::source(row), significant(tflops));
    Point { at: [x, tflops], tip: select::marked(tip, &select::marks(row)) }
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
pub fn scaling(records: &[&Record]) -> Result<Charts> {
    scaling_of(records, records.len() > 1)
}

/// The charts of [`scaling`]. `name_devices` says whether each series is called after its device.
pub(super) fn scaling_of(records: &[&Record], name_devices: bool) -> Result<Charts> {
    let all = records
        .iter()
        .enumerate()
        .flat_map(|(device, record)| rated(record).map(move |(row, rate)| (device, row, rate)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|&(device, row, _)| (device, row.backend != "wgpu"));
    let name = |&(device, row, _): &(usize, &Row, f64)| {
        let device = if name_devices { format!("{}, ", records[device].device.name) } else { String::new() };
        let experimental = if row.is_experimental() { ", experimental" } else { "" };
        format!("{device}{}{}{experimental}", stack_name(row), summary::mode(row))
    };
    // A series keeps its colour from chart to chart.
    let names: Vec<_> =
        grouped(&all, |entry| (entry.0, name(entry))).iter().map(|same| (same[0].0, name(same[0]))).collect();
    let charts = grouped(&all, |&&(_, row, _)| family(row)).into_iter().map(|entries| {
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
        Charts::one("plot", plot::layout(&family(first), "", axes, &series))
    });
    charts.collect()
}

/// Each row's rate against its FLOPs per byte, under the device's measured peaks.
pub fn roofline(record: &Record) -> Result<Charts> {
    let ours = rated(record).filter(|(row, _)| row.backend != "cpu");
    let placed: Vec<_> =
        ours.filter_map(|(row, rate)| Some((row, figures::checked(row, row.intensity)?, rate))).collect();
    if placed.is_empty() {
        return Ok(Charts::default());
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
    let name = |row: &Row| format!("{} {}", row.dtype, select::kind(row));
    let dots = grouped(placed, |entry| name(entry.0)).into_iter().map(|entries| Series {
        name: name(entries[0].0),
        points: entries.iter().map(|&(row, x, rate)| point(row, x, rate)).collect(),
        ..Series::default()
    });
    let series: Vec<_> = dots.chain(roofs).enumerate().map(|(colour, series)| Series { colour, ..series }).collect();
    let note = if peaks.is_empty() { "No roof is drawn: the record has no measured peaks." } else { "" };
    let axes = [("FLOPs per byte", Scale::Log(10.0)), ("TFLOPS", Scale::Log(10.0))];
    Charts::one("plot", plot::layout("Roofline", note, axes, &series))
}

/// A name, a value, how that reads, and a colour.
type Bar = (String, f64, String, usize);

/// A full bar is `least_full` or the largest value. `legend` names the colours, if they differ.
fn coloured_bars(title: &str, least_full: f64, entries: Vec<Bar>, legend: Vec<String>) -> Result<Charts> {
    if entries.is_empty() {
        return Ok(Charts::default());
    }
    let full = entries.iter().map(|entry| entry.1).fold(least_full, f64::max);
    // An SVG file cannot measure its text, and a character takes about this many units.
    let name_width = 6 * entries.iter().map(|entry| entry.0.chars().count()).max().unwrap_or(0) + 8;
    let bar = |(name, value, text, colour): Bar| json!([name, (1e3 * value / full).round() / 10.0, text, colour]);
    let bars: Vec<_> = entries.into_iter().map(bar).collect();
    let legend: Vec<_> =
        legend.iter().enumerate().map(|(colour, name)| json!({"name": name, "colour": colour})).collect();
    Charts::one("bars", json!({"title": title, "bars": bars, "legend": legend, "name_width": name_width}))
}

fn bars(title: &str, colour: usize, least_full: f64, entries: Vec<(String, f64, String)>) -> Result<Charts> {
    let entries = entries.into_iter().map(|(name, value, text)| (name, value, text, colour));
    coloured_bars(title, least_full, entries.collect(), Vec::new())
}

/// Each device's speed over the first one's, on the rows that they share.
pub fn cards(groups: &[Group]) -> Result<Charts> {
    let lines = cards::lines(&groups.iter().map(|group| &group.typical).collect::<Vec<_>>());
    let bars = lines.iter().take(MAX_CARD_LINES).flat_map(|line| {
        line.cells.iter().enumerate().filter_map(|(card, cell)| {
            let (name, cell) = (if card == 0 { line.name.clone() } else { String::new() }, cell.as_ref()?);
            Some((name, cell.ratio, cell.text.clone(), card))
        })
    });
    let part =
        if lines.len() > MAX_CARD_LINES { format!(", in the first {MAX_CARD_LINES} rows") } else { String::new() };
    coloured_bars(
        &format!("Speed over the baseline{part}"),
        1.0,
        bars.collect(),
        groups.iter().map(grid::title).collect(),
    )
}

/// The share that each row reaches of the device's peak, and of the vendor's library.
pub fn shares<'a>(record: &'a Record) -> Result<Charts> {
    let peers = Peers::new(&record.results);
    let of = |share: &dyn Fn(&'a Row) -> Option<f64>| {
        let rows = select::each_kind(record).into_iter().filter(|row| figures::peak_kind(row).is_none());
        let name = |row: &Row| {
            if select::Stack::of(row) == select::Stack::Wgpu && select::mode(row).is_empty() {
                row.label()
            } else {
                format!("{} ({})", row.label(), select::kind(row))
            }
        };
        rows.filter_map(|row| share(row).map(|share| (name(row), share, percent(share)))).collect()
    };
    Ok(bars("Share of peak", 0, 1.0, of(&figures::peak_share))?
        + &bars("Share of the vendor library's rate", 2, 1.0, of(&|row| peers.vendor_share(row)))?)
}

/// Where the time of each block goes. A step's name is summed over the layers that have it.
pub fn steps(record: &Record) -> Result<Charts> {
    let charts = select::each_kind(record).into_iter().filter(|row| figures::time_ms(row).is_some()).map(|row| {
        let timed = row.steps.iter().filter_map(|step| Some((without_layer(&step.name), figures::step_ms(step)?)));
        let sums = grouped(timed, |step| step.0).into_iter().map(|same| {
            let ms: f64 = same.iter().map(|step| step.1).sum();
            (
                if same.len() > 1 { format!("{} ×{}", same[0].0, same.len()) } else { same[0].0.to_owned() },
                ms,
                duration(ms),
            )
        });
        bars(&format!("Time per step: {} ({})", row.label(), select::kind(row)), 3, 0.0, sums.collect())
    });
    charts.collect()
}

fn without_layer(step: &str) -> &str {
    step.rsplit('.').next().unwrap_or(step)
}
