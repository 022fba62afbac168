//! The ways in which a result can be wrong.

use std::fmt;

use super::pattern::Pattern;
use crate::format::Dtype;

/// How many wrong elements a message shows.
pub(super) const SHOWN: usize = 3;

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
    #[error("the output is within its bound, but its bits are not those of the soft-float twin ({0})")]
    Inexact(Element),
    #[error("{0}")]
    Mismatch(Box<Mismatch>),
    #[error("the model's own values overflow {dtype}: one is {value:.3e}; pass --dtype bf16, or --dtype f32")]
    Overflow { value: f64, dtype: Dtype },
    #[error("some logits are no numbers; pass --dtype f32, and see that the file is not damaged")]
    NoNumbers,
    #[error("{0} elements of the padding between the output's rows were overwritten")]
    Padding(u64),
    #[error(
        "a launch takes {slowdown:.1}× as long as the timed ones did, so those cannot have done all the work; a kernel must not reuse what an earlier launch left behind"
    )]
    SkippedWork { slowdown: f64 },
    #[error(
        "the run gave {logits} other logits{}; an activation was overwritten too early, or a kernel has a race",
        turn.map(|turn| format!(", and other tokens from token {turn} on")).unwrap_or_default()
    )]
    Unrepeated { logits: usize, turn: Option<usize> },
    #[error(
        "the answer is wrong until those are cleared, so the timed launches cannot have done all the work; a kernel must not reuse what an earlier launch left behind"
    )]
    Remembered,
    #[error(
        "{wrong} of {total} results are wrong (result {index}: expected {expected:#x}, got {got:#x}); the driver is not running shaders correctly"
    )]
    Words { wrong: usize, total: usize, index: u32, expected: u32, got: u32 },
}

/// Elements that are past the bound.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mismatch {
    pub wrong: u64,
    pub not_finite: u64,
    /// Of the whole output.
    pub shape: [u64; 4],
    /// Up to [`SHOWN`].
    pub first: Vec<Element>,
    pub pattern: Pattern,
    /// The largest error and its bound, if every element is finite.
    pub worst: Option<[f64; 2]>,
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
        let Self { wrong, not_finite, shape, first, pattern, worst } = self;
        let total: u64 = shape.iter().product();
        write!(f, "{wrong} of {total} elements {} wrong", if *wrong == 1 { "is" } else { "are" })?;
        if *not_finite > 0 {
            write!(f, " ({not_finite} unwritten or not finite)")?;
        }
        let first = first.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        let anywhere =
            || if 2 * wrong > total { "all over the output" } else { "scattered over the output" }.to_owned();
        match wrong {
            // The host may round an element that is at its very bound the other way.
            _ if first.is_empty() => {}
            1 => write!(f, " at {first}")?,
            _ => write!(f, ", {}. The first are at {first}", pattern.describe(*shape).unwrap_or_else(anywhere))?,
        }
        worst
            .iter()
            .try_for_each(|[error, bound]| write!(f, ". The worst error is {error:.1e}, and the bound {bound:.1e}"))
    }
}
