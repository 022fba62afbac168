//! How an operand is stored in memory.
//!
//! A format stores a row as a run of equal blocks. A dense type such as f16 is a block of one element.
//! Shaders decode a format in `shaders/common/storage.wgsl`, so no kernel needs to know of it.

use half::{bf16, f16};

use super::Dtype;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    F32,
    F16,
    Bf16,
}

/// One line of the table of formats.
struct Layout {
    /// The narrowest number type that holds every decoded value.
    dtype: Dtype,
    block_elements: u64,
    block_bytes: u64,
    /// Decodes one element from the bytes of its block.
    decode: fn(&[u8], usize) -> f32,
}

impl Format {
    fn layout(self) -> Layout {
        let dense = |dtype, block_bytes, decode| Layout { dtype, block_elements: 1, block_bytes, decode };
        match self {
            Self::F32 => dense(Dtype::F32, 4, |it, _| f32::from_le_bytes([it[0], it[1], it[2], it[3]])),
            Self::F16 => dense(Dtype::F16, 2, |it, _| f16::from_le_bytes([it[0], it[1]]).to_f32()),
            Self::Bf16 => dense(Dtype::Bf16, 2, |it, _| bf16::from_le_bytes([it[0], it[1]]).to_f32()),
        }
    }

    pub fn dtype(self) -> Dtype {
        self.layout().dtype
    }

    /// The size of the blocks that hold `elements`. It saturates, and so is too large for any device.
    pub fn bytes(self, elements: u64) -> u64 {
        let Layout { block_elements, block_bytes, .. } = self.layout();
        elements.div_ceil(block_elements).saturating_mul(block_bytes)
    }

    /// How many elements the whole blocks within `bytes` hold.
    pub fn elements(self, bytes: u64) -> u64 {
        let Layout { block_elements, block_bytes, .. } = self.layout();
        bytes / block_bytes * block_elements
    }

    /// Element `index` of the blocks in `bytes`.
    pub fn decode(self, bytes: &[u8], index: u64) -> f32 {
        let Layout { block_elements, block_bytes, decode, .. } = self.layout();
        decode(&bytes[(index / block_elements * block_bytes) as usize..], (index % block_elements) as usize)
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
