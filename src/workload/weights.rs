//! Weight matrices, and the generated values of quantised ones.
//!
//! A quantised block is generated as it is stored, and is not made from numbers. Its codes are random bytes, and its
//! factors are random within bounds that give the weights the RMS that was asked for. So every code and scale occurs,
//! and differs from block to block. `shaders/check/fill_blocks.wgsl` is the device's twin.

use half::f16;

use super::{Fill, Role, Tensor, Tensors, View, mix};
use crate::format::{Dtype, Format};

/// An f16 factor is one of this many neighbouring numbers, which span two powers of two.
const HALF_SPAN: u32 = 2048;
/// An exponent is one of this many.
const EXPONENT_SPAN: u32 = 3;
/// The RMS of such factors, over the least of them.
const FACTOR_RMS: f32 = 2.4;
/// The RMS of `int4`'s codes.
const INT4_RMS: f32 = 4.6;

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
            shape.iter_mut().rev().take(1).for_each(|cols| *cols /= group);
            let role = match tensor.role {
                Role::Input(fill) => Role::Input(scales_for(fill)),
                other => other,
            };
            Tensor::new(&format!("{}_scales", tensor.name), dtype, &shape, role)
        });
        Self { values: tensors.add(tensor), scales: scales.map(|scales| tensors.add(scales)) }
    }

    /// The part that lies in `range` along dimension `dim`. A range of columns must be whole blocks.
    pub fn narrow(self, dim: usize, range: &std::ops::Range<u64>) -> Self {
        let group = self.values.format.scale_group().filter(|_| dim == View::COL).unwrap_or(1);
        let scales = self.scales.map(|scales| scales.narrow(dim, &(range.start / group..range.end / group)));
        Self { values: self.values.narrow(dim, range), scales }
    }

    /// The same matrix for each of `batch` products.
    pub fn repeated(self, batch: u64) -> Self {
        Self { values: self.values.repeated(batch), scales: self.scales.map(|scales| scales.repeated(batch)) }
    }
}

/// The scales with which `int4`'s codes are as large as the numbers of `fill`.
pub(super) fn scales_for(fill: Fill) -> Fill {
    if let Fill::Uniform { range } = fill { Fill::Uniform { range: range / INT4_RMS } } else { fill }
}

/// The bytes of a quantised tensor.
#[derive(Debug, Clone)]
pub struct BlockFill {
    pub format: Format,
    pub key: u32,
    /// What every byte is, unless they are random.
    pub constant: Option<u8>,
    /// For each factor: its first byte, its length, the bits of its least value, and how many values it takes.
    pub factors: Vec<[u32; 4]>,
}

impl BlockFill {
    /// Blocks whose weights have the RMS of a uniform `fill`.
    pub fn new(format: Format, fill: Fill, key: u32) -> Self {
        let (constant, range) = match fill {
            Fill::Uniform { range } => (None, range),
            Fill::Poison => (Some(0xff), 1.0),
            _ => (Some(0), 1.0),
        };
        let factors = format.factors().iter().map(|factor| {
            let least = range / 3f32.sqrt() / factor.rms / FACTOR_RMS;
            if factor.is_exponent {
                [factor.at, 1, (least * 2f32.sqrt()).to_bits() >> 23, EXPONENT_SPAN]
            } else {
                let bits = u32::from(f16::from_f32(least).to_bits());
                // Subnormal numbers lie evenly, so fewer of them span two powers of two.
                [factor.at, 2, bits, HALF_SPAN.min(3 * bits + 1)]
            }
        });
        Self { format, key, constant, factors: factors.collect() }
    }

    /// The byte at `place` in block number `block` of `row`.
    fn byte(&self, row: u32, block: u32, place: u32) -> u8 {
        let of_block = mix(mix(self.key ^ row).wrapping_add(mix(block)));
        let hash = |place: u32| mix(of_block.wrapping_add(place));
        match self.factors.iter().find(|[at, length, ..]| (*at..at + length).contains(&place)) {
            // The top bit is an f16's sign. An exponent's byte does not reach it.
            Some(&[at, _, least, span]) => {
                (((least + hash(at) % span) | hash(at) >> 31 << 15) >> (8 * (place - at))) as u8
            }
            None => hash(place) as u8,
        }
    }

    /// The decoded weight at `row`, counted over all leading dimensions, and `col`.
    pub fn value(&self, row: u64, col: u64) -> f32 {
        let block = (col / self.format.block_elements()) as u32;
        let byte = |place: usize| self.constant.unwrap_or_else(|| self.byte(row as u32, block, place as u32));
        self.format.decode_block(&byte, col)
    }
}
