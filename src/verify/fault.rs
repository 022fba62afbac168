//! The ways in which a result can be wrong.

use std::fmt;

/// One element, by its position as [batch, head, row, column].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Element {
    pub at: [u64; 4],
    pub expected: f64,
    pub got: f64,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(
        "the device's reference kernel disagrees with the host's f64 answer ({0}); the driver is not running shaders correctly"
    )]
    Reference(Element),
    #[error("the comparison saw {seen} of {total} elements; the driver is not running shaders correctly")]
    Unseen { seen: u64, total: u64 },
    #[error("the comparison passed an element that the host finds wrong ({0})")]
    Missed(Element),
    #[error("{0}")]
    Mismatch(Mismatch),
    #[error("{0} elements of the padding between the output's rows were overwritten")]
    Padding(u64),
}

/// Elements that are past the bound.
#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub wrong: u64,
    pub not_finite: u64,
    pub total: u64,
    pub first: Element,
    /// The first and last row, and column, that hold any.
    pub rows: [u64; 2],
    pub cols: [u64; 2],
}

impl Mismatch {
    /// Adds what was found in a later part of the same output.
    pub(super) fn merge(&mut self, later: &Self) {
        let cover = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        self.wrong += later.wrong;
        self.not_finite += later.not_finite;
        (self.rows, self.cols) = (cover(self.rows, later.rows), cover(self.cols, later.cols));
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [batch, head, row, col] = self.at;
        for (name, index) in [("batch", batch), ("head", head)].into_iter().filter(|&(_, index)| index > 0) {
            write!(f, "{name} {index}, ")?;
        }
        let shown = |value: f64| if value.is_finite() { format!("{}", value as f32) } else { "no number".to_owned() };
        write!(f, "row {row}, column {col}: expected {}, got {}", shown(self.expected), shown(self.got))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wrong, not_finite, total, first, rows, cols } = self;
        write!(f, "{wrong} of {total} elements {} wrong", if *wrong == 1 { "is" } else { "are" })?;
        if *not_finite > 0 {
            write!(f, " ({not_finite} unwritten or overflowed)")?;
        }
        if *wrong > 1 {
            write!(f, ", within rows {}–{} and columns {}–{}; the first is", rows[0], rows[1], cols[0], cols[1])?;
        }
        write!(f, " at {first}")
    }
}
