//! How an operand is stored in memory.
//!
//! A format stores a row as a run of equal blocks. A dense type such as f16 is a block of one element.
//! Shaders decode a format in `shaders/formats/`, so no kernel needs to know of it. The decoders here are the
//! host's twins of those.

mod dtype;

use half::{bf16, f16};

pub use self::dtype::{Dtype, Precision};
use crate::fields::{Field, Fields, SpecError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    F32,
    F16,
    Bf16,
    #[strum(to_string = "q4_0")]
    Q4_0,
    #[strum(to_string = "q8_0")]
    Q8_0,
    #[strum(to_string = "q4_k")]
    Q4K,
    #[strum(to_string = "q6_k")]
    Q6K,
    #[strum(to_string = "mxfp4")]
    Mxfp4,
    /// The codes of ONNX's `MatMulNBits`, in groups of this size. Each group's scale is in a tensor of its own.
    #[strum(to_string = "int4")]
    Int4(u16),
}

/// Gives the byte at a place within one block.
pub type Bytes<'a> = &'a dyn Fn(usize) -> u8;

/// A number in a block by which its codes are multiplied.
#[derive(Debug, Clone, Copy)]
pub struct Factor {
    /// Its first byte.
    pub at: u32,
    /// It is a byte that holds an exponent, or else an f16.
    pub is_exponent: bool,
    /// The RMS of a block of random codes when it is 1.
    pub rms: f32,
}

/// One line of the table of formats.
struct Layout {
    block_elements: u64,
    block_bytes: u64,
    /// Decodes one element from the bytes of its block.
    decode: fn(Bytes, usize) -> f32,
    factors: &'static [Factor],
}

/// What `--weights` may name.
const QUANTISED: [Format; 6] =
    [Format::Q4_0, Format::Q8_0, Format::Q4K, Format::Q6K, Format::Mxfp4, Format::Int4(DEFAULT_GROUP)];
const DEFAULT_GROUP: u16 = 32;
/// ONNX allows any power of two from 16 on.
const GROUPS: [&str; 7] = ["16", "32", "64", "128", "256", "512", "1024"];

impl Format {
    /// What a spec calls weights that have the type of the activations.
    pub const DENSE: &str = "dense";

#[rustfmt::skip]
    fn layout(self) -> Layout {
        const fn half_at(at: u32, rms: f32) -> Factor {
            Factor { at, is_exponent: false, rms }
        }
        let line = |block_elements, block_bytes, decode, factors| Layout { block_elements, block_bytes, decode, factors };
        match self {
            Self::F32 =>   line(1, 4, |byte, _| f32::from_le_bytes([0, 1, 2, 3].map(byte)), &[]),
            Self::F16 =>   line(1, 2, |byte, _| half(byte, 0), &[]),
            Self::Bf16 =>  line(1, 2, |byte, _| bf16::from_le_bytes([byte(0), byte(1)]).to_f32(), &[]),
            Self::Q4_0 =>  line(32,  18,  q4_0,  const { &[half_at(0, 4.6)] }),
            Self::Q8_0 =>  line(32,  34,  q8_0,  const { &[half_at(0, 74.0)] }),
            Self::Q4K =>   line(256, 144, q4_k,  const { &[half_at(0, 360.0), half_at(2, 80.0)] }),
            Self::Q6K =>   line(256, 210, q6_k,  const { &[half_at(208, 1370.0)] }),
            Self::Mxfp4 => line(32,  17,  mxfp4, &[Factor { at: 0, is_exponent: true, rms: 2.9 }]),
            Self::Int4(group) => line(group.into(), u64::from(group) / 2, int4, &[]),
        }
    }

    /// The format of the weights that a spec asks for, if it asks for any.
    pub fn of_weights(fields: &Fields) -> Result<Option<Self>, SpecError> {
        let names = Self::quantised_names();
        let unknown = |name: &str| {
            SpecError::new(
                "weights",
                crate::Error::unknown("format of weights", name, names.iter().map(String::as_str).chain([Self::DENSE])),
            )
        };
        let format = fields
            .text("weights")
            .filter(|name| name != Self::DENSE)
            .map(|name| Self::named(&name).ok_or_else(|| unknown(&name)))
            .transpose()?;
        match (format, fields.choice("group_size", &GROUPS)?.and_then(|size| size.parse().ok())) {
            (Some(Self::Int4(_)), Some(group)) => Ok(Some(Self::Int4(group))),
            (_, Some(_)) => {
                Err(SpecError::new("group_size", "`group_size` is for `weights` int4; other formats have their own"))
            }
            (format, None) => Ok(format),
        }
    }

    pub fn quantised_names() -> Vec<String> {
        QUANTISED.iter().map(Self::to_string).collect()
    }

    /// The quantised format called `name`.
    pub fn named(name: &str) -> Option<Self> {
        QUANTISED.into_iter().find(|format| format.to_string().eq_ignore_ascii_case(name))
    }

    /// How a workload's id names `weights`. Dense weights leave the id and the record as they are.
    pub fn fields(weights: Option<Self>) -> Vec<Field> {
        let group = weights.and_then(Self::scale_group).map(|it| Field::unless("group_size", it, DEFAULT_GROUP.into()));
        weights.map(|format| Field::always("weights", format.to_string())).into_iter().chain(group).collect()
    }

    /// Refuses rows of `length`, which the spec calls `key`, unless they are whole blocks.
    pub fn check_row(self, key: &str, length: u64) -> Result<(), SpecError> {
        let block = self.block_elements();
        if length.is_multiple_of(block) {
            return Ok(());
        }
        let fits = |other: &&Self| length.is_multiple_of(other.block_elements());
        let other = QUANTISED.iter().find(fits).map(|other| format!("--weights {other}, or ")).unwrap_or_default();
        let why = format!(
            "`{key}` is {length}, which is no whole number of {self}'s blocks of {block}; use {other}a size such as {}",
            length.next_multiple_of(block)
        );
        Err(SpecError::new(key, why))
    }

    /// The narrowest number type that holds every decoded value.
    pub fn dtype(self) -> Dtype {
        match self {
            Self::F16 => Dtype::F16,
            Self::Bf16 => Dtype::Bf16,
            _ => Dtype::F32,
        }
    }

    pub fn block_elements(self) -> u64 {
        self.layout().block_elements
    }

    pub fn block_bytes(self) -> u64 {
        self.layout().block_bytes
    }

    pub fn is_quantised(self) -> bool {
        self.block_elements() > 1
    }

    /// How many weights share a scale, if the scales are in a tensor of their own.
    pub fn scale_group(self) -> Option<u64> {
        if let Self::Int4(group) = self { Some(group.into()) } else { None }
    }

    pub fn factors(self) -> &'static [Factor] {
        self.layout().factors
    }

    /// The size of the blocks that hold `elements`. It saturates, and so is too large for any device.
    pub fn bytes(self, elements: u64) -> u64 {
        elements.div_ceil(self.block_elements()).saturating_mul(self.block_bytes())
    }

    /// How many elements the whole blocks within `bytes` hold.
    pub fn elements(self, bytes: u64) -> u64 {
        bytes / self.block_bytes() * self.block_elements()
    }

    /// Element `index` of the blocks in `bytes`.
    pub fn decode(self, bytes: &[u8], index: u64) -> f32 {
        let first = (index / self.block_elements() * self.block_bytes()) as usize;
        self.decode_block(&|at| bytes[first + at], index)
    }

    /// Element `index` of a row, from the bytes of the block that holds it.
    pub fn decode_block(self, block: Bytes, index: u64) -> f32 {
        (self.layout().decode)(block, (index % self.block_elements()) as usize)
    }
}

impl From<Dtype> for Format {
    fn from(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F32 | Dtype::Tf32 => Self::F32,
            Dtype::F16 => Self::F16,
            Dtype::Bf16 => Self::Bf16,
        }
    }
}

fn half(byte: Bytes, at: usize) -> f32 {
    f16::from_le_bytes([byte(at), byte(at + 1)]).to_f32()
}

/// The low four bits of `byte` if `which` is even, and otherwise the high four.
fn nibble(byte: u8, which: usize) -> u8 {
    byte >> (which % 2 * 4) & 15
}

fn q4_0(byte: Bytes, i: usize) -> f32 {
    (f32::from(nibble(byte(2 + i % 16), i / 16)) - 8.0) * half(byte, 0)
}

fn q8_0(byte: Bytes, i: usize) -> f32 {
    f32::from(byte(2 + i) as i8) * half(byte, 0)
}

fn q4_k(byte: Bytes, i: usize) -> f32 {
    let run = i / 32;
    // The first four runs have six bits in one byte. The others have a nibble, and the two bits that those left.
    let six_bits = |which: usize| match byte(4 + 4 * which + run % 4) {
        early if run < 4 => f32::from(early & 63),
        early => f32::from(nibble(byte(8 + run), which) | early >> 6 << 4),
    };
    let code = f32::from(nibble(byte(16 + run / 2 * 32 + i % 32), run));
    half(byte, 0) * six_bits(0) * code - half(byte, 2) * six_bits(1)
}

fn q6_k(byte: Bytes, i: usize) -> f32 {
    let low = nibble(byte(i / 128 * 64 + i % 64), i / 64);
    let high = byte(128 + i / 128 * 32 + i % 32) >> (i / 32 % 4 * 2) & 3;
    half(byte, 208) * f32::from(byte(192 + i / 16) as i8) * (f32::from(low | high << 4) - 32.0)
}

fn mxfp4(byte: Bytes, i: usize) -> f32 {
    let code = nibble(byte(1 + i % 16), i / 16);
    let size = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(code & 7)];
    f32::from_bits(u32::from(byte(0)) << 23) * if code < 8 { size } else { -size }
}

fn int4(byte: Bytes, i: usize) -> f32 {
    f32::from(nibble(byte(i / 2), i)) - 8.0
}
