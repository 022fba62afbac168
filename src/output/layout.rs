//! Fits a table into a terminal, so that each of its rows keeps to one line.

use textwrap::{Options, WordSplitter, core::display_width};

use super::grid::{EMPTY, Table};
use crate::compare::select::grouped;

/// The space between two columns, and before a row under a heading.
const GAP: &str = "  ";

/// No text is broken into narrower lines than this.
const LEAST_ROOM: usize = 12;

impl Table {
    /// Its text within `width`. The columns named in `spare` are left out as needed, in that order. If that is not
    /// enough, the first column's cells become headings. Only if that fails too are the second column's cells broken.
    pub fn in_lines(mut self, spare: &[&str], width: usize) -> String {
        let widths = self.widths();
        for has_headings in [false, true] {
            for count in 0..=spare.len() {
                let kept: Vec<_> =
                    (0..widths.len()).filter(|&at| !spare[..count].contains(&&*self.header[at])).collect();
                let shown = |&at: &usize| if has_headings && at == 0 { 0 } else { widths[at] };
                if line_width(kept.iter().map(shown)) <= width {
                    let table = self.with_columns(&kept);
                    return if has_headings { table.under_headings(width) } else { table.in_columns() };
                }
            }
        }
        let room = width.saturating_sub(line_width([0, 0].into_iter().chain(widths[2..].iter().copied())));
        self.rows.iter_mut().for_each(|cells| cells[1] = fill(&cells[1], room));
        self.under_headings(width)
    }

    /// Its text as several tables within `width`, which share out its columns and each repeat the first.
    pub fn in_parts(mut self, width: usize) -> String {
        for (at, name) in self.header.iter_mut().enumerate() {
            *name = fill(name, self.rows.iter().map(|cells| display_width(&cells[at])).max().unwrap_or(0));
        }
        let (widths, mut parts) = (self.widths(), Vec::<Vec<usize>>::new());
        for next in 1..widths.len() {
            match parts.last_mut() {
                Some(part) if line_width(part.iter().chain([&next]).map(|&at| widths[at])) <= width => part.push(next),
                _ => parts.push(vec![0, next]),
            }
        }
        let text = |part: &Vec<usize>| {
            let mut table = self.with_columns(part);
            table.rows.retain(|cells| cells[1..].iter().any(|cell| cell != EMPTY));
            (!table.rows.is_empty()).then(|| table.in_columns())
        };
        parts.iter().filter_map(text).collect::<Vec<_>>().join("\n\n")
    }

    /// Even an empty column is drawn one character wide.
    fn widths(&self) -> Vec<usize> {
        let lines = |at: usize| self.rows.iter().chain([&self.header]).flat_map(move |cells| cells[at].lines());
        (0..self.header.len()).map(|at| lines(at).map(display_width).max().unwrap_or(0).max(1)).collect()
    }

    fn with_columns(&self, kept: &[usize]) -> Self {
        let cells = |all: &Vec<String>| kept.iter().map(|&at| all[at].clone()).collect();
        Self {
            header: cells(&self.header),
            rows: self.rows.iter().map(cells).collect(),
            figures: (0..kept.len()).filter(|&at| self.figures.contains(&kept[at])).collect(),
        }
    }

    /// Rows with the same first cell stand together under it.
    fn under_headings(self, width: usize) -> String {
        let groups = [vec![vec![self.header]], grouped(self.rows, |cells| cells[0].clone())].concat();
        let figures: Vec<_> = self.figures.iter().filter_map(|at| at.checked_sub(1)).collect();
        let body = super::columns(groups.iter().flatten().map(|cells| cells[1..].to_vec()), &figures);
        let (mut lines, mut text) = (body.lines(), Vec::new());
        for group in &groups {
            let height = |cells: &Vec<String>| cells[1..].iter().map(|cell| cell.split('\n').count()).max();
            text.push(fill(&group[0][0], width));
            text.extend(lines.by_ref().take(group.iter().filter_map(height).sum()).map(|line| format!("{GAP}{line}")));
        }
        text.join("\n")
    }
}

/// The width of a line with columns of these `widths`.
fn line_width(widths: impl Iterator<Item = usize>) -> usize {
    widths.map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

/// `text` in lines of `room`, broken only at its spaces.
fn fill(text: &str, room: usize) -> String {
    let options = Options::new(room.max(LEAST_ROOM)).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(rows: &[[&str; 4]]) -> Table {
        let cells = |cells: &[&str; 4]| cells.map(str::to_owned).to_vec();
        Table { header: cells(&rows[0]), rows: rows[1..].iter().map(cells).collect(), figures: vec![3] }
    }

    #[test]
    fn a_narrower_screen_costs_a_spare_column_then_gets_headings_and_only_then_broken_cells() {
        let within = |width| {
            let rows =
                [["work", "kernel", "", "ms"], ["gemm 8³", "register tile_m=8", "", "1"], ["norm", "rows", "", "20"]];
            table(&[&rows[..], &[["gemm 8³", "cublas", "", "3"]]].concat()).in_lines(&[""], width)
        };
        assert!(within(33).contains("\ngemm 8³  register tile_m=8      1\n"));
        assert!(within(32).contains("\ngemm 8³  register tile_m=8   1\n"));
        assert_eq!(
            within(29),
            "work\n  kernel                ms\ngemm 8³\n  register tile_m=8      1\n  cublas                 3\n\
             norm\n  rows                  20"
        );
        assert_eq!(
            within(22),
            "work\n  kernel       ms\ngemm 8³\n  register      1\n  tile_m=8\n  cublas        3\nnorm\n  rows         20"
        );
    }

    #[test]
    fn columns_that_do_not_fit_go_to_a_further_table_without_its_empty_rows() {
        let within =
            |width| table(&[["row", "A", "B", "C"], ["x", "1", "2", EMPTY], ["y", "4", "5", "6"]]).in_parts(width);
        assert_eq!(within(12), "row  A  B  C\nx    1  2  –\ny    4  5  6");
        assert_eq!(within(11), "row  A  B\nx    1  2\ny    4  5\n\nrow  C\ny    6");
    }
}
