//! Results beside others: another record's, a predictor's, or those of equal cards.

pub mod fleet;
#[cfg(feature = "cli")]
pub mod predictions;
pub mod ratio;
pub mod select;

use serde::Serialize;
use serde_with::skip_serializing_none;

use self::{
    ratio::Ratio,
    select::{Filter, Stack, grouped, precedence, source},
};
use crate::{DeviceKind, Record, Row, Status, measure::stats};

#[skip_serializing_none]
#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub rows: Vec<Pair>,
    /// Of the rows' ratios.
    pub geomean: Option<f64>,
    /// Rows that were right and are now wrong or failed.
    pub broken: Vec<Aside>,
    pub unmatched: Vec<Aside>,
    /// What else sets the two runs apart.
    pub differences: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    pub id: String,
    #[serde(skip)]
    pub label: String,
    pub base_source: String,
    pub new_source: String,
    /// The parameters that tell the new row from others of its kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<String>,
    pub base_ms: f64,
    pub new_ms: f64,
    #[serde(flatten)]
    pub ratio: Ratio,
    pub differences: Vec<String>,
}

/// A row with no ratio.
#[derive(Debug, PartialEq, Serialize)]
pub struct Aside {
    pub id: String,
    pub source: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<String>,
    pub reason: String,
}

impl Aside {
    fn new(row: &Row, record: &Record, reason: String) -> Self {
        Self { id: row.id.clone(), source: source(row), params: row.telling_params(&record.results), reason }
    }
}

impl Comparison {
    /// `filters` are for `base` and for `new`. If they are equal, each stack meets its like.
    pub fn new(base: &Record, new: &Record, filters: &[Filter; 2]) -> Self {
        let mut this = Self { differences: run_differences(base, new), ..Self::default() };
        let like_with_like = filters[0] == filters[1];
        let [olds, news] = [(base, &filters[0]), (new, &filters[1])]
            .map(|(record, filter)| chosen(record, filter, like_with_like).into_iter());
        let sides = olds.map(|(key, row)| (key, 0, row)).chain(news.map(|(key, row)| (key, 1, row)));
        for group in grouped(sides, |side| side.0.clone()) {
            match group[..] {
                [(_, _, old), (_, _, row)] => this.add(
                    old,
                    (row, new),
                    ratio::run_noise(&base.device, old).max(ratio::run_noise(&new.device, row)),
                ),
                [(_, side, row), ..] => this.unmatched.push(Aside::new(
                    row,
                    [base, new][side],
                    format!("only in {}", ["base", "new"][side]),
                )),
                [] => {}
            }
        }
        // A kernel that has broken counts even if it is not the default.
        for row in new.results.iter().filter(|row| like_with_like && filters[1].admits(row) && row.is_broken()) {
            let namesakes = base.results.iter().filter(|old| old.id == row.id && source(old) == source(row));
            let (twins, others): (Vec<_>, Vec<_>) = namesakes.partition(|old| old.params == row.params);
            let earlier = if twins.is_empty() { others } else { twins };
            if earlier.iter().any(|old| old.status == Status::Ok) {
                this.add_broken(row, new);
            }
        }
        let logs: Vec<f64> = this.rows.iter().map(|pair| pair.ratio.ratio.ln()).collect();
        this.geomean = (!logs.is_empty()).then(|| stats::mean(&logs).exp());
        this
    }

    fn add(&mut self, base: &Row, (new, record): (&Row, &Record), run_noise: f64) {
        match (Ratio::of(base, new, run_noise), base.median_ms, new.median_ms) {
            (Some(ratio), Some(base_ms), Some(new_ms)) => self.rows.push(Pair {
                id: new.id.clone(),
                label: new.label(),
                base_source: source(base),
                new_source: source(new),
                params: new.telling_params(&record.results),
                base_ms,
                new_ms,
                ratio,
                differences: row_differences(base, new),
            }),
            _ if base.status == Status::Ok && new.is_broken() => self.add_broken(new, record),
            _ if base.status == Status::Ok && new.status == Status::Ok => {
                self.unmatched.push(Aside::new(new, record, "a time is missing or not positive".to_owned()))
            }
            _ => {
                self.unmatched.push(Aside::new(new, record, format!("{} in base, {} in new", base.status, new.status)))
            }
        }
    }

    fn add_broken(&mut self, row: &Row, record: &Record) {
        let aside = Aside::new(row, record, format!("was ok, is now {}", row.status));
        if !self.broken.contains(&aside) {
            self.broken.push(aside);
        }
    }

    /// How many rows have `verdict` and take longer by more than `share`.
    #[cfg(feature = "cli")]
    pub fn past(&self, share: f64, verdict: ratio::Verdict) -> usize {
        self.rows.iter().filter(|pair| pair.ratio.verdict == verdict && pair.ratio.ratio > 1.0 + share).count()
    }
}

/// Rows with equal keys are compared: the id, the stack, and what tells kernels apart.
type Key = (String, Option<Stack>, Option<String>);

fn chosen<'a>(record: &'a Record, filter: &Filter, like_with_like: bool) -> Vec<(Key, &'a Row)> {
    let key = |row: &Row| -> Key {
        let kernel = (like_with_like && filter.every_kernel() && !row.is_vendor()).then(|| {
            let twin = |other: &Row| other.id == row.id && source(other) == source(row) && other.params != row.params;
            format!("{:?} {:?}", row.kernel, record.results.iter().any(twin).then_some(&row.params))
        });
        (row.id.clone(), like_with_like.then(|| Stack::of(row)), kernel)
    };
    let groups = grouped(record.results.iter().filter(|row| filter.admits(row)), |row| key(row));
    let best = |rows: Vec<&'a Row>| {
        rows.into_iter().min_by_key(|row| (row.backend != "wgpu", Stack::of(row), precedence(row)))
    };
    groups.into_iter().filter_map(best).map(|row| (key(row), row)).collect()
}

fn changes<const N: usize>(base: [(&str, String); N], new: [(&str, String); N]) -> Vec<String> {
    let differing = base.into_iter().zip(new).filter(|(base, new)| base != new);
    differing.map(|((name, base), (_, new))| format!("{name}: {base} → {new}")).collect()
}

fn or_unknown(text: &Option<String>) -> String {
    text.clone().unwrap_or_else(|| "unknown".to_owned())
}

fn run_differences(base: &Record, new: &Record) -> Vec<String> {
    let facts = |Record { device, tool, .. }: &Record| {
        [
            ("device", device.name.clone()),
            ("api", device.api.clone()),
            ("driver", or_unknown(&device.driver)),
            ("wgbench", format!("{} ({})", tool.version, or_unknown(&tool.commit))),
        ]
    };
    let software = [("base", base), ("new", new)].into_iter().filter(|side| side.1.device.kind == DeviceKind::Software);
    let software = software.map(|(side, _)| format!("{side} ran on a software adapter, not a GPU"));
    changes(facts(base), facts(new)).into_iter().chain(software).collect()
}

fn row_differences(base: &Row, new: &Row) -> Vec<String> {
    let facts = |row: &Row| {
        [
            ("timer", or_unknown(&row.timer)),
            ("cache mode", format!("{:?}", row.cache).to_lowercase()),
            ("--portable", if row.portable { "on" } else { "off" }.to_owned()),
            (
                "run-time checks of the file",
                row.runtime_checks.map_or("-", |on| if on { "on" } else { "off" }).to_owned(),
            ),
            ("input range", row.input_range.to_string()),
            ("storage", row.storage.clone().unwrap_or_else(|| "native".to_owned())),
        ]
    };
    let mut found = changes(facts(base), facts(new));
    if source(base) == source(new) && (&base.params, &base.shader_hash) != (&new.params, &new.shader_hash) {
        found.push("the kernel's source or parameters differ".to_owned());
    }
    for (side, row) in [("base", base), ("new", new)] {
        found.extend(row.warnings.iter().map(|warning| format!("{side} warns {}: {}", warning.code, warning.message)));
        if ratio::sample_noise(row).is_none() {
            found.push(format!("{side} has too few samples for an interval"));
        }
    }
    found
}
