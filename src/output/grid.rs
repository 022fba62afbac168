//! A table of plain text, which each format escapes in its own way.

use serde::Serialize;
use textwrap::core::display_width;

use crate::{DeviceKind, compare::fleet::Group};

/// What stands in a cell that has nothing to show.
pub const EMPTY: &str = "–";

#[derive(Debug, Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Which columns hold figures, and so align to the right.
    pub figures: Vec<usize>,
}

/// A column's name, whether it holds figures, and its cells.
pub type Column = (String, bool, Vec<Option<String>>);

impl Table {
    /// Leaves out the columns with nothing in them.
    pub fn new(mut columns: Vec<Column>) -> Self {
        columns.retain(|column| column.2.iter().any(Option::is_some));
        let cell = |column: &Column, row: usize| column.2[row].clone().unwrap_or_else(|| EMPTY.to_owned());
        let height = columns.first().map_or(0, |column| column.2.len());
        Self {
            rows: (0..height).map(|row| columns.iter().map(|column| cell(column, row)).collect()).collect(),
            figures: (0..columns.len()).filter(|&at| columns[at].1).collect(),
            header: columns.into_iter().map(|column| column.0).collect(),
        }
    }

    /// With a bar between its columns, which line up. It reads as text, and as Markdown.
    fn with_bars(&self) -> String {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let widths: Vec<_> = (0..self.header.len())
            .map(|at| lines().map(|cells| display_width(&cells[at])).max().unwrap_or(0).max(3))
            .collect();
        let padded = |(at, cell): (usize, &String)| {
            let (cell, gap) = (cell.replace('|', "¦"), " ".repeat(widths[at] - display_width(cell)));
            if self.figures.contains(&at) { gap + &cell } else { cell + &gap }
        };
        let line = |cells: &Vec<String>| {
            cells.iter().enumerate().map(padded).collect::<Vec<_>>().join(" | ").trim_end().to_owned()
        };
        let dashes =
            |(at, width): (usize, &usize)| "-".repeat(width - 1) + if self.figures.contains(&at) { ":" } else { "-" };
        let rule = line(&widths.iter().enumerate().map(dashes).collect());
        [line(&self.header), rule].into_iter().chain(self.rows.iter().map(line)).map(|line| line + "\n").collect()
    }

    /// Likewise, but without the spaces around its bars if it then keeps within `width`, and otherwise would not.
    pub fn with_bars_within(&self, width: usize) -> String {
        let spaced = self.with_bars();
        Some(spaced.replace(" | ", "|")).filter(|tight| fits(tight, width) && !fits(&spaced, width)).unwrap_or(spaced)
    }

    pub fn in_columns(self) -> String {
        super::columns([self.header].into_iter().chain(self.rows), &self.figures)
    }
}

pub fn column<'a, T>(name: &str, figures: bool, items: &'a [T], cell: impl Fn(&'a T) -> Option<String>) -> Column {
    (name.to_owned(), figures, items.iter().map(cell).collect())
}

/// Whether every line of `text` keeps within `width` columns of a terminal.
fn fits(text: &str, width: usize) -> bool {
    text.lines().all(|line| display_width(line) <= width)
}

pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.1), 100.0 * share)
}

pub fn title(group: &Group) -> String {
    let device = &group.typical.device;
    let software = if device.kind == DeviceKind::Software { " (software adapter, not a GPU)" } else { "" };
    format!("{}{software}", device.name)
}
