//! The output of `llama-bench -o json`, matched to our rows. llama-bench checks no answer.

use serde::{Deserialize, Serialize};

use super::select::{self, Stack};
use crate::{Error, Record, Result, Row, record::figures};

/// Its size of a model's tensors and ours differ by up to this share, since norms are f32 there.
const SIZE_SLACK: f64 = 0.02;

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

    fn is_run_by(&self, row: &Row) -> bool {
        let size = |key| row.size(key).unwrap_or(0);
        let cache = row.shape.get("kv_type").and_then(|it| it.as_str()).filter(|it| it.starts_with('q'));
        let is_as_large = |bytes: u64| (bytes as f64 / self.model_size - 1.0).abs() <= SIZE_SLACK;
        [size("prompt"), size("generate"), size("context")] == [self.n_prompt, self.n_gen, self.n_depth]
            && size("batch") <= 1
            && cache == self.type_k.as_deref().filter(|it| it.starts_with('q'))
            && (row.model.as_deref() == Some(self.model()) || row.weights_bytes.is_some_and(is_as_large))
    }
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

    /// Each test beside each row of `record` that did its work. A row of the same name is preferred to one of the same size.
    pub fn beside<'a>(&self, record: &'a Record) -> Vec<Pair<'a>> {
        let ours = select::each_kind(record).into_iter().filter(|row| Stack::of(row) == Stack::Wgpu);
        let ours: Vec<_> = ours.filter(|row| figures::model_tokens_per_s(row).is_some()).collect();
        let mut pairs = Vec::new();
        for test in self.tests.iter().filter(|test| test.avg_ts > 0.0) {
            let mut rows: Vec<_> = ours.iter().copied().filter(|row| test.is_run_by(row)).map(Some).collect();
            let is_named = |row: &Option<&Row>| row.is_some_and(|row| row.model.as_deref() == Some(test.model()));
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
