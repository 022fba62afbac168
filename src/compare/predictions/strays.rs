//! The lines under a sheet's header that are no workload: those that sum others up, and a last one that is cut short.

use super::sheet::Sheet;

/// No one calls a workload by these, so a line that has such a cell sums up others.
const TOTALS: [&str; 5] = ["total", "totals", "subtotal", "grand total", "overall"];

/// These could also name a layer.
const SUMMARIES: [&str; 9] = ["sum", "all", "mean", "average", "avg", "median", "geomean", "min", "max"];

/// Takes them out of `sheet`, and says for each what it was. `is_ended` says whether the file ends with a line end.
pub fn remove(sheet: &mut Sheet, is_ended: bool) -> Vec<String> {
    let (mut kept, mut said) = (Vec::<Vec<String>>::new(), Vec::new());
    let (last, width) = (sheet.rows.last().map(|row| row.0), sheet.columns.len());
    sheet.rows.retain(|(line, cells)| {
        let is_short = cells.len() < width && !kept.is_empty() && kept.iter().all(|other| other.len() >= width);
        let why = match () {
            () if is_summary(cells, &kept, last == Some(*line)) => "sums up other lines",
            () if is_short && !is_ended && last == Some(*line) => "is cut short",
            () => {
                kept.push(cells.clone());
                return true;
            }
        };
        said.push(format!("{line}: this line {why}, and was left out"));
        false
    });
    said
}

fn is_summary(cells: &[String], above: &[Vec<String>], is_last: bool) -> bool {
    let is_called = |names: &[&str]| {
        cells.iter().any(|cell| {
            let label = cell.to_lowercase();
            names.contains(&label.split(['(', ':']).next().unwrap_or_default().trim_matches([' ', '*']))
        })
    };
    if is_called(&TOTALS) {
        return true;
    }
    let is_summary = is_called(&SUMMARIES);
    if above.is_empty() || !(is_summary || is_last) {
        return false;
    }
    let column = |at: usize| above.iter().map(move |row| row.get(at).map_or("", String::as_str));
    let number = |cell: &str| cell.parse::<u64>().ok();
    // A summary has no operation, type or name of its own.
    let is_text = |cell: &str| cell.starts_with(char::is_alphabetic);
    let lacks_text =
        (0..above[0].len()).any(|at| cells.get(at).is_none_or(String::is_empty) && column(at).all(is_text));
    let sums: Vec<_> = (0..cells.len())
        .filter_map(|at| {
            let sum = column(at).try_fold(0u64, |sum, cell| sum.checked_add(number(cell)?))?;
            Some(number(&cells[at])? == sum)
        })
        .collect();
    let adds_up = above.len() > 1 && !sums.is_empty() && !sums.contains(&false);
    // Any one of the three signs could be chance: 512 is the sum of 256 and 256.
    [is_summary, lacks_text, adds_up].into_iter().filter(|&sign| sign).count() >= 2
}
