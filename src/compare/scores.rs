//! A few figures that sum a card up: each a geometric mean over a fixed list of rows, from `assets/scores.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::select::{self, Stack};
use crate::{Record, Row, Status, measure::stats, record::figures};

#[derive(Default, Deserialize)]
pub struct Lists {
    pub score: Vec<List>,
}

impl Lists {
    /// Those that `record` is judged by.
    pub fn for_record(&self, record: &Record) -> impl Iterator<Item = &List> + use<'_> {
        let version = record.scores_version();
        self.score.iter().filter(move |list| list.since <= version)
    }
}

#[derive(Deserialize)]
pub struct List {
    pub name: String,
    pub rate: Rate,
    /// The first version of the scores that has it.
    #[serde(default)]
    since: u32,
    /// Their ids.
    pub rows: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rate {
    Tflops,
    Gbps,
    Tokens,
}

pub static LISTS: LazyLock<Lists> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/scores.toml")).unwrap_or_default());

pub struct Score<'a> {
    pub list: &'static List,
    /// Whether all its rows ran as in a browser. Otherwise none did.
    pub portable: bool,
    /// The mean, or else the id of the first row that has no checked time.
    pub value: Result<f64, &'static str>,
    pub rows: Vec<&'a Row>,
}

impl Rate {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Tflops => "TFLOPS",
            Self::Gbps => "GB/s",
            Self::Tokens => "tokens/s",
        }
    }

    fn of(self, row: &Row) -> Option<f64> {
        match self {
            Self::Tflops => figures::tflops(row),
            Self::Gbps => figures::checked(row, row.gbps),
            Self::Tokens => figures::model_tokens_per_s(row),
        }
    }
}

impl Score<'_> {
    /// Such as `portable f16 score`.
    pub fn name(&self) -> String {
        format!("{}{} score", if self.portable { "portable " } else { "" }, self.list.name)
    }

    /// Whatever sets any of its rows apart from those of a default run.
    pub fn marks(&self) -> Vec<&'static str> {
        let no_matrix = self.rows.iter().any(|row| row.no_matrix == Some(true)).then_some(select::NO_MATRIX);
        let all = self.rows.iter().flat_map(|row| select::marks(row)).chain(no_matrix);
        select::grouped(all, |&mark| mark).iter().map(|same| same[0]).collect()
    }
}

/// The native scores and then the portable ones. Those that lack a row are among them only if the run was meant to
/// make them.
pub fn of(record: &Record) -> Vec<Score<'_>> {
    let each_kind = [false, true].into_iter().flat_map(|portable| {
        let counts = |row: &&Row| {
            let is_usual = row.has_usual_inputs()
                && row.has_usual_flight()
                && row.sweep.is_empty()
                && ![row.overridden, row.unfused].contains(&Some(true));
            Stack::of(row) == Stack::Wgpu && row.portable == portable && is_usual
        };
        let row = |id: &String| select::first(record.results.iter().filter(|row| row.id == *id).filter(counts));
        let scores: Vec<_> = LISTS.for_record(record).map(|list| score(list, portable, &row)).collect();
        let is_meant = was_run_for(&scores);
        scores.into_iter().filter(move |score| is_meant || score.value.is_ok())
    });
    each_kind.collect()
}

/// Whether a run has rows of several scores, and either made a score or had trouble with one of those rows. Other runs,
/// such as a ladder, only happen to share some rows with the scores.
fn was_run_for(scores: &[Score]) -> bool {
    let tried = scores.iter().filter(|score| score.rows.iter().any(|row| row.rung.is_none())).count();
    let has_trouble = |score: &Score| score.rows.iter().any(|row| row.status != Status::Ok);
    tried > 1 && scores.iter().any(|score| score.value.is_ok() || has_trouble(score))
}

fn score<'a>(list: &'static List, portable: bool, row: &dyn Fn(&String) -> Option<&'a Row>) -> Score<'a> {
    let rows: Vec<_> = list.rows.iter().map(row).collect();
    let rate = |row: &Row| list.rate.of(row);
    let logs = list.rows.iter().zip(&rows).map(|(id, row)| row.and_then(rate).map(f64::ln).ok_or(id.as_str()));
    let value = logs.collect::<Result<Vec<_>, _>>().map(|logs| stats::mean(&logs).exp());
    Score { list, portable, value, rows: rows.into_iter().flatten().collect() }
}
