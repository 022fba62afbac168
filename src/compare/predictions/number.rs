//! Numbers as spreadsheets write them, with either decimal mark and with digits in groups.

/// What cannot be a decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

enum Mark {
    None,
    Decimal(char),
    Group(char),
    /// As in `1,234`.
    Either(char),
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

fn last_mark(text: &str) -> Mark {
    let Some(at) = text.rfind(['.', ',']) else { return Mark::None };
    let (before, mark, after) = (&text[..at], char::from(text.as_bytes()[at]), &text[at + 1..]);
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match before.len() {
        _ if before.contains(mark) => Mark::Group(mark),
        1..=3 if digits(before) && !before.starts_with('0') && after.len() == 3 && digits(after) => Mark::Either(mark),
        _ => Mark::Decimal(mark),
    }
}

fn with_decimal(text: &str, decimal: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let mut groups = whole.split(|c| c == other(decimal) || GROUP_MARKS.contains(&c));
    let first = groups.next()?;
    let rest: String = groups.map(|group| (group.len() == 3).then_some(group)).collect::<Option<_>>()?;
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{first}{rest}{point}{fraction}").parse().ok().filter(|value: &f64| value.is_finite())
}

/// How one file writes its numbers.
pub struct Style {
    /// The decimal mark that its numbers prove.
    proven: Option<char>,
    /// The one that goes with its delimiter.
    usual: char,
}

impl Style {
    pub fn new<'a>(times: impl Iterator<Item = &'a str>, delimiter: u8) -> Self {
        let mut marks = times.filter_map(|text| match last_mark(text) {
            Mark::Decimal(mark) => Some(mark),
            Mark::Group(mark) => Some(other(mark)),
            Mark::None | Mark::Either(_) => None,
        });
        let proven = marks.next().filter(|&first| marks.all(|mark| mark == first));
        Self { proven, usual: if delimiter == b';' { ',' } else { '.' } }
    }

    pub fn time(&self, text: &str) -> Result<f64, String> {
        let decimal = match (last_mark(text), self.proven) {
            (Mark::None, _) => '.',
            (Mark::Decimal(mark), _) | (Mark::Either(_), Some(mark)) => mark,
            (Mark::Group(mark), _) => other(mark),
            (Mark::Either(mark), None) if mark == self.usual => mark,
            (Mark::Either(mark), None) => {
                return Err(format!(
                    "in `{text}` the `{mark}` could mark decimals or thousands; write {text}0 or {}",
                    text.replace(mark, "")
                ));
            }
        };
        let time = with_decimal(text, decimal).filter(|&time| time > 0.0);
        time.ok_or_else(|| format!("the time must be a positive number, with its unit in the header, not `{text}`"))
    }

    /// A field of a shape, as a flag would give it. What is no number stays as it is.
    pub fn field(&self, text: &str, whole: bool) -> String {
        let decimal = match last_mark(text) {
            Mark::None => '.',
            Mark::Decimal(mark) => mark,
            // A size has no fraction, so `4.096` is in thousands.
            Mark::Either(mark) if whole && !text.ends_with("000") => other(mark),
            Mark::Either(_) => self.proven.unwrap_or(self.usual),
            Mark::Group(mark) => other(mark),
        };
        with_decimal(text, decimal).map_or_else(|| text.to_owned(), |value| value.to_string())
    }
}
