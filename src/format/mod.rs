//! How an operand is stored in memory.
//!
//! A format stores a row as a run of equal blocks. A dense type such as f16 is a block of one element. Each format is
//! a row of the table in `table.rs`. Shaders decode it in `shaders/formats/`, so no kernel needs to know of it, and
//! `decode/` has the host's twins of those decoders.

mod codebook;
mod decode;
mod dtype;
mod spec;
mod table;
mod whole_codes;

pub use self::{
    codebook::Codebook,
    decode::{Bytes, e4m3},
    dtype::{Dtype, Precision},
    table::{Factor, FactorType, Format},
    whole_codes::WholeCodes,
};

/// The group of a format that has one scale for each row. No row is as long, so the scale of any column is number 0.
const WHOLE_ROW: u64 = 1 << 32;

impl Format {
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

    /// At most how many weights of a row share a scale, if the scales are in a tensor of their own. A row has
    /// `cols.div_ceil(group)` scales, and column `col` takes number `col / group`.
    pub fn scale_group(self) -> Option<u64> {
        match self {
            Self::Int4(group) | Self::Fp8(Some(group)) | Self::Int8(Some(group)) => Some(group.into()),
            Self::Fp8(None) | Self::Int8(None) => Some(WHOLE_ROW),
            _ => None,
        }
    }

    pub fn has_row_scales(self) -> bool {
        self.scale_group() == Some(WHOLE_ROW)
    }

    /// The numbers within a block by which its codes are multiplied.
    pub fn factors(self) -> &'static [Factor] {
        self.layout().factors
    }

    /// The RMS of random codes, if their scales are in a tensor of their own.
    pub fn code_rms(self) -> Option<f32> {
        self.layout().code_rms
    }

    pub fn codebook(self) -> Option<&'static Codebook> {
        self.layout().codebook.map(|codebook| &**codebook)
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
        let layout = self.layout();
        (layout.decode)(block, (index % layout.block_elements) as usize)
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
