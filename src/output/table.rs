//! The table that a run prints.

use super::{columns, info::device_line, wrap};
use crate::{Record, Row, Status, units};

/// A longer label goes on to a second line, so that the table keeps its width.
const LABEL_WIDTH: usize = 40;

/// Where a record has a vendor's rows, their column comes before the check.
const VENDOR_COLUMN: usize = 5;

pub fn render(record: &Record) -> String {
    let mut notes = Notes::default();
    let header = ["workload", "kernel", "time", "TFLOPS", "", "check"].map(str::to_owned).to_vec();
    let mut rows = vec![header];
    rows.extend(record.results.iter().map(|row| cells(row, record, &mut notes)));
    let mut right = vec![2, 3];
    if record.results.iter().any(Row::is_vendor) {
        let ratios =
            record.results.iter().map(|row| row.against_vendor(&record.results).map(ratio).unwrap_or_default());
        let column = ["vs vendor".to_owned()].into_iter().chain(ratios);
        rows.iter_mut().zip(column).for_each(|(cells, cell)| cells.insert(VENDOR_COLUMN, cell));
        right.push(VENDOR_COLUMN);
    }
    let mut text = format!("{}\n\n{}\n", device_line(&record.device), columns(rows, &right));
    for (index, note) in notes.0.iter().enumerate() {
        text +=
            &format!("{}{}\n", if index == 0 { "\n" } else { "" }, wrap(&format!("[{}] {note}", index + 1), "    "));
    }
    text
}

/// Footnotes. Rows with the same thing to say share one.
#[derive(Default)]
struct Notes(Vec<String>);

impl Notes {
    fn mark(&mut self, text: &str) -> String {
        let index = self.0.iter().position(|note| note == text).unwrap_or_else(|| {
            self.0.push(text.to_owned());
            self.0.len() - 1
        });
        format!(" [{}]", index + 1)
    }
}

fn cells(row: &Row, record: &Record, notes: &mut Notes) -> Vec<String> {
    let mut kernel = kernel_name(row, record);
    if row.storage.is_some() && row.status != Status::Skipped {
        kernel += &notes.mark(&format!(
            "{} is stored two to a word and computed in f32: this adapter's WGSL has no such type",
            row.dtype
        ));
    }
    if let Some(speed_up) = speed_up(row, record) {
        kernel += &notes.mark(&format!("the device's best row is {} as fast as the processor", ratio(speed_up)));
    }
    let mut check = match (row.status, row.error.as_ref().and_then(|error| error.value)) {
        (Status::Ok, Some(0.0)) => "ok exact".to_owned(),
        (Status::Ok, Some(error)) => format!("ok {error:.0e}"),
        (status, _) => status.to_string(),
    };
    for text in row.reason.iter().chain(row.warnings.iter().map(|warning| &warning.message)) {
        check += &notes.mark(text);
    }
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let (time, rate) = (row.median_ms.map(units::duration), row.tflops.map(units::significant));
    vec![
        textwrap::fill(&row.label(), LABEL_WIDTH),
        kernel,
        or_dash(time),
        or_dash(rate),
        interval(row).unwrap_or_default(),
        check,
    ]
}

fn ratio(value: f64) -> String {
    if (0.1..10.0).contains(&value) { format!("{value:.2}×") } else { format!("{}×", units::significant(value)) }
}

/// For a row of the processor, how many times faster the device ran the same workload.
fn speed_up(row: &Row, record: &Record) -> Option<f64> {
    let others =
        record.results.iter().filter(|other| row.backend == "cpu" && other.backend != "cpu" && other.id == row.id);
    Some(row.median_ms? / others.filter_map(|other| other.median_ms).reduce(f64::min)?)
}

/// The kernel, with each parameter that sets this row apart from others of the same kernel and workload.
fn kernel_name(row: &Row, record: &Record) -> String {
    let same = |other: &&Row| (&other.id, &other.backend, &other.kernel) == (&row.id, &row.backend, &row.kernel);
    let twins = || record.results.iter().filter(same);
    let differing = row.params.iter().filter(|(key, value)| twins().any(|other| other.params.get(*key) != Some(value)));
    let words = row.kernel.iter().cloned().chain(differing.map(|(key, value)| format!("{key}={value}")));
    // A library's name already says where it ran.
    let unsaid = row.backend != "wgpu" && (row.backend == "torch" || !row.is_vendor());
    let words = words.chain(unsaid.then(|| format!("({})", row.backend)));
    textwrap::fill(&words.chain(row.portable.then(|| "(portable)".to_owned())).collect::<Vec<_>>().join(" "), 24)
}

/// Half the 95% interval, rounded up so that it never reads as none.
fn interval(row: &Row) -> Option<String> {
    let percent = 100.0 * (row.ci95_ms?[1] / row.median_ms? - 1.0);
    Some(if percent < 9.9 {
        format!("±{:.1}%", (percent * 10.0).ceil().max(1.0) / 10.0)
    } else {
        format!("±{percent:.0}%")
    })
}
