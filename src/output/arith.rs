//! What the rows of `run arith` answer, in a line each.

use serde_json::Value;

use super::wrap;
use crate::{
    Record, Row,
    compare::select::grouped,
    record::figures,
    units::{ratio, significant},
};

/// Nothing for a record that has no such rows.
pub fn render(record: &Record) -> String {
    let rows: Vec<_> = record.results.iter().filter(|row| figures::tflops(row).is_some()).collect();
    let sections = [
        ("soft float", soft_float(record, &rows)),
        ("subnormals", varied(&rows, "subnormal", "inputs", "normal")),
        ("divergence", varied(&rows, "divergence", "ways", "1")),
        ("inputs", varied(&rows, "gemm", "inputs", "random")),
    ];
    let lines = sections.iter().flat_map(|(title, lines)| {
        let titles = std::iter::once(*title).chain(std::iter::repeat(""));
        titles.zip(lines).map(|(title, line)| wrap(&format!("{title:12}{line}"), &" ".repeat(14)) + "\n")
    });
    Some(lines.collect::<String>()).filter(|all| !all.is_empty()).map(|all| format!("\n{all}")).unwrap_or_default()
}

fn speed(row: &Row, base: &Row) -> Option<String> {
    Some(ratio(row.tflops? / base.tflops?))
}

/// For each back end, its last soft-float row that has an f32 one of the same tiling beside it.
fn soft_float(record: &Record, rows: &[&Row]) -> Vec<String> {
    let line = |soft: &&Row| {
        let same_tiling = |row: &&&Row| {
            (&row.id, &row.backend, row.arithmetic.as_deref()) == (&soft.id, &soft.backend, Some("f32"))
                && soft.params.iter().all(|(key, value)| row.params.get(key) == Some(value))
        };
        let (hard, vendor) = (rows.iter().find(same_tiling)?, soft.against(&record.results, Row::is_vendor));
        Some(format!(
            "{}, {}: {} TFLOPS, {} f32 of the same tiling{}",
            soft.label(),
            soft.backend,
            significant(soft.tflops?),
            speed(soft, hard)?,
            vendor.map(|share| format!(", {} the vendor's", ratio(share))).unwrap_or_default()
        ))
    };
    let soft = rows.iter().copied().filter(|row| row.arithmetic.as_deref() == Some("soft-float"));
    grouped(soft, |row| row.backend.clone()).iter().filter_map(|same| same.iter().rev().find_map(line)).collect()
}

/// A line for each set of rows of `op` that differ in `key` alone: their speeds over the one where it is `base`.
fn varied(rows: &[&Row], op: &str, key: &str, base: &str) -> Vec<String> {
    let value = |row: &Row| row.shape.get(key).map(super::summary::plain).unwrap_or_default();
    let rest = |row: &&Row| {
        let shape: Vec<_> = row.shape.iter().filter(|(name, _)| *name != key).collect();
        let code = (&row.dtype, &row.acc, &row.backend, &row.kernel, Value::from(row.params.clone()).to_string());
        format!("{shape:?} {code:?}")
    };
    let line = |set: &Vec<&Row>| {
        let (bases, others): (Vec<&Row>, Vec<&Row>) = set.iter().partition(|row| value(row) == base);
        let (first, _) = bases.first().zip(others.first())?;
        let card = |row: &Row| {
            let sensors = row.sensors.as_ref().filter(|_| op == "gemm")?;
            Some(format!(" ({:.0} MHz, {:.0} W)", sensors.clock_mhz?, sensors.power_w?))
        };
        let name = |row: &Row| if key == "ways" { format!("{}-way", value(row)) } else { value(row) };
        let each = others
            .iter()
            .map(|row| Some(format!("{} {}{}", name(row), speed(row, first)?, card(row).unwrap_or_default())));
        let fate = others.iter().find_map(|row| row.subnormals.as_ref()).map(|fate| format!("{fate}; "));
        Some(format!(
            "{}, {}: {}{} {} TFLOPS{}, {}",
            first.dtype,
            first.kernel.as_ref().filter(|_| op == "gemm").unwrap_or(&first.backend),
            fate.unwrap_or_default(),
            name(first),
            significant(first.tflops?),
            card(first).unwrap_or_default(),
            each.collect::<Option<Vec<_>>>()?.join(", ")
        ))
    };
    grouped(rows.iter().copied().filter(|row| row.op == op), rest).iter().filter_map(line).collect()
}
