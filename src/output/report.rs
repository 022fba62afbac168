//! Tables, reports and comparisons, as the library offers them.

use std::fmt;

use super::{WIDTH, comparison, csv, html, markdown, table, terminal};
use crate::{
    Record, Result,
    compare::{
        Comparison,
        fleet::{self, Run},
        llama_bench::LlamaBench,
    },
    record::figures,
};

/// The forms that a report takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// The table that a run prints.
    Table,
    /// One self-contained page, with charts.
    Html,
    /// Tables for pasting into a bug report.
    Markdown,
    /// A row for each result.
    Csv,
}

/// A report of several records, each under a name such as its file's. The first one's device is the baseline
/// with which the others are compared.
pub fn report(records: impl IntoIterator<Item = (String, Record)>, format: ReportFormat) -> Result<String> {
    let runs =
        records.into_iter().map(|(name, record)| Run { name, record: figures::without_unchecked_figures(record) });
    render(&fleet::join_torch(runs.collect()), &[], format, WIDTH)
}

/// `width` is that of the terminal.
pub fn render(runs: &[Run], peers: &[LlamaBench], format: ReportFormat, width: usize) -> Result<String> {
    Ok(match format {
        ReportFormat::Table => terminal::render(runs, peers, width),
        ReportFormat::Html => html::render(runs, peers)?,
        ReportFormat::Markdown => markdown::render(runs, peers),
        ReportFormat::Csv => csv::render(runs),
    })
}

/// How the rows of one record have changed in another. It prints as `wgbench compare` does.
#[derive(Debug)]
pub struct Changes(Comparison);

impl Changes {
    /// The id of each workload that both records timed, and its new time over its old one.
    pub fn ratios(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.rows.iter().map(|it| (it.id.as_str(), it.new_ms / it.base_ms))
    }

    /// The ids of the rows that were right and no longer are.
    pub fn broken(&self) -> impl Iterator<Item = &str> {
        self.0.broken.iter().map(|row| row.id.as_str())
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&terminal::printable(&comparison::records(&self.0)))
    }
}

impl Record {
    /// The table that a run prints.
    pub fn table(&self) -> String {
        self.table_within(WIDTH)
    }

    /// The same for a terminal of `columns`, where a row keeps to one line if there is room.
    pub fn table_within(&self, columns: usize) -> String {
        terminal::printable(&table::render(self, columns))
    }

    /// Sets the rows of `new` against this record's.
    pub fn compare(&self, new: &Self) -> Changes {
        Changes(Comparison::new(self, new, &Default::default()))
    }
}

impl crate::DeviceInfo {
    /// What `wgbench info` prints of the device, as the adapter of this number.
    pub fn describe(&self, index: usize) -> String {
        super::info::render(index, self)
    }
}
