//! Reads a suite from TOML.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::{Budget, Kernels, Rung, Suite, SuiteRow};
use crate::{
    Error, Result, Workload,
    fields::SpecError,
    kernel,
    shader::Params,
    workload::{MAX_ROWS, Spec},
};

const DEFAULT_ROW_BUDGET_S: f64 = 60.0;

/// The prefix of the keys that set a kernel's parameters.
const PARAMS: &str = "params.";

/// The keys of [`SuiteRow::always`], [`SuiteRow::only_unchanged`] and [`SuiteRow::only_without_matrices`].
const ALWAYS: &str = "always";
const ONLY_UNCHANGED: &str = "only_unchanged";
const ONLY_WITHOUT_MATRICES: &str = "only_without_matrices";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    budget_s: Option<Spanned<f64>>,
    row_budget_s: Option<Spanned<f64>>,
    /// Built-in suites whose rows come first.
    #[serde(default)]
    include: Vec<Spanned<String>>,
    #[serde(default)]
    row: Vec<Spanned<BTreeMap<Spanned<String>, Value>>>,
}

impl Suite {
    /// One row, described by `fields` as a suite file's row is. It runs as [`Self::single`] does.
    pub fn from_spec(fields: &Spec) -> Result<Self> {
        let rows = expand(fields.0.iter(), MAX_ROWS, &|row, _| Ok(row))?.into_iter().map(SuiteRow::new);
        Ok(Self::new(rows.collect::<Result<_, _>>()?, None))
    }

    /// Reads the TOML `text`, which errors call `name`. The fields of `overrides` replace those of every row.
    pub fn parse(name: &str, text: &str, overrides: &Spec) -> Result<Self> {
        Self::parse_with_models(name, text, overrides, &|row, _| Ok(row))
    }

    /// Likewise for a suite whose rows may name the files of models. `with_model` is given such a row and its `model`, and
    /// returns the row [over that model](Spec::over_model), or as it is if that is a preset.
    pub fn parse_with_models(
        name: &str,
        text: &str,
        overrides: &Spec,
        with_model: &dyn Fn(Spec, &str) -> Result<Spec>,
    ) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let place = |offset: usize| format!("{name}:{}", line_ends.partition_point(|&end| end < offset) + 1);
        let at = |offset: usize, why: &str| Error::Input(format!("{}: {why}", place(offset)));
        let file: File =
            toml::from_str(text).map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;
        let budget_ms = |given: &Option<Spanned<f64>>, default: f64| match given {
            Some(seconds) if *seconds.get_ref() > 0.0 => Ok(1e3 * seconds.get_ref()),
            Some(seconds) => Err(at(seconds.span().start, "a budget must be a positive number of seconds")),
            None => Ok(1e3 * default),
        };
        let budget = Budget {
            row_ms: budget_ms(&file.row_budget_s, DEFAULT_ROW_BUDGET_S)?,
            total_ms: budget_ms(&file.budget_s, f64::INFINITY)?,
        };

        let mut rows = Vec::new();
        for include in &file.include {
            let included = Self::built_in(include.get_ref(), overrides);
            rows.extend(included.map_err(|error| at(include.span().start, &error.to_string()))?.rows);
            if rows.len() > MAX_ROWS {
                return Err(at(
                    include.span().start,
                    &format!("with `include` the suite passes the limit of {MAX_ROWS} rows"),
                ));
            }
        }
        for row in &file.row {
            let locate = |error: SpecError| {
                let key = row.get_ref().keys().find(|key| error.key.split('.').next() == Some(key.get_ref()));
                at(key.map_or(row.span(), Spanned::span).start, &error.message)
            };
            let mut fields: Vec<_> =
                row.get_ref().iter().filter(|(key, _)| !overrides.0.contains_key(key.get_ref())).collect();
            fields.sort_by_key(|(key, _)| key.span().start);
            let fields = fields.into_iter().map(|(key, value)| (key.get_ref(), value)).chain(&overrides.0);
            for spec in expand(fields, MAX_ROWS - rows.len(), with_model).map_err(locate)? {
                if overrides.0.is_empty() || !spec.fields().flag(ONLY_UNCHANGED).map_err(locate)? {
                    rows.push(SuiteRow {
                        place: Some(place(row.span().start)),
                        ..SuiteRow::new(spec).map_err(locate)?
                    });
                }
            }
        }
        if rows.is_empty() {
            return Err(Error::Input(format!("{name} has no rows; add one such as\n[[row]]\nop = \"gemm\"\nm = 1024")));
        }
        Ok(Self::new(rows, Some(budget)))
    }
}

/// A spec for each combination of the lists among `fields`; the first list changes slowest.
fn expand<'a>(
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
    room: usize,
    with_model: &dyn Fn(Spec, &str) -> Result<Spec>,
) -> Result<Vec<Spec>, SpecError> {
    let flat = fields.flat_map(|(key, value)| match value {
        Value::Object(params) if key == "params" => {
            params.iter().map(|(key, value)| (format!("{PARAMS}{key}"), value)).collect()
        }
        _ => vec![(key.clone(), value)],
    });
    let mut specs = vec![Spec::default()];
    for (key, value) in flat {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if values.is_empty() || values.contains(&Value::Null) {
            return Err(SpecError::new(&key, format!("`{key}` needs at least one value, and finite ones")));
        }
        if specs.len() * values.len() > room {
            return Err(SpecError::new(&key, format!("with `{key}` the suite passes the limit of {MAX_ROWS} rows")));
        }
        let with_each =
            |spec: &Spec| values.iter().map(|value| spec.clone().with(&key, value.clone())).collect::<Vec<_>>();
        specs = specs.iter().flat_map(with_each).collect();
    }
    // A model is one row if it has just one of `prompt` and `generate`, as its id has.
    let rows = |spec: Spec| {
        let spec = match spec.fields().text("model") {
            Some(model) => with_model(spec, &model).map_err(|error| SpecError::new("model", error))?,
            None => spec,
        };
        if spec.0.contains_key("prompt") == spec.0.contains_key("generate") { spec.rows() } else { Ok(vec![spec]) }
    };
    Ok(specs.into_iter().map(rows).collect::<Result<Vec<_>, _>>()?.concat())
}

impl SuiteRow {
    fn new(mut spec: Spec) -> Result<Self, SpecError> {
        let kernel =
            spec.0.shift_remove("kernel").map(|name| name.as_str().map_or_else(|| name.to_string(), str::to_owned));
        let mut params = Params::new();
        for (key, value) in &spec.0 {
            if let Some(name) = key.strip_prefix(PARAMS) {
                let number = value.as_u64().and_then(|number| number.try_into().ok());
                params.insert(
                    name.to_owned(),
                    number.ok_or_else(|| SpecError::new(key, format!("`{key}` must be a whole number")))?,
                );
            }
        }
        let fields = spec.fields();
        let (base, portable, native) = (fields.text("base"), fields.flag("portable")?, fields.flag("native")?);
        let rung = fields.text("rung").map(|name| Rung { name, base, portable, native });
        let calls = fields.count("calls", 1..=u64::MAX)?;
        let is_rungs = |key: &str| rung.is_some() && ["rung", "base", "portable", "native"].contains(&key);
        let (always, only_unchanged) = (fields.flag(ALWAYS)?, fields.flag(ONLY_UNCHANGED)?);
        let only_without_matrices = fields.flag(ONLY_WITHOUT_MATRICES)?;
        spec.0.retain(|key, _| {
            !key.starts_with(PARAMS)
                && !is_rungs(key)
                && ![ALWAYS, ONLY_UNCHANGED, ONLY_WITHOUT_MATRICES, "calls"].contains(&key.as_str())
        });
        let row = Self {
            params,
            rung,
            calls,
            always,
            only_unchanged,
            only_without_matrices,
            ..Workload::from_spec(&spec)?.into()
        };
        let Some(name) = kernel else { return Ok(row) };
        let mut valid = kernel::names(&row.workload.graph(1.0).map_err(|error| SpecError::new("op", error))?);
        valid.push("all");
        if !valid.contains(&name.as_str()) {
            return Err(SpecError::new("kernel", Error::unknown("kernel", &name, valid)));
        }
        Ok(Self { kernels: Kernels::named(&name), ..row })
    }
}
