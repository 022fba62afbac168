//! How a quantiser stores a matrix, and which of our formats runs for it.

use super::Config;
use crate::{Result, format::Format};

/// A stand-in may move this much more or less than the real thing.
const TOLERANCE: f64 = 0.05;

/// What a scale takes, in our formats as in most others.
const SCALE_BITS: f64 = 16.0;

/// GGUF's formats whose levels lie evenly, as those of integers do.
const EVEN_BLOCKS: [Format; 8] =
    [Format::Q4_0, Format::Q4_1, Format::Q5_0, Format::Q5_1, Format::Q2K, Format::Q3K, Format::Q5K, Format::Q6K];

#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Integers,
    Floats,
}

#[derive(Clone, Copy)]
pub struct Scheme<'a> {
    pub numbers: Numbers,
    pub bits: u64,
    /// How many weights of a row share a scale, if not all.
    pub group: Option<u64>,
    /// The bits that each group has beside its codes, if those are not the one scale that our formats have.
    pub group_bits: Option<f64>,
    /// The key that asks for it.
    pub source: (Config<'a>, &'a str),
}

impl<'a> Scheme<'a> {
    pub fn new(numbers: Numbers, bits: u64, group: Option<u64>, source: (Config<'a>, &'a str)) -> Self {
        Self { numbers, bits, group, group_bits: None, source }
    }

    /// The format for rows of `length`, with a note if it only stands in.
    pub fn format(&self, length: u64) -> Result<(Format, Option<String>)> {
        let fits = |format: &Format| length.is_multiple_of(format.block_elements());
        if let Some(format) = self.own().filter(fits) {
            return Ok((format, None));
        }
        let group = self.group.unwrap_or(length).min(length);
        let bits = self.bits as f64 + self.group_bits.unwrap_or(SCALE_BITS) / group as f64;
        let distance = |format: &Format| (bits_of(*format, length) / bits - 1.0).abs();
        let nearest = self.kin().into_iter().filter(fits).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let (config, key) = self.source;
        let groups =
            self.group.map_or_else(|| "with a scale for each row".to_owned(), |it| format!("in groups of {it}"));
        let what = format!("weights of {} bits {groups}", self.bits);
        match nearest.filter(|format| distance(format) <= TOLERANCE) {
            Some(format) => {
                let note =
                    format!("the {what} that `{key}` asks for ({} stands in for them)", format.name_with_group());
                Ok((format, Some(note)))
            }
            None => Err(config.error(
                key,
                &format!("asks for {what}, and for rows of {length} no format of wgbench is within 5% of their size"),
            )),
        }
    }

    /// The format that it is, if we have it.
    fn own(&self) -> Option<Format> {
        let by_row = match (self.numbers, self.bits, self.group) {
            _ if self.group_bits.is_some() => return None,
            (Numbers::Floats, 4, Some(16)) => return Some(Format::Nvfp4),
            (Numbers::Floats, 4, Some(32)) => return Some(Format::Mxfp4),
            (Numbers::Integers, 4, Some(group)) => return Format::Int4(0).with_group(group.try_into().ok()?),
            (Numbers::Integers, 8, _) => Format::Int8(None),
            (Numbers::Floats, 8, _) => Format::Fp8(None),
            _ => return None,
        };
        self.group.map_or(Some(by_row), |group| by_row.with_group(group.try_into().ok()?))
    }

    /// The formats that hold numbers of its kind. Of two that are as near, the earlier stands in.
    fn kin(&self) -> Vec<Format> {
        match self.numbers {
            Numbers::Floats => Format::Fp8(None).in_every_group().chain([Format::Mxfp4, Format::Nvfp4]).collect(),
            Numbers::Integers => {
                Format::Int4(0).in_every_group().chain(Format::Int8(None).in_every_group()).chain(EVEN_BLOCKS).collect()
            }
        }
    }
}

/// What a weight takes in a row of `length`, with its share of the scales.
fn bits_of(format: Format, length: u64) -> f64 {
    let apart = format.scale_group().map_or(0.0, |group| SCALE_BITS / group.min(length) as f64);
    (8 * format.block_bytes()) as f64 / format.block_elements() as f64 + apart
}
