//! What the page can be asked to run.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{Error, Options, Result, Schedule, Spec, Suite};

/// A visitor will wait about this long. A row that would not fit in it is skipped.
const QUICK_TOTAL: Duration = Duration::from_secs(30);

/// A slow device runs few rows, so each may have a large share.
const QUICK_ROW: Duration = Duration::from_secs(10);

/// Rows run as under `--portable`, so that they stand beside that flag's.
fn schedule(suite: &Suite) -> Result<Schedule> {
    Schedule::new(suite, &Options { portable: true, ..Options::default() })
}

pub fn quick() -> Result<Schedule> {
    schedule(&Suite::built_in("quick", &Spec::default())?.with_budget(QUICK_TOTAL, QUICK_ROW))
}

/// `fields` is a JSON object of texts, with the keys of a suite's row. It runs however long it takes.
pub fn one(fields: &str) -> Result<Schedule> {
    let fields: BTreeMap<String, String> =
        serde_json::from_str(fields).map_err(|error| Error::Input(format!("not a form's fields: {error}")))?;
    let value = |text: String| text.parse::<u64>().map_or_else(|_| text.into(), Value::from);
    schedule(&Suite::from_spec(
        &fields.into_iter().fold(Spec::default(), |spec, (key, text)| spec.with(&key, value(text))),
    )?)
}
