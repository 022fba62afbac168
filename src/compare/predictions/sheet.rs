//! Finds the table in a CSV file: its delimiter, its header and what each column is.

use super::aliases;

/// A header has one of these, under its own name or an alias.
const SHAPE_COLUMNS: [&str; 6] = ["id", "op", "m", "heads", "hidden", "seq"];

/// The names that predictors and Hugging Face give to our fields.
const ALIASES: &[(&str, &[&str])] = &[
    ("id", &["workload"]),
    ("op", &["operation", "operator"]),
    ("dtype", &["precision", "data_type"]),
    ("batch", &["batch_size"]),
    ("seq", &["seq_len", "sequence_length"]),
    ("kv_seq", &["kv_len", "kv_seq_len"]),
    ("heads", &["num_heads", "n_heads"]),
    ("kv_heads", &["num_kv_heads", "n_kv_heads"]),
    ("hidden", &["hidden_size", "hidden_dim"]),
    ("intermediate", &["intermediate_size", "ffn_dim"]),
    ("layers", &["num_layers", "n_layers"]),
];

/// Milliseconds in each unit.
const UNITS: &[(f64, &[&str])] = &[
    (1e3, &["s", "sec", "secs", "second", "seconds"]),
    (1.0, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
    (1e-3, &["us", "µs", "μs", "usec", "micros", "microsecond", "microseconds"]),
    (1e-6, &["ns", "nsec", "nanos", "nanosecond", "nanoseconds"]),
];

/// What comes before the `s` of a rate.
const RATES: [&str; 9] = ["per", "gb", "tb", "gib", "tokens", "tok", "flop", "gflop", "tflop"];

pub struct Sheet {
    pub delimiter: u8,
    /// In lower case, with `_` between words, and aliases resolved.
    pub columns: Vec<String>,
    /// Each with its line number.
    pub rows: Vec<(usize, Vec<String>)>,
}

impl Sheet {
    /// Whatever is above the header, such as a title, is passed over.
    pub fn find(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let sheets = [b'|', b'\t', b';', b','].into_iter().filter_map(|delimiter| Self::split(&text, delimiter));
        sheets.max_by_key(|sheet| sheet.columns.len())
    }

    fn split(text: &str, delimiter: u8) -> Option<Self> {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let lines = reader.from_reader(text.as_bytes()).into_records().flatten().map(|record| {
            // A record's position is that of any empty lines before it.
            let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
            let blanks = text.bytes().skip(byte).take_while(|&byte| byte == b'\n').count();
            (line + blanks, record.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect::<Vec<_>>())
        });
        let lines: Vec<_> = lines.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty())).collect();
        let is_comment = |cells: &[String]| {
            // A spreadsheet's errors, such as `#REF!`, look like comments. A row with one must not vanish.
            let is_error = cells[0] == "#N/A" || (cells[0].ends_with(['!', '?']) && !cells[0].contains(' '));
            (cells[0].starts_with('#') && !is_error) || cells[0].starts_with("```")
        };
        let names = |cells: &[String]| cells.iter().map(|cell| column_name(cell)).collect::<Vec<_>>();
        let is_shape = |name: &String| SHAPE_COLUMNS.contains(&aliases::ours(name).unwrap_or(name));
        // A row of figures is no header, though a cell of it may read `h` for half precision.
        let is_figure = |cell: &String| cell.parse::<f64>().is_ok();
        let is_header = |cells: &[String]| {
            let names = names(cells);
            names.iter().any(|name| SHAPE_COLUMNS.contains(&name.as_str()))
                || (names.iter().any(is_shape) && !cells.iter().any(is_figure))
        };
        // NumPy writes its header as a comment.
        let mut headers = lines.iter().filter(|line| is_header(&line.1));
        let (start, header) = headers.clone().find(|line| !is_comment(&line.1)).or_else(|| headers.next())?;
        let columns = names(header);
        // hipblaslt-bench repeats its header, with a new number in the first cell.
        let is_repeat = |cells: &[String]| cells[1..] == header[1..] && column_name(&cells[0]) == columns[0];
        let rows = lines.iter().filter(|(line, cells)| line > start && !is_repeat(cells) && !is_comment(cells));
        let mut rows: Vec<_> = rows.cloned().collect();
        if let Some(id) = columns.iter().position(|name| name == "id").filter(|_| delimiter == b',') {
            rows.iter_mut().for_each(|(_, cells)| rejoin_id(cells, id));
        }
        Some(Self { delimiter, columns, rows })
    }

    /// The column of predicted times, and the milliseconds in its unit.
    pub fn time_column(&self) -> Result<(usize, f64), String> {
        let mut found: Vec<_> =
            self.columns.iter().enumerate().filter_map(|(at, name)| Some((at, unit_ms(name)?))).collect();
        found.retain(|&(at, _)| !["measured", "actual"].iter().any(|word| self.columns[at].contains(word)));
        for hint in ["pred", "median"] {
            if found.iter().any(|&(at, _)| self.columns[at].contains(hint)) {
                found.retain(|&(at, _)| self.columns[at].contains(hint));
            }
        }
        match found[..] {
            [only] => Ok(only),
            [] => Err(format!(
                "no header gives a prediction's unit of time (it has: {}); name one such as predicted_ms or time_us",
                self.columns.join(", ")
            )),
            _ => Err(format!(
                "several columns could be the prediction ({}); keep one, or put `predicted` in only its name",
                found.iter().map(|&(at, _)| self.columns[at].as_str()).collect::<Vec<_>>().join(", ")
            )),
        }
    }
}

/// An id has commas in it, and whoever types one leaves out the quotes.
fn rejoin_id(cells: &mut Vec<String>, id: usize) {
    let is_field = |cell: &String| cell.split_once('=').is_some_and(|(key, _)| !key.is_empty());
    while cells.get(id + 1).is_some_and(is_field) {
        let field = cells.remove(id + 1);
        cells[id] += &format!(",{field}");
    }
}

fn column_name(header: &str) -> String {
    let header = header.split_once("]:").filter(|_| header.starts_with('[')).map_or(header, |(_, name)| name);
    let header = header.to_lowercase().replace("μ", "µ");
    let words: Vec<_> = header.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    ALIASES.iter().find(|(_, aliases)| aliases.contains(&name.as_str())).map_or(name, |(ours, _)| (*ours).to_owned())
}

pub fn unit_ms(column: &str) -> Option<f64> {
    let words: Vec<_> = column.split('_').collect();
    let is_rate = words.windows(2).any(|pair| RATES.contains(&pair[0]) && UNITS[0].1.contains(&pair[1]));
    let unit = UNITS.iter().rev().find(|(_, names)| words.iter().any(|word| names.contains(word)));
    unit.filter(|_| !is_rate).map(|unit| unit.0)
}
