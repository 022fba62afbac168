//! A file for each way of showing results. Each returns text; none prints.

mod answers;
pub mod comparison;
pub mod csv;
#[cfg(feature = "cli")]
pub mod edit;
mod fit;
mod grid;
pub mod html;
pub mod info;
mod layout;
#[cfg(feature = "cli")]
pub mod list;
pub mod markdown;
mod models;
pub mod peer;
#[cfg(feature = "cli")]
pub mod per_op;
pub mod report;
#[cfg(feature = "cli")]
pub mod samples;
mod scores;
pub mod steps;
mod summary;
pub mod table;
pub mod terminal;
mod totals;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;

/// What every screen fits in. Only a table uses more, where the terminal has it.
pub const WIDTH: usize = 100;

/// Breaks `text` into lines that fit the screen; all but the first start with `indent`.
pub fn wrap(text: &str, indent: &str) -> String {
    textwrap::fill(
        text,
        textwrap::Options::new(WIDTH).subsequent_indent(indent).word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

/// A JSON value without quotes or brackets.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Lines up `rows` in columns without rules. Those in `right` are aligned to the right.
pub fn columns(rows: impl IntoIterator<Item = Vec<String>>, right: &[usize]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if right.contains(&index) { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}

/// Footnotes, in the order of their first use. Rows with the same thing to say share one.
#[derive(Default)]
struct Notes {
    texts: Vec<String>,
    numbers: std::collections::HashMap<String, usize>,
}

impl Notes {
    fn mark(&mut self, text: &str) -> String {
        let number = *self.numbers.entry(text.to_owned()).or_insert(self.texts.len() + 1);
        if number > self.texts.len() {
            self.texts.push(text.to_owned());
        }
        format!(" [{number}]")
    }
}
