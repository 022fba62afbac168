//! What several rows say together, in a line each: the scores, the winner of a sweep, and the answers of `run arith`.

use serde_json::Value;

use super::plain;
use crate::{
    Record, Row,
    compare::{
        peers::Peers,
        select::{grouped, mode, source},
    },
    record::figures,
    units::{ratio, significant},
};

/// Each with its topic. Most records have none.
pub fn lines(record: &Record) -> Vec<(&'static str, String)> {
    let rows: Vec<_> = record.results.iter().filter(|row| figures::tflops(row).is_some()).collect();
    let topics = [
        ("scores", super::scores::lines(record)),
        ("sweep", winners(&rows)),
        ("ranking", ranking(&rows)),
        ("soft float", soft_float(record, &rows)),
        ("subnormals", varied(&rows, "subnormal", "inputs", "normal")),
        ("divergence", varied(&rows, "divergence", "ways", "1")),
        ("inputs", varied(&rows, "gemm", "inputs", "random")),
        ("total", super::totals::lines(record)),
    ];
    topics.into_iter().flat_map(|(topic, lines)| lines.into_iter().map(move |line| (topic, line))).collect()
}

/// The flag that gives the fastest row of each sweep.
fn winners(rows: &[&Row]) -> Vec<String> {
    let line = |set: &mut Vec<&Row>| {
        set.sort_by(|a, b| b.tflops.unwrap_or_default().total_cmp(&a.tflops.unwrap_or_default()));
        let (best, kernel) = (set[0], set[0].kernel.as_deref()?);
        let overlaps = set.get(1).is_some_and(|next| best.ci95_ms.zip(next.ci95_ms).is_none_or(|(a, b)| a[1] >= b[0]));
        Some(format!(
            "{kernel} on {}, {}: the fastest ok row (of {}) is --param {}{}",
            best.backend,
            best.label(),
            set.len(),
            Peers::default().telling_params(best).join(","),
            if overlaps { ", though the next is within the noise" } else { "" }
        ))
    };
    let swept = rows.iter().copied().filter(|row| !row.sweep.is_empty());
    grouped(swept, |&row| (&row.id, &row.backend, &row.kernel)).iter_mut().filter_map(line).collect()
}

/// A user's files that ran one workload, the fastest first, each with its speed beside that one's.
fn ranking(rows: &[&Row]) -> Vec<String> {
    let own = rows.iter().copied().filter(|row| row.is_users() && row.sweep.is_empty());
    let line = |set: &mut Vec<&Row>| {
        set.sort_by(|a, b| b.tflops.unwrap_or_default().total_cmp(&a.tflops.unwrap_or_default()));
        let each = set.iter().filter_map(|row| Some(format!("{} {}", row.kernel.as_deref()?, speed(row, set[0])?)));
        format!("{}: {}", set[0].label(), each.collect::<Vec<_>>().join(", "))
    };
    grouped(own, |&row| (&row.id, &row.backend)).iter_mut().filter(|set| set.len() > 1).map(line).collect()
}

fn speed(row: &Row, base: &Row) -> Option<String> {
    Some(ratio(row.tflops? / base.tflops?))
}

/// For each back end, its last soft-float row that has an f32 one of the same tiling beside it.
fn soft_float<'a>(record: &'a Record, rows: &[&'a Row]) -> Vec<String> {
    let peers = Peers::new(&record.results);
    let line = |soft: &&'a Row| {
        let same_tiling = |row: &&&Row| {
            (&row.id, &row.backend, row.arithmetic.as_deref()) == (&soft.id, &soft.backend, Some("f32"))
                && soft.params.iter().all(|(key, value)| row.params.get(key) == Some(value))
        };
        let (hard, vendor) = (rows.iter().find(same_tiling)?, peers.against_vendor(soft));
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
    let value = |row: &Row| row.shape.get(key).map(plain).unwrap_or_default();
    let rest = |row: &&Row| {
        let shape: Vec<_> = row.shape.iter().filter(|(name, _)| *name != key).collect();
        let code =
            (mode(row), &row.dtype, &row.acc, &row.backend, &row.kernel, Value::from(row.params.clone()).to_string());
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
            if op == "gemm" { source(first) } else { first.backend.clone() },
            fate.unwrap_or_default(),
            name(first),
            significant(first.tflops?),
            card(first).unwrap_or_default(),
            each.collect::<Option<Vec<_>>>()?.join(", ")
        ))
    };
    grouped(rows.iter().copied().filter(|row| row.op == op), rest).iter().filter_map(line).collect()
}
