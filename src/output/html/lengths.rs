//! Charts of a model's speed against its context, and against its batch.

use super::{
    Charts,
    plot::{self, Point, Scale, Series},
};
use crate::{
    Record, Result, Row,
    compare::select::{self, grouped},
    output::models,
    record::{ModelRow, figures},
};

/// A figure of the shape, the value that it has if left out, and its axis.
const AXES: [(&str, u64, &str, Scale); 2] =
    [("context", 0, "tokens in the cache", Scale::Linear), ("batch", 1, "sequences at once", Scale::Log(2.0))];

/// One for prompts and one for generating on each axis, wherever some model has several points on it.
pub fn charts(records: &[&Record]) -> Result<Charts> {
    let mut charts = Vec::new();
    for (key, usual, axis, scale) in AXES {
        for (test, title) in [("prompt", "Reading a prompt"), ("generate", "Generating")] {
            let rows = records.iter().flat_map(|record| {
                let own =
                    models::rows(select::each_kind(record)).into_iter().filter(|(row, _)| row.size(test).is_some());
                let card = if records.len() > 1 { format!("{}, ", record.device.name) } else { String::new() };
                own.filter_map(move |(row, _)| {
                    let at = [row.size(key).unwrap_or(usual) as f64, figures::model_tokens_per_s(row)?];
                    let tip = format!("{}: {} tokens/s", row.label(), models::rate(at[1]));
                    Some((format!("{card}{}", name_without(row, key)?), Point { at, tip }))
                })
            });
            let lines = grouped(rows, |(name, _)| name.clone()).into_iter().filter(|line| line.len() > 1);
            let series: Vec<_> = lines.enumerate().map(|(colour, line)| series(colour, line)).collect();
            if !series.is_empty() {
                let axes = [(axis, scale), ("tokens/s", Scale::Linear)];
                charts
                    .push(Charts::one("plot", plot::layout(&format!("{title}, against the {key}"), "", axes, &series)));
            }
        }
    }
    charts.into_iter().collect()
}

/// What the rows of one line have in common.
fn name_without(row: &Row, key: &str) -> Option<String> {
    let mut rest = row.clone();
    rest.shape.remove(key);
    rest.as_model().map(|ModelRow { name, format, test }| format!("{name} {format}, {test}{}", select::mode(row)))
}

fn series(colour: usize, mut line: Vec<(String, Point)>) -> Series {
    line.sort_by(|a, b| a.1.at[0].total_cmp(&b.1.at[0]));
    let (names, points): (Vec<_>, Vec<_>) = line.into_iter().unzip();
    Series {
        name: names[0].clone(),
        colour,
        line: points.iter().map(|point| point.at).collect(),
        points,
        dashed: false,
    }
}
