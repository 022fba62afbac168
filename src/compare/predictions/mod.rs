//! A predictor's times, from CSV, and how far they are from measured ones.

mod aliases;
mod number;
mod sheet;
mod spelling;
mod strays;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use self::{number::Style, sheet::Sheet};
use super::select::{self, Filter};
use crate::{
    DeviceKind, Error, Record, Result, Row, Suite, Workload,
    measure::stats,
    workload::{MAX_ROWS, Spec},
};

/// Room for a thousand columns.
const MAX_LINE_BYTES: usize = 16_384;

/// Where no column names the operation, the first of these columns that is filled in does.
const OP_BY_COLUMN: [(&str, &str); 4] =
    [("m", "gemm"), ("layers", "forward"), ("intermediate", "ffn"), ("heads", "attention")];

/// A CSV file of workloads.
pub struct Predictions {
    name: String,
    sheet: Sheet,
    /// One for each row of the sheet.
    pub workloads: Vec<Workload>,
    /// How often a program calls each, if a column says.
    calls: Vec<Option<u64>>,
    /// What was assumed in reading it.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Validation {
    pub rows: Vec<Miss>,
    pub mape: Vec<Mape>,
    /// Predicted, with no checked time in the record.
    pub unmatched: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Miss {
    pub id: String,
    #[serde(skip)]
    pub label: String,
    pub op: String,
    pub source: String,
    pub measured_ms: f64,
    pub predicted_ms: f64,
    /// Of the measured time; positive if the prediction is longer.
    pub error_percent: f64,
}

/// The mean absolute percentage error of one operation.
#[derive(Debug, Serialize)]
pub struct Mape {
    pub op: String,
    pub rows: usize,
    pub percent: f64,
}

impl Predictions {
    /// `name` is the file's, for messages. The fields of `overrides` replace those of every row.
    pub fn parse(name: &str, text: &str, overrides: &Spec) -> Result<Self> {
        let refuse = |why: &str| Error::Input(format!("{name}: {why}"));
        let (mut lines, too_long) =
            (text.split(['\r', '\n']), || refuse(&format!("it passes the limit of {MAX_ROWS} rows; split it")));
        // Before parsing, and with room for titles and comments.
        if lines.clone().filter(|line| line.contains(char::is_alphanumeric)).count() > 2 * MAX_ROWS {
            return Err(too_long());
        }
        if lines.any(|line| line.len() > MAX_LINE_BYTES) {
            return Err(refuse(&format!("a line passes the limit of {MAX_LINE_BYTES} bytes; leave out some columns")));
        }
        let mut sheet = Sheet::find(text).ok_or_else(|| {
            refuse("no header names an `id` column or a shape's fields; start with one such as op,dtype,m,n,k,predicted_ms")
        })?;
        let strays = strays::remove(&mut sheet, text.ends_with(['\r', '\n']));
        let is_blas = spelling::rename(&mut sheet);
        let named: Vec<_> = sheet.columns.iter().filter(|column| !column.is_empty()).collect();
        if let Some(twice) = select::grouped(named.iter(), |&&column| column).iter().find(|same| same.len() > 1) {
            return Err(refuse(&format!("two columns are named `{}`; keep one", twice[0])));
        }
        if sheet.rows.len() > MAX_ROWS {
            return Err(too_long());
        }
        if sheet.rows.is_empty() {
            return Err(refuse("it has no rows under its header"));
        }
        let (style, mut used, mut workloads) = (style(&sheet), BTreeSet::new(), Vec::new());
        let mut calls = Vec::new();
        for (line, cells) in &sheet.rows {
            let at = |why: String| Error::Input(format!("{name}:{line}: {why}"));
            if cells.iter().skip(sheet.columns.len()).any(|cell| !cell.is_empty()) {
                return Err(at(
                    "this row has more cells than the header; put quotes round any that has a comma".to_owned()
                ));
            }
            let mut row = fields(&sheet.columns, cells, &style);
            calls.push(row.fields().count("calls", 0..=u64::MAX).map_err(|error| at(error.message))?);
            let mut unsaid = false;
            if is_blas && row.0.contains_key("m") {
                unsaid = !row.0.contains_key("dtype") && !overrides.0.contains_key("dtype");
                row = spelling::from_blas(&row).map_err(at)?;
                if overrides.0.contains_key("dtype") {
                    row = row.without("acc").without("out_dtype");
                }
                used.extend(spelling::BLAS_COLUMNS.into_iter().chain(["acc", "out_dtype"]).map(str::to_owned));
            }
            let (workload, spec) = workload(if unsaid { row.without("dtype") } else { row }, overrides).map_err(at)?;
            used.extend(spec.0.into_iter().map(|(key, _)| key));
            workloads.push(workload);
        }
        let unused = named.into_iter().filter(|&column| {
            !used.contains(column) && !["id", "calls"].contains(&column.as_str()) && sheet::unit_ms(column).is_none()
        });
        let unused = unused.map(String::as_str).collect::<Vec<_>>().join(", ");
        let warnings = [
            is_blas.then(|| {
                format!("{name} holds BLAS calls, and is read as column-major: its m and n are each row's N and M, and A and B change places")
            }),
            (!unused.is_empty())
                .then(|| format!("{name}: these columns are no part of any row's shape, and were ignored: {unused}")),
            (!used.contains("dtype"))
                .then(|| format!("{name} has no dtype column, so its rows are f32; --dtype chooses another")),
        ];
        let warnings =
            strays.iter().map(|what| format!("{name}:{what}")).chain(warnings.into_iter().flatten()).collect();
        Ok(Self { name: name.to_owned(), sheet, workloads, calls, warnings })
    }

    /// Its shapes, to be measured. Where some rows have a count of calls, one without counts once.
    pub fn suite(self) -> Suite {
        if self.calls.iter().all(Option::is_none) {
            return Suite::of(self.workloads);
        }
        Suite::of_calls(self.workloads.into_iter().zip(self.calls.into_iter().map(|calls| calls.unwrap_or(1))))
    }

    fn times_ms(&self) -> Result<Vec<f64>> {
        let (name, style) = (&self.name, style(&self.sheet));
        let (column, unit_ms) = self.sheet.time_column().map_err(|why| Error::Input(format!("{name}: {why}")))?;
        let time = |(line, cells): &(usize, Vec<String>)| {
            let time = style.time(cells.get(column).map_or("", String::as_str));
            time.map(|time| time * unit_ms).map_err(|why| Error::Input(format!("{name}:{line}: {why}")))
        };
        self.sheet.rows.iter().map(time).collect()
    }

    pub fn validate(&self, record: &Record, filter: &Filter) -> Result<Validation> {
        let truth: HashMap<_, _> = select::ground_truth(record, filter).into_iter().map(|row| (&row.id, row)).collect();
        let (mut rows, mut unmatched, mut measured) = (Vec::new(), Vec::new(), Vec::<&Row>::new());
        for (workload, predicted_ms) in self.workloads.iter().zip(self.times_ms()?) {
            let id = workload.to_string();
            let Some((row, measured_ms)) = truth.get(&id).and_then(|row| Some((*row, row.median_ms?))) else {
                unmatched.push(id);
                continue;
            };
            let (label, op, source) = (row.label(), row.op.clone(), select::source(row) + &select::mode(row));
            let error_percent = 100.0 * (predicted_ms / measured_ms - 1.0);
            rows.push(Miss { id, label, op, source, measured_ms, predicted_ms, error_percent });
            measured.push(row);
        }
        let mape = select::grouped(&rows, |&miss| &miss.op).into_iter().map(|misses| Mape {
            op: misses[0].op.clone(),
            rows: misses.len(),
            percent: stats::mean(&misses.iter().map(|miss| miss.error_percent.abs()).collect::<Vec<_>>()),
        });
        let software = (record.device.kind == DeviceKind::Software)
            .then(|| "the record is of a software adapter, not a GPU".to_owned());
        let doubts = measured
            .iter()
            .flat_map(|row| row.warnings.iter().map(|warning| format!("{}: {}", row.id, warning.message)));
        let wanted: HashSet<_> = unmatched.iter().collect();
        let timed = record.results.iter().filter(|row| filter.admits(row) && row.median_ms.is_some());
        let left_out = select::unusual_warning(timed.filter(|row| wanted.contains(&row.id)));
        let not_vendor = select::not_vendor_warning(measured.iter().copied());
        let warnings = [left_out, not_vendor, software].into_iter().flatten().chain(doubts).collect();
        Ok(Validation { mape: mape.collect(), rows, unmatched, warnings })
    }
}

fn style(sheet: &Sheet) -> Style {
    let column = sheet.time_column().ok().map(|(column, _)| column);
    Style::new(sheet.rows.iter().filter_map(|(_, cells)| cells.get(column?).map(String::as_str)), sheet.delimiter)
}

/// The cells of one row that are filled in, as flags would give them.
fn fields(columns: &[String], cells: &[String], style: &Style) -> Spec {
    let is_blank = |cell: &str| ["", "-", "na", "n/a", "nan", "null"].contains(&cell.to_lowercase().as_str());
    let filled = columns.iter().zip(cells).filter(|(_, cell)| !is_blank(cell));
    filled.fold(Spec::default(), |spec, (column, cell)| {
        spec.with(column, spelling::value(column, style.field(cell, !matches!(column.as_str(), "alpha" | "beta"))))
    })
}

/// One row's workload, and the fields that went into it.
fn workload(mut spec: Spec, overrides: &Spec) -> Result<(Workload, Spec), String> {
    let implied = OP_BY_COLUMN.iter().find(|(column, _)| spec.0.contains_key(*column)).map(|(_, op)| *op);
    // Beside a shape's fields, an `id` may be a mere row number.
    let id = spec.0.shift_remove("id").and_then(|id| id.as_str().map(str::to_owned));
    let id = id.filter(|id| id.contains('/') || implied.is_none()).map(|id| Spec::from_id(&id.to_lowercase()));
    let mut fixed = id.transpose().map_err(|error| error.to_string())?.unwrap_or_default();
    if !fixed.0.is_empty() {
        spec.0.clear();
    }
    fixed.0.extend(overrides.0.clone());
    spec.0.extend(fixed.0.clone());
    if !spec.0.contains_key("op") {
        spec = spec.with("op", implied);
    }
    loop {
        match Workload::from_spec(&spec) {
            Ok(workload) => return Ok((workload, spec)),
            // A sheet has columns for other operations, and for its author's own use.
            Err(error) if error.message.starts_with("unknown key") && !fixed.0.contains_key(&error.key) => {
                spec.0.shift_remove(&error.key).ok_or(error.message)?;
            }
            Err(error) => return Err(error.message),
        }
    }
}
