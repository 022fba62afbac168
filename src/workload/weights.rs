//! Weight matrices, and the generated values of quantised ones.
//!
//! A quantised block is generated as it is stored, and is not made from numbers. Its codes are random bytes, and its
//! factors are random within bounds that give the weights the RMS that was asked for. So every code and scale occurs,
//! and differs from block to block. `shaders/check/fill_blocks.wgsl` is the device's twin.

use half::f16;

use super::{Fill, Role, Tensor, Tensors, View, mix};
use crate::format::{Dtype, Factor, FactorType, Format, e4m3};

/// An f16 factor is one of this many neighbouring numbers, which span two powers of two.
const HALF_SPAN: u32 = 2048;
const BF16_SPAN: u32 = 256;
/// An exponent is one of this many.
const EXPONENT_SPAN: u32 = 3;
/// The RMS of such factors, over the least of them.
const FACTOR_RMS: f32 = 2.4;
/// An e4m3 factor is one of at most this many, which also span two powers of two.
const E4M3_SPAN: u8 = 16;
/// The code of the largest e4m3 number. The next stands for NaN.
const LARGEST_E4M3: u8 = 0x7e;

/// A matrix of weights, with its scales where those are stored apart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Weights {
    pub values: View,
    pub scales: Option<View>,
}

impl Weights {
    /// Adds `tensor`, and a tensor of `dtype` for its scales if its format needs one.
    pub fn add(tensors: &mut Tensors, tensor: Tensor, dtype: Dtype) -> Self {
        let scales = tensor.format.scale_group().map(|group| {
            let mut shape = tensor.shape.clone();
            shape.iter_mut().rev().take(1).for_each(|cols| *cols = cols.div_ceil(group));
            let role = match tensor.role {
                Role::Input(fill) => Role::Input(scales_for(tensor.format, fill)),
                other => other,
            };
            Tensor::new(&format!("{}_scales", tensor.name), dtype, &shape, role)
        });
        Self { values: tensors.add(tensor), scales: scales.map(|scales| tensors.add(scales)) }
    }

    /// The part that lies in `range` along dimension `dim`. A range of columns must be whole blocks.
    pub fn narrow(self, dim: usize, range: &std::ops::Range<u64>) -> Self {
        let group = self.values.format.scale_group().filter(|_| dim == View::COL).unwrap_or(1);
        let scales = self.scales.map(|scales| scales.narrow(dim, &(range.start / group..range.end.div_ceil(group))));
        Self { values: self.values.narrow(dim, range), scales }
    }

    /// The same matrix for each of `batch` products.
    pub fn repeated(self, batch: u64) -> Self {
        Self { values: self.values.repeated(batch), scales: self.scales.map(|scales| scales.repeated(batch)) }
    }
}

/// The scales with which the codes of `format` are as large as the numbers of `fill`.
pub(super) fn scales_for(format: Format, fill: Fill) -> Fill {
    match (fill, format.code_rms()) {
        (Fill::Uniform { range }, Some(rms)) => Fill::Uniform { range: range / rms },
        _ => fill,
    }
}

/// The values that one factor of a block takes.
#[derive(Debug, Clone, Copy, Default)]
pub struct FactorFill {
    /// Its first byte.
    pub at: u32,
    /// It is 1 or 2 adjacent bytes, or else 4 nibbles, which are the high ones of every other byte.
    pub pieces: u32,
    /// The bits of its least value.
    pub least: u32,
    /// How many values it takes.
    pub span: u32,
}

impl FactorFill {
    /// Values with which `factor` gives weights of this `rms`.
    fn new(factor: &Factor, rms: f32) -> Self {
        let (at, wanted) = (factor.at, rms / factor.rms);
        let least = wanted / FACTOR_RMS;
        let half = |pieces| {
            let least = u32::from(f16::from_f32(least).to_bits());
            // Subnormal numbers lie evenly, so fewer of them span two powers of two.
            Self { at, pieces, least, span: HALF_SPAN.min(3 * least + 1) }
        };
        match factor.stored_as {
            FactorType::Half => half(2),
            FactorType::SpreadHalf => half(4),
            FactorType::Bf16 => Self { at, pieces: 2, least: least.to_bits() >> 16, span: BF16_SPAN },
            FactorType::Exponent => {
                Self { at, pieces: 1, least: (least * 2f32.sqrt()).to_bits() >> 23, span: EXPONENT_SPAN }
            }
            FactorType::E4m3 => {
                // A model's weights need the smallest of these numbers, which are too coarse for a formula.
                let codes = |top: u8| (top / 4).max(top.saturating_sub(E4M3_SPAN - 1))..=top;
                let mean_square =
                    |top| codes(top).map(|code| e4m3(code).powi(2)).sum::<f32>() / codes(top).len() as f32;
                let is_nearest = |&top: &u8| mean_square(top) * mean_square(top + 1) >= wanted.powi(4);
                let codes = codes((1..LARGEST_E4M3).find(is_nearest).unwrap_or(LARGEST_E4M3));
                Self { at, pieces: 1, least: (*codes.start()).into(), span: codes.len() as u32 }
            }
        }
    }

    /// The byte at `place`, if the factor has a piece there. `hash` gives the block's random bits for a place.
    fn byte(&self, place: u32, hash: impl Fn(u32) -> u32) -> Option<u8> {
        let (stride, from_start) = (self.pieces.div_ceil(2), place.checked_sub(self.at)?);
        (from_start < self.pieces * stride && from_start % stride == 0).then(|| {
            // The top bit is an f16's sign. A factor of one byte does not reach it.
            let value = (self.least + hash(self.at) % self.span) | hash(self.at) >> 31 << 15;
            match stride {
                1 => (value >> (8 * from_start)) as u8,
                _ => (value >> (2 * from_start) << 4 | hash(place + 1) >> 28) as u8,
            }
        })
    }
}

/// The bytes of a quantised tensor.
#[derive(Debug, Clone)]
pub struct BlockFill {
    pub format: Format,
    pub key: u32,
    /// What every byte is, unless they are random.
    pub constant: Option<u8>,
    pub factors: Vec<FactorFill>,
    /// Whether each byte is an e4m3 number, and so must not be one of the two that stand for NaN.
    pub avoids_nan: bool,
}

impl BlockFill {
    /// Blocks whose weights have the RMS of a uniform `fill`.
    pub fn new(format: Format, fill: Fill, key: u32) -> Self {
        let (constant, range) = match fill {
            Fill::Uniform { range } => (None, range),
            Fill::Poison => (Some(0xff), 1.0),
            _ => (Some(0), 1.0),
        };
        let factors = format.factors().iter().map(|factor| FactorFill::new(factor, range / 3f32.sqrt())).collect();
        Self { format, key, constant, factors, avoids_nan: matches!(format, Format::Fp8(_)) }
    }

    /// The byte at `place` in block number `block` of `row`.
    fn byte(&self, row: u32, block: u32, place: u32) -> u8 {
        if let Some(constant) = self.constant {
            return constant;
        }
        let of_block = mix(mix(self.key ^ row).wrapping_add(mix(block)));
        let hash = |place: u32| mix(of_block.wrapping_add(place));
        let byte = self.factors.iter().find_map(|factor| factor.byte(place, hash)).unwrap_or(hash(place) as u8);
        if self.avoids_nan && byte & 0x7f == 0x7f { byte ^ 0x40 } else { byte }
    }

    /// The decoded weight at `row`, counted over all leading dimensions, and `col`.
    pub fn value(&self, row: u64, col: u64) -> f32 {
        let block = (col / self.format.block_elements()) as u32;
        let byte = |place: usize| self.byte(row as u32, block, place as u32);
        self.format.decode_block(&byte, col)
    }

    /// Likewise at each row and column of `places`. Neighbours that share a block have its bytes made only once.
    pub fn values(&self, places: impl Iterator<Item = (u64, u64)>) -> Vec<f32> {
        let (elements, size) = (self.format.block_elements(), self.format.block_bytes() as u32);
        let (mut made, mut bytes) = (None, Vec::new());
        let value = |(row, col): (u64, u64)| {
            let block = col / elements;
            if made.replace((row, block)) != Some((row, block)) {
                bytes = (0..size).map(|place| self.byte(row as u32, block as u32, place)).collect();
            }
            self.format.decode_block(&|place| bytes[place], col)
        };
        places.map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_has_weights_of_the_size_that_was_asked_for() {
        // The smaller range is that of a layer with 8192 inputs.
        for (format, range) in Format::quantised().flat_map(|format| [(format, 1.0), (format, 0.019)]) {
            let fill = BlockFill::new(format, Fill::Uniform { range }, 7);
            let squares = (0..4096).map(|row| fill.value(row, row * 37 % 1024).powi(2));
            let wanted = format.code_rms().unwrap_or(range / 3f32.sqrt());
            let ratio = (squares.sum::<f32>() / 4096.0).sqrt() / wanted;
            // Powers of two, and the least e4m3 numbers, come in coarse steps.
            let slack: f32 = if [Format::Mxfp4, Format::Nvfp4].contains(&format) { 1.5 } else { 1.15 };
            assert!(ratio.ln().abs() < slack.ln(), "{format} at {range}: {ratio}");
        }
    }
}
