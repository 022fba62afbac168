//! The output of `llama-bench -o json`, matched to our rows. llama-bench checks no answer.

use serde::{Deserialize, Serialize};

use super::select::{self, Stack};
use crate::{Error, Record, Result, Row, record::figures};

/// Its size of a model's tensors and ours differ by up to this share, since norms are f32 there.
const SIZE_SLACK: f64 = 0.02;

/// The share of a file that may be layers which predict further tokens. They count in its size, and do not run.
const UNUSED_SHARE: f64 = 0.08;

/// The tests of one file.
#[derive(Debug, Clone)]
pub struct LlamaBench {
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub name: String,
    tests: Vec<Test>,
}

#[derive(Debug, Clone, Deserialize)]
struct Test {
    model_filename: String,
    model_size: f64,
    n_prompt: u64,
    n_gen: u64,
    #[serde(default)]
    n_depth: u64,
    type_k: Option<String>,
    type_v: Option<String>,
    /// Negative for all of them.
    n_gpu_layers: Option<i64>,
    #[serde(default)]
    gpu_info: String,
    #[serde(default)]
    cpu_info: String,
    avg_ts: f64,
    #[serde(default)]
    backends: String,
    #[serde(default)]
    build_commit: String,
}

/// One of its tests, and our row of the same work if there is one.
#[derive(Debug, Serialize)]
pub struct Pair<'a> {
    pub model: String,
    /// In its own words, such as `tg128 @ d4096`.
    pub test: String,
    pub build: String,
    /// What it ran on, unless that is the record's card.
    pub other_device: Option<String>,
    pub llama_tokens_per_s: f64,
    /// Always false, since it is llama-bench's figure.
    pub checked: bool,
    pub id: Option<&'a str>,
    pub tokens_per_s: Option<f64>,
    /// Our speed over its speed.
    pub ratio: Option<f64>,
    #[serde(skip)]
    pub row: Option<&'a Row>,
}

impl Test {
    fn model(&self) -> &str {
        let file = self.model_filename.rsplit(['/', '\\']).next().unwrap_or_default();
        file.strip_suffix(".gguf").unwrap_or(file)
    }

    fn names(&self, row: &Row) -> bool {
        row.model.as_deref() == Some(self.model())
    }

    fn names_card(&self, card: &str) -> bool {
        without_driver(&self.gpu_info) == without_driver(card)
    }

    /// A name is not enough, since a model keeps its name in every format.
    fn has_weights_of(&self, row: &Row) -> bool {
        let has_unused = self.names(row) && row.warnings.iter().any(|warning| warning.code == "not_modelled");
        let least = 1.0 - SIZE_SLACK - if has_unused { UNUSED_SHARE } else { 0.0 };
        row.weights_bytes.is_some_and(|bytes| (least..=1.0 + SIZE_SLACK).contains(&(bytes as f64 / self.model_size)))
    }

    fn is_run_by(&self, row: &Row) -> bool {
        let size = |key| row.size(key).unwrap_or(0);
        let is_quantised = |name: &&str| name.contains('q');
        let cache = row.shape.get("kv_type").and_then(|it| it.as_str()).filter(is_quantised);
        [size("prompt"), size("generate"), size("context")] == [self.n_prompt, self.n_gen, self.n_depth]
            && size("batch") <= 1
            && [&self.type_k, &self.type_v].iter().all(|theirs| theirs.as_deref().filter(is_quantised) == cache)
            && self.has_weights_of(row)
    }

    /// What it ran on, unless all the layers of `row`'s model ran on `card`.
    fn other_device(&self, card: &str, row: Option<&Row>) -> Option<String> {
        let layers = row.and_then(|row| row.size("layers")).unwrap_or(0);
        let offloaded = self.n_gpu_layers.and_then(|count| u64::try_from(count).ok());
        let device = match offloaded {
            _ if self.gpu_info.is_empty() => self.cpu_info.clone(),
            Some(0) => self.cpu_info.clone(),
            Some(count) if count < layers => format!("{}, {count} layers", self.gpu_info),
            _ if self.names_card(card) => return None,
            _ => self.gpu_info.clone(),
        };
        Some(device).filter(|name| !name.is_empty())
    }
}

/// Mesa ends a card's name with its driver, as in `AMD Radeon RX 6800 (RADV NAVI21)`, and ROCm does not.
fn without_driver(card: &str) -> &str {
    card.split_once(" (").map_or(card, |(name, _)| name)
}

impl LlamaBench {
    /// Its tests, if `text` is llama-bench's: one list, or a test on each line.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub fn parse(name: &str, text: &str) -> Option<Result<Self>> {
        let is_its = text.contains("\"avg_ts\"") && text.contains("\"model_filename\"");
        is_its.then(|| {
            let tests = match text.trim_start().starts_with('[') {
                true => serde_json::from_str(text),
                false => serde_json::Deserializer::from_str(text).into_iter().collect(),
            };
            let damaged = |why| Error::Input(format!("{name} is not the whole output of `llama-bench -o json`: {why}"));
            tests.map(|tests| Self { name: name.to_owned(), tests }).map_err(damaged)
        })
    }

    /// Whether it ran on `card`.
    pub fn ran_on(&self, card: &str) -> bool {
        self.tests.iter().any(|test| test.names_card(card))
    }

    /// Each test beside each row that did its work in `record`, which is of `card`. Rows of the same name are preferred.
    pub fn beside<'a>(&self, record: &'a Record, card: &str) -> Vec<Pair<'a>> {
        let ours = select::each_kind(record).into_iter().filter(|row| Stack::of(row) == Stack::Wgpu);
        let ours: Vec<_> = ours.filter(|row| figures::model_tokens_per_s(row).is_some()).collect();
        let mut pairs = Vec::new();
        for test in self.tests.iter().filter(|test| test.avg_ts > 0.0) {
            let mut rows: Vec<_> = ours.iter().copied().filter(|row| test.is_run_by(row)).map(Some).collect();
            let is_named = |row: &Option<&Row>| row.is_some_and(|row| test.names(row));
            if rows.iter().any(is_named) {
                rows.retain(is_named);
            }
            rows.extend(rows.is_empty().then_some(None));
            let parts = [("pp", test.n_prompt), ("tg", test.n_gen), ("@ d", test.n_depth)];
            let words: Vec<_> =
                parts.iter().filter(|it| it.1 > 0).map(|(word, count)| format!("{word}{count}")).collect();
            pairs.extend(rows.into_iter().map(|row| Pair {
                model: test.model().to_owned(),
                test: words.join(" "),
                build: format!("{} {}", test.backends, test.build_commit),
                other_device: test.other_device(card, row),
                llama_tokens_per_s: test.avg_ts,
                checked: false,
                id: row.map(|row| row.id.as_str()),
                tokens_per_s: row.and_then(|row| row.tokens_per_s),
                ratio: row.and_then(|row| Some(row.tokens_per_s? / test.avg_ts)),
                row,
            }));
        }
        pairs
    }
}
