//! Saved records as a run prints them, with one table for each group of equal cards.

use super::{columns, summary, table, wrap};
use crate::compare::fleet::{self, Run};

pub fn render(runs: &[Run]) -> String {
    let groups = fleet::groups(runs);
    let texts = groups.iter().map(|group| {
        let mut text = format!("{}\n{}", wrap(&summary::origin(group), ""), table::render(&group.typical));
        let outliers = summary::outliers(group);
        if !outliers.rows.is_empty() {
            let rows = [outliers.header].into_iter().chain(outliers.rows);
            let rows = rows.map(|cells| cells.iter().map(|cell| textwrap::fill(cell, 26)).collect());
            text += &format!("\n{}\n", columns(rows, &outliers.figures));
        }
        text
    });
    printable(&texts.collect::<Vec<_>>().join("\n"))
}

/// Without the control characters by which a name in a file could drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
