//! Where in an output the wrong elements lie, in words that point to the fault.

use std::collections::{BTreeMap, BTreeSet};

use crate::workload::View;

/// The longest period that is looked for: that of the widest tile.
const MAX_PERIOD: u64 = 256;

const NAMES: [[&str; 2]; 4] = [["batch", "batches"], ["head", "heads"], ["row", "rows"], ["column", "columns"]];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pattern {
    /// Along each dimension, the indices that hold a wrong element.
    indices: [BTreeSet<u64>; 4],
    /// For each such row, the lowest and the highest such column.
    spans: BTreeMap<u64, [u64; 2]>,
}

impl Pattern {
    /// Notes the wrong elements of one row, of which `cols` are in order.
    pub fn add(&mut self, [batch, head, row]: [u64; 3], cols: &[u64]) {
        let (Some(&first), Some(&last)) = (cols.first(), cols.last()) else { return };
        for (indices, index) in self.indices.iter_mut().zip([batch, head, row]) {
            indices.insert(index);
        }
        // A kernel that is wrong all over gives the same columns in every row.
        let known = &mut self.indices[View::COL];
        if !known.iter().eq(cols) {
            known.extend(cols);
        }
        self.spans.entry(row).and_modify(|span| *span = covering(*span, [first, last])).or_insert([first, last]);
    }

    /// Such as `only in the last 3 columns (97–99)`, for an output of `shape`; or nothing, for no pattern.
    pub fn describe(&self, shape: [u64; 4]) -> Option<String> {
        let mut parts: Vec<_> = (0..4).filter_map(|dim| along(dim, &self.indices[dim], shape[dim])).collect();
        let spread = [View::ROW, View::COL].iter().all(|&dim| 2 * self.indices[dim].len() as u64 > shape[dim]);
        if let Some(edges) = self.edges(shape).filter(|_| spread) {
            parts.retain(|part| !part.contains("row") && !part.contains("column"));
            parts.push(edges);
        }
        (!parts.is_empty()).then(|| format!("only in {}", parts.join(", ")))
    }

    /// The last rows and a strip of columns, which together touch every row and every column.
    fn edges(&self, [_, _, rows, cols]: [u64; 4]) -> Option<String> {
        let strip @ [left, right] = self.spans.range(..rows / 2).map(|(_, &span)| span).reduce(covering)?;
        let row = *self.spans.iter().find(|&(_, &span)| covering(strip, span) != strip)?.0;
        let both = || format!("{} and {}", run(View::ROW, row, rows - 1, rows), run(View::COL, left, right, cols));
        (right - left < cols / 2).then(both)
    }
}

fn covering(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// `None` if `indices` do not narrow the place down.
fn along(dim: usize, indices: &BTreeSet<u64>, extent: u64) -> Option<String> {
    let (&first, &last, count) = (indices.first()?, indices.last()?, indices.len() as u64);
    let [one, many] = NAMES[dim];
    if count == last - first + 1 {
        return (count < extent).then(|| run(dim, first, last, extent));
    }
    let repeats = |period: u64| {
        let width = indices.range(first..first + period).count() as u64;
        let expected = (0..extent).filter(|index| (first..first + width).contains(&(index % period)));
        (count > 2 && first + width <= period && expected.eq(indices.iter().copied())).then_some((period, width))
    };
    Some(match (2..=MAX_PERIOD.min(extent / 2)).find_map(repeats) {
        Some((period, 1)) => format!("{one} {first} of every {period}"),
        Some((period, width)) => format!("{many} {first}–{} of every {period}", first + width - 1),
        // Most of them, at no regular places, tell nothing.
        None if 2 * count > extent => return None,
        None => format!("{count} of {many} {first}–{last}"),
    })
}

fn run(dim: usize, first: u64, last: u64, extent: u64) -> String {
    let ([one, many], count) = (NAMES[dim], last - first + 1);
    match (count, last + 1 == extent) {
        (1, true) => format!("the last {one} ({first})"),
        (1, false) => format!("{one} {first}"),
        (_, true) => format!("the last {count} {many} ({first}–{last})"),
        _ if first == 0 => format!("the first {count} {many}"),
        _ => format!("{many} {first}–{last}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(is_wrong: fn(u64, u64, u64) -> bool) -> String {
        let mut pattern = Pattern::default();
        for (head, row) in (0..2).flat_map(|head| (0..70).map(move |row| (head, row))) {
            pattern.add([0, head, row], &(0..100).filter(|&col| is_wrong(head, row, col)).collect::<Vec<_>>());
        }
        pattern.describe([1, 2, 70, 100]).unwrap_or_default()
    }

    #[test]
    fn the_usual_faults_of_a_tiled_kernel_are_named() {
        assert_eq!(described(|_, _, col| col >= 97), "only in the last 3 columns (97–99)");
        assert_eq!(described(|_, row, _| row == 69), "only in the last row (69)");
        assert_eq!(
            described(|head, row, col| head == 0 && row > 0 && col < 12),
            "only in head 0, the last 69 rows (1–69), the first 12 columns"
        );
        assert_eq!(
            described(|_, row, col| row >= 64 || col >= 96),
            "only in the last 6 rows (64–69) and the last 4 columns (96–99)"
        );
        assert_eq!(described(|_, _, col| col % 16 == 15), "only in column 15 of every 16");
        assert_eq!(described(|_, row, _| row % 32 >= 16), "only in rows 16–31 of every 32");
        assert_eq!(described(|_, row, col| [3, 9, 40].contains(&row) && col == 5), "only in 3 of rows 3–40, column 5");
        assert_eq!(described(|_, row, col| row != col), "");
        assert_eq!(described(|_, row, col| row == 69 || col < 3), "only in the last row (69) and the first 3 columns");
    }
}
