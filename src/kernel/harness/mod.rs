//! The kernels that the harness itself runs to check an answer, on every back end.

mod compare;
mod fill;
mod fill_blocks;
mod reference;

pub use self::{
    compare::{Summary, compare},
    fill::fill,
    reference::{REFERENCE_EFFICIENCY, reference},
};
use crate::format::Format;

/// The output is checked in bands of at most this many elements, which bounds the reference's memory.
pub const BAND_ELEMENTS: u64 = 1 << 26;

/// A whole model has little memory to spare, and gets smaller bands.
pub const MODEL_BAND_ELEMENTS: u64 = 1 << 24;

/// The size of a workgroup in the kernels that take their sizes as arguments.
const THREADS: u32 = 256;

/// The number by which those kernels know a dense `format`.
fn format_number(format: Format) -> u32 {
    match format {
        Format::F16 => 1,
        Format::Bf16 => 2,
        _ => 0,
    }
}
