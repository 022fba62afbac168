//! What the page can be asked to run.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Error, Result,
    run::{Budget, Sweep, Worklist, suite::Suite},
    workload::Spec,
};

/// What a visitor will wait for. A row that would not fit in it is skipped.
/// A slow device runs few rows, so each may have a large share.
const QUICK: Budget = Budget { total_ms: 30_000.0, row_ms: 10_000.0 };

fn worklist(suite: &Suite) -> Result<Worklist> {
    Worklist::new(suite, None, &Sweep::default(), &super::options())
}

pub fn quick() -> Result<Worklist> {
    let mut suite = Suite::built_in("quick", &Spec::default())?;
    suite.budget = Some(QUICK);
    worklist(&suite)
}

/// `fields` is a JSON object of texts, with the keys of a suite's row. It runs however long it takes.
pub fn one(fields: &str) -> Result<Worklist> {
    let fields: BTreeMap<String, String> =
        serde_json::from_str(fields).map_err(|error| Error::Input(format!("not a form's fields: {error}")))?;
    let value = |text: String| text.parse::<u64>().map_or_else(|_| text.into(), Value::from);
    let spec = Spec(fields.into_iter().map(|(key, text)| (key, value(text))).collect());
    // A form has no file or line to point at.
    let unplaced = |error: Error| Error::Input(error.to_string().trim_start_matches(":1: ").to_owned());
    worklist(&Suite { budget: None, ..Suite::parse("", "[[row]]", &spec).map_err(unplaced)? })
}
