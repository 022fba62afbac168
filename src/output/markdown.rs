//! A report for pasting into a bug report.

use super::{
    grid::{self, Table},
    summary::{self},
};
use crate::compare::{
    fleet::{self, Run},
    llama_bench::LlamaBench,
};

pub fn render(runs: &[Run], peers: &[LlamaBench]) -> String {
    let groups = fleet::groups(runs);
    let mut text = "# wgbench report\n".to_owned();
    text.extend(summary::opening(&groups, peers).iter().map(|(title, it)| format!("\n## {title}\n{}", table(it))));
    let cards = summary::cards(&groups);
    if !cards.rows.is_empty() {
        text += &format!("\n## The cards compared\n\n{}\n{}", summary::CARDS_NOTE, table(&cards));
    }
    if groups.len() > 1 {
        text += &format!("\n## Side by side\n{}", table(&summary::side_by_side(&groups)));
    }
    for group in &groups {
        text += &format!("\n## {}\n\nFrom {}\n", escape(&grid::title(group)), escape(&summary::origin(group)));
        text += &(table(&summary::outliers(group)) + &table(&summary::results(&group.typical)));
        text += &table(&summary::answers(&group.typical));
    }
    text + "\n## Devices\n" + &table(&summary::devices(&groups))
}

/// The scores of each card, as a page of their own.
#[cfg(feature = "cli")]
pub fn scores(runs: &[Run]) -> String {
    let note = "Each is a geometric mean over some rows of `wgbench run quick`.\n\
        A row that several of a card's records have counts with its median time.";
    format!("# Scores\n\n{note}\n{}", table(&super::scores::table(&fleet::models(runs))))
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |cells: &Vec<String>| {
        format!("| {} |\n", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    };
    let rule: String =
        (0..table.header.len()).map(|at| if table.figures.contains(&at) { "--:|" } else { "---|" }).collect();
    format!("\n{}|{rule}\n{}", line(&table.header), table.rows.iter().map(line).collect::<String>())
}

fn escape(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' | '#' | '$' => format!("\\{c}"),
        _ if c == '\n' || super::terminal::is_unprintable(c) => " ".to_owned(),
        _ => c.to_string(),
    });
    escaped.collect()
}
