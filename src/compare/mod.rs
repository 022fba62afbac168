//! Results beside others: another record's, a predictor's, or those of equal cards.

pub mod cards;
pub mod fleet;
pub mod llama_bench;
pub mod peers;
#[cfg(feature = "cli")]
pub mod predictions;
pub mod ratio;
#[cfg(feature = "cli")]
pub mod reference;
pub mod scores;
pub mod select;

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde_with::skip_serializing_none;

use self::{
    peers::Peers,
    ratio::Ratio,
    select::{Filter, Stack, grouped, source},
};
use crate::{
    DeviceKind, Record, Row, Spec, Status,
    measure::stats,
    record::{ModelRow, figures},
};

#[skip_serializing_none]
#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub rows: Vec<Pair>,
    /// Of the rows' ratios.
    pub geomean: Option<f64>,
    /// Rows that were right and are now wrong or failed.
    pub broken: Vec<Aside>,
    /// Rows that were right and are now skipped.
    pub skipped: Vec<Aside>,
    /// Rows that were right, and that the new record does not have.
    pub absent: Vec<Aside>,
    /// Every row with no ratio that is not broken.
    pub unmatched: Vec<Aside>,
    /// Of the compile times of all matched rows together.
    pub compile: Option<Ratio>,
    /// What else sets the two runs apart.
    pub differences: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Pair {
    pub id: String,
    #[serde(skip)]
    pub label: String,
    /// The base row and the new one in their users' words, if they ran a model.
    #[serde(skip)]
    pub models: Option<(ModelRow, ModelRow)>,
    pub base_source: String,
    pub new_source: String,
    /// The parameters that tell the new row from others of its kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<String>,
    pub base_ms: f64,
    pub new_ms: f64,
    pub base_tokens_per_s: Option<f64>,
    pub new_tokens_per_s: Option<f64>,
    pub base_compile_ms: Option<f64>,
    pub new_compile_ms: Option<f64>,
    #[serde(flatten)]
    pub ratio: Ratio,
    pub differences: Vec<String>,
}

/// A row with no ratio.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Aside {
    pub id: String,
    /// Its label if it ran a model, whose id takes several lines.
    #[serde(skip)]
    pub model: Option<String>,
    pub source: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<String>,
    pub reason: String,
}

impl Aside {
    fn new<'a>(row: &'a Row, peers: &Peers<'a>, reason: String) -> Self {
        let model = row.as_model().map(|model| model.to_string());
        Self { id: row.id.clone(), model, source: source(row), params: peers.telling_params(row), reason }
    }
}

impl Comparison {
    /// `filters` are for `base` and for `new`. If they are equal, each stack meets its like.
    pub fn new(base: &Record, new: &Record, filters: &[Filter; 2]) -> Self {
        let mut this = Self { differences: run_differences(base, new), ..Self::default() };
        let like_with_like = filters[0] == filters[1];
        let peers = [base, new].map(|record| Peers::new(&record.results));
        let sides = [base, new].into_iter().enumerate().flat_map(|(side, record)| {
            let rows = chosen(record, &peers[side], &filters[side], like_with_like);
            rows.into_iter().map(move |(key, row)| (key, side, row))
        });
        let (same, alone): (Vec<_>, Vec<_>) =
            grouped(sides, |side| side.0.clone()).into_iter().partition(|it| it.len() > 1);
        // A model that each record has in one other format is set beside that.
        let alike = grouped(alone.concat(), |((id, stack, _), _, row)| {
            (without_formats(row).unwrap_or_else(|| id.clone()), *stack)
        });
        let alike = alike.into_iter().flat_map(|group| match &group[..] {
            [(_, 0, old), (_, 1, row)] if old.id != row.id => vec![group],
            _ => group.into_iter().map(|side| vec![side]).collect(),
        });
        for group in same.into_iter().chain(alike) {
            match group[..] {
                [(_, _, old), (_, _, row)] => {
                    let noise = ratio::run_noise(&base.device, old).max(ratio::run_noise(&new.device, row));
                    this.add(old, (row, &peers[1]), noise);
                }
                [(_, side, row), ..] => {
                    let aside = Aside::new(row, &peers[side], format!("only in {}", ["base", "new"][side]));
                    this.absent.extend((side == 0 && row.status == Status::Ok).then(|| aside.clone()));
                    this.unmatched.push(aside);
                }
                [] => {}
            }
        }
        // A kernel that no longer gives a result counts even if it is not the default.
        let mut was_ok = HashMap::new();
        for old in &base.results {
            for params in [None, Some(format!("{:?}", old.params))] {
                *was_ok.entry((&old.id, source(old), params)).or_insert(false) |= old.status == Status::Ok;
            }
        }
        for row in new.results.iter().filter(|row| like_with_like && filters[1].admits(row) && row.status != Status::Ok)
        {
            let earlier = |params| was_ok.get(&(&row.id, source(row), params));
            if earlier(Some(format!("{:?}", row.params))).or(earlier(None)) == Some(&true) {
                this.add_lost(row, &peers[1]);
            }
        }
        for lost in [&mut this.broken, &mut this.skipped] {
            let mut seen = HashSet::new();
            lost.retain(|aside| seen.insert(aside.clone()));
        }
        let logs: Vec<f64> = this.rows.iter().map(|pair| pair.ratio.ratio.ln()).collect();
        this.geomean = (!logs.is_empty()).then(|| stats::mean(&logs).exp());
        let compiles = this.rows.iter().filter_map(|pair| Some(pair.new_compile_ms? / pair.base_compile_ms?));
        this.compile = Ratio::of_all(&compiles.collect::<Vec<_>>());
        this
    }

    fn add<'a>(&mut self, base: &Row, (new, peers): (&'a Row, &Peers<'a>), run_noise: f64) {
        // A library is not compiled.
        let compile_ms = |row: &Row| figures::checked(row, row.compile_ms).filter(|_| !row.is_vendor());
        match (Ratio::of(base, new, run_noise), base.median_ms, new.median_ms) {
            (Some(ratio), Some(base_ms), Some(new_ms)) => self.rows.push(Pair {
                id: new.id.clone(),
                label: new.label(),
                models: base.as_model().zip(new.as_model()),
                base_source: source(base),
                new_source: source(new),
                params: peers.telling_params(new),
                base_ms,
                new_ms,
                base_tokens_per_s: figures::model_tokens_per_s(base),
                new_tokens_per_s: figures::model_tokens_per_s(new),
                base_compile_ms: compile_ms(base),
                new_compile_ms: compile_ms(new),
                ratio,
                differences: row_differences(base, new),
            }),
            _ if base.status == Status::Ok && new.status == Status::Ok => {
                self.unmatched.push(Aside::new(new, peers, "a time is missing or not positive".to_owned()))
            }
            _ => {
                if base.status == Status::Ok {
                    self.add_lost(new, peers);
                }
                if base.status != Status::Ok || !new.is_broken() {
                    self.unmatched.push(Aside::new(
                        new,
                        peers,
                        format!("{} in base, {} in new", base.status, new.status),
                    ));
                }
            }
        }
    }

    /// Notes a row that was right, and now has no time.
    fn add_lost<'a>(&mut self, row: &'a Row, peers: &Peers<'a>) {
        let list = if row.is_broken() { &mut self.broken } else { &mut self.skipped };
        list.push(Aside::new(row, peers, format!("was ok, is now {}", row.status)));
    }

    /// How many rows have `verdict` and take longer by more than `share`.
    #[cfg(feature = "cli")]
    pub fn past(&self, share: f64, verdict: ratio::Verdict) -> usize {
        self.rows.iter().filter(|pair| pair.ratio.verdict == verdict && pair.ratio.ratio > 1.0 + share).count()
    }
}

/// The id of a model's row, without how anything is stored.
fn without_formats(row: &Row) -> Option<String> {
    let spec = Spec::from_id(&row.id).ok().filter(|_| row.op == "model")?;
    let formats = ["dtype", "weights", "group_size", "mix", "kv_type", "activations", "source"];
    Some(format!("{:?}", formats.into_iter().fold(spec, Spec::without).0))
}

/// Rows with equal keys are compared: the id, the stack, and what tells kernels apart.
type Key = (String, Option<Stack>, Option<String>);

fn chosen<'a>(record: &'a Record, peers: &Peers<'a>, filter: &Filter, like_with_like: bool) -> Vec<(Key, &'a Row)> {
    let key = |row: &'a Row| -> Key {
        let kernel = (like_with_like && filter.every_kernel() && !row.is_vendor())
            .then(|| format!("{:?} {:?}", row.kernel, peers.has_twins(row).then_some(&row.params)));
        (row.id.clone(), like_with_like.then(|| Stack::of(row)), kernel)
    };
    let groups = grouped(record.results.iter().filter(|row| filter.admits(row)), |row| key(row));
    let best = |rows: Vec<&'a Row>| {
        let standing = grouped(rows, |row| Stack::of(row)).into_iter().filter_map(select::first);
        standing.min_by_key(|row| {
            (row.backend != "wgpu", figures::time_ms(row).is_none() && row.is_vendor(), select::precedence(row))
        })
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
            ("wgpu", or_unknown(&tool.wgpu)),
            ("naga", or_unknown(&tool.naga)),
        ]
    };
    let software = [("base", base), ("new", new)].into_iter().filter(|side| side.1.device.kind == DeviceKind::Software);
    let software = software.map(|(side, _)| format!("{side} ran on a software adapter, not a GPU"));
    changes(facts(base), facts(new)).into_iter().chain(software).collect()
}

fn row_differences(base: &Row, new: &Row) -> Vec<String> {
    let facts = |row: &Row| {
        [
            ("format", row.as_model().map(|model| model.format).unwrap_or_default()),
            ("timer", or_unknown(&row.timer)),
            ("cache mode", format!("{:?}", row.cache).to_lowercase()),
            ("--portable", if row.portable { "on" } else { "off" }.to_owned()),
            ("--no-matrix", if row.no_matrix == Some(true) { "on" } else { "off" }.to_owned()),
            ("parameters", if row.tuned == Some(true) { "tuned" } else { "not tuned" }.to_owned()),
            (
                "run-time checks of the file",
                row.runtime_checks.map_or("-", |on| if on { "on" } else { "off" }).to_owned(),
            ),
            ("steps", if row.unfused == Some(true) { "unfused" } else { "fused" }.to_owned()),
            ("tokens in flight", or_unknown(&row.tokens_in_flight().map(|count| count.to_string()))),
            ("prompt chunk", or_unknown(&row.prompt_chunk().map(|tokens| tokens.to_string()))),
            ("input range", row.input_range.to_string()),
            ("storage", row.storage.clone().unwrap_or_else(|| "native".to_owned())),
        ]
    };
    let mut found = changes(facts(base), facts(new));
    if let Some((before, now)) = base.model.as_ref().zip(new.model.as_ref()).filter(|(before, now)| before != now) {
        found.push(format!("model: {before} → {now}"));
    }
    if base.id == new.id
        && source(base) == source(new)
        && (&base.params, &base.shader_hash) != (&new.params, &new.shader_hash)
    {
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
