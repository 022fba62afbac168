//! Saved records as a run prints them, with one table for each group of equal cards.

use super::{summary, table, wrap};
use crate::compare::{
    fleet::{self, Run},
    llama_bench::LlamaBench,
};

pub fn render(runs: &[Run], peers: &[LlamaBench], width: usize) -> String {
    let groups = fleet::groups(runs);
    let cards = Some(summary::cards(&groups)).filter(|cards| !cards.rows.is_empty());
    let cards = cards.map(|cards| format!("{}\n\n{}\n", summary::CARDS_NOTE, cards.in_parts(width)));
    let texts = groups.iter().map(|group| {
        let mut text = format!("{}\n{}", wrap(&summary::origin(group), ""), table::render(&group.typical, width));
        let outliers = summary::outliers(group);
        if !outliers.rows.is_empty() {
            text += &format!("\n{}\n", outliers.in_lines(&[], width));
        }
        text
    });
    // One card's own table has its scores and its models.
    let opening = summary::opening(&groups, peers)
        .into_iter()
        .filter(|(title, _)| groups.len() > 1 || *title == super::peer::TITLE);
    let opening = opening.map(|(title, mut table)| {
        // The long titles of figures would make it wider than the screen.
        table.figures.iter().for_each(|&at| table.header[at] = table.header[at].replace(' ', "\n"));
        format!("{title}\n\n{}\n", table.in_columns())
    });
    printable(&opening.chain(cards).chain(texts).collect::<Vec<_>>().join("\n"))
}

/// Without the control characters by which a name in a file could drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(is_unprintable, " ")
}

/// A control character other than the end of a line, one that reverses the text after it, or one that XML forbids.
pub fn is_unprintable(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}
