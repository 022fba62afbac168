//! The result format: one JSON document for one device. `docs/record.md` describes each field.

pub(crate) mod figures;
mod identity;
mod migrate;
mod model;
mod row;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use web_time::{SystemTime, UNIX_EPOCH};

pub use self::row::{Accuracy, Cache, Note, Row, Status, StepResult};
pub(crate) use self::{identity::Match, model::ModelRow};
use crate::{DeviceInfo, Error, Result, Suite};

/// The version of the format. It rises only with a change that an older reader would misread.
const FORMAT: u64 = 1;

/// The version of the list of scores in `assets/scores.toml`.
pub(crate) const SCORES_VERSION: u32 = 2;

/// The results of one run on one device. Fields that this version does not know survive a rewrite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Record {
    #[schemars(range(min = 1, max = FORMAT))]
    format: u64,
    pub(crate) tool: Tool,
    /// The version of the scores that it is judged by. It is 1 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scores_version: Option<u32>,
    /// When the run began, in UTC, as RFC 3339.
    pub timestamp: String,
    /// `os` and `arch`, and `label` if the user gave one.
    #[serde(default)]
    pub(crate) host: Map<String, Value>,
    /// What it ran on.
    pub device: DeviceInfo,
    /// A row for each workload and kernel.
    #[serde(deserialize_with = "migrate::rows")]
    pub results: Vec<Row>,
    /// The peaks that were measured briefly, for the rows to be held against.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "migrate::rows")]
    pub peaks: Vec<Row>,
    /// For each kind of logged call that could not be run, how many there were.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) left_out: BTreeMap<String, u64>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tool {
    pub version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The version of wgpu that it was built with, and the revision if that was no release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wgpu: Option<String>,
    /// Likewise that of naga, wgpu's shader compiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub naga: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Record {
    /// An empty record of a run that begins now.
    pub fn new(device: DeviceInfo) -> Self {
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
        let host = [("os", std::env::consts::OS), ("arch", std::env::consts::ARCH)].into_iter();
        Self {
            format: FORMAT,
            scores_version: Some(SCORES_VERSION),
            tool: Tool {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                commit: option_env!("WGBENCH_COMMIT").map(str::to_owned),
                wgpu: option_env!("WGBENCH_WGPU").map(str::to_owned),
                naga: option_env!("WGBENCH_NAGA").map(str::to_owned),
                unknown: Map::new(),
            },
            timestamp: jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string(),
            host: host
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| (key.to_owned(), value.into()))
                .collect(),
            device,
            results: Vec::new(),
            peaks: Vec::new(),
            left_out: BTreeMap::new(),
            unknown: Map::new(),
        }
    }

    /// Reads a record of this or any earlier format.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: Option<Value>,
        }
        let text = text.trim_start_matches('\u{feff}');
        let damaged = |error| Error::Input(format!("not a whole wgbench record: {error}"));
        match serde_json::from_str::<Version>(text).map_err(damaged)?.format.and_then(|format| format.as_u64()) {
            Some(1..=FORMAT) => serde_json::from_str(text).map_err(damaged),
            Some(later @ 2..) => Err(Error::Input(format!(
                "a record of format {later}, and this wgbench reads up to {FORMAT}; upgrade it"
            ))),
            _ => Err(Error::Input("not a wgbench record: it has no `format` number".to_owned())),
        }
    }

    pub(crate) fn scores_version(&self) -> u32 {
        self.scores_version.unwrap_or(1).min(SCORES_VERSION)
    }

    /// What the user called the run. Nothing else in a record names a machine.
    pub fn label(&self) -> Option<&str> {
        self.host.get("label")?.as_str()
    }

    /// Names the run, unless `label` is `None`.
    pub fn with_label(mut self, label: Option<&str>) -> Self {
        self.host.extend(label.map(|label| ("label".to_owned(), label.into())));
        self
    }

    /// Notes the calls that `suite` found in a log and could not make rows of.
    pub fn of_suite(mut self, suite: &Suite) -> Self {
        self.left_out.extend(suite.left_out.iter().cloned());
        self
    }

    /// Adds `row`, where a sweep's rows stand fastest first.
    pub fn add(&mut self, row: Row) {
        let time = |row: &Row| row.median_ms.unwrap_or(f64::MAX);
        let slower = self.results.iter().rev().take_while(|other| row.is_swept_with(other) && time(other) > time(&row));
        self.results.insert(self.results.len() - slower.count(), row);
    }

    /// Puts `row` in the place of its like among the first `resumed` rows, if that is to be run again, or else adds it.
    pub(crate) fn retry_or_add(&mut self, resumed: usize, row: Row) {
        let retried = self.results[..resumed].iter_mut().filter(|old| !old.has_result() || old.is_users());
        match retried.filter_map(|old| Some((old.answers(&row)?, old))).min_by_key(|(closeness, _)| *closeness) {
            Some((_, old)) => *old = row,
            None => self.add(row),
        }
    }

    /// Adds the `peaks` that it has no result for. An earlier run's stay, since its rows were held against them.
    pub fn add_peaks(&mut self, peaks: &[Row]) {
        self.peaks.retain(Row::has_result);
        let new: Vec<_> = peaks.iter().filter(|peak| self.peaks.iter().all(|old| old.id != peak.id)).cloned().collect();
        self.peaks.extend(new);
    }

    /// The JSON Schema of the format.
    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }

    /// The record as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
