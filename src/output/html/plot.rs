//! Places points and lines on two axes, for `assets/report/plot.html` to draw.

use serde::Serialize;
use serde_json::{Value, json};

/// The edges of the plotting area, in the template's `viewBox`.
const X_RANGE: [f64; 2] = [48.0, 404.0];
const Y_RANGE: [f64; 2] = [214.0, 16.0];

/// An axis with more ticks than this would be crowded on a phone.
const MAX_TICKS: f64 = 6.0;

#[derive(Clone, Copy)]
pub enum Scale {
    /// From zero.
    Linear,
    Log(f64),
}

pub struct Point {
    pub at: [f64; 2],
    /// Shown when the pointer rests on it.
    pub tip: String,
}

#[derive(Default)]
pub struct Series {
    pub name: String,
    pub colour: usize,
    pub points: Vec<Point>,
    pub line: Vec<[f64; 2]>,
    pub dashed: bool,
}

#[derive(Serialize)]
struct Axis {
    name: String,
    ticks: Vec<(f64, String)>,
    #[serde(skip)]
    scale: Scale,
    #[serde(skip)]
    ends: [f64; 2],
    #[serde(skip)]
    range: [f64; 2],
}

impl Axis {
    fn new((name, scale): (&str, Scale), values: impl Iterator<Item = f64>, range: [f64; 2]) -> Self {
        let (least, most) =
            values.fold((f64::MAX, f64::MIN_POSITIVE), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high, step) = match scale {
            Scale::Linear => {
                let decade = 10f64.powf((most / MAX_TICKS).log10().floor());
                let step =
                    [1.0, 2.0, 5.0].into_iter().find(|step| step * decade * MAX_TICKS >= most).unwrap_or(10.0) * decade;
                (0.0, (most / step).ceil() * step, step)
            }
            Scale::Log(base) => {
                let low = (least.log(base) + 1e-6).floor();
                let high = (most.log(base) - 1e-6).ceil().max(low + 1.0);
                (low, high, ((high - low) / MAX_TICKS).ceil())
            }
        };
        let mut axis = Self { name: name.to_owned(), ticks: Vec::new(), scale, ends: [low, high], range };
        let marks = (0..=MAX_TICKS as u32)
            .map(|tick| low + f64::from(tick) * step)
            .filter(|&mark| mark < high + step / 2.0 && (matches!(scale, Scale::Linear) || mark <= high));
        let values = marks.map(|mark| if let Scale::Log(base) = scale { base.powf(mark) } else { mark });
        axis.ticks = values.map(|value| (axis.place(value), tick_label(value))).collect();
        axis
    }

    fn place(&self, value: f64) -> f64 {
        let value = if let Scale::Log(base) = self.scale { value.log(base) } else { value };
        let share = (value - self.ends[0]) / (self.ends[1] - self.ends[0]);
        (10.0 * (self.range[0] + share * (self.range[1] - self.range[0]))).round() / 10.0
    }
}

fn tick_label(value: f64) -> String {
    // Through f32, which drops the last-digit errors of the steps.
    let value = value as f32;
    if value == 0.0 || (1e-3..1e6).contains(&value) { value.to_string() } else { format!("{value:e}") }
}

/// Every value must be positive. Each axis is a name and a scale.
pub fn layout(title: &str, note: &str, [x, y]: [(&str, Scale); 2], series: &[Series]) -> Value {
    let all = || {
        series.iter().flat_map(|series| series.points.iter().map(|point| point.at).chain(series.line.iter().copied()))
    };
    let (x, y) = (Axis::new(x, all().map(|at| at[0]), X_RANGE), Axis::new(y, all().map(|at| at[1]), Y_RANGE));
    let placed = series.iter().map(|Series { name, colour, points, line, dashed }| {
        let points: Vec<_> =
            points.iter().map(|point| json!([x.place(point.at[0]), y.place(point.at[1]), point.tip])).collect();
        let line: Vec<_> = line.iter().map(|at| format!("{},{}", x.place(at[0]), y.place(at[1]))).collect();
        json!({"name": name, "colour": colour, "points": points, "line": line.join(" "), "dashed": dashed})
    });
    json!({"title": title, "note": note, "series": placed.collect::<Vec<_>>(), "x": x, "y": y, "xs": X_RANGE, "ys": Y_RANGE})
}
