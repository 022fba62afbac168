//! The units on which a kernel can multiply.

/// How a step was multiplied. It decides which peak the row is held against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Arithmetic {
    F32,
    F16,
    F32Matrix,
    F16Matrix,
    Bf16Matrix,
    /// bf16 on the f16 matrix units, scaled by powers of two. What does not fit f16 is computed in f32.
    ScaledF16Matrix,
    /// Three f16 matrix products for each f32 one.
    SplitF16Matrix,
    /// Four products of signed bytes at a time.
    Int8Dot,
    /// Integer instructions, which must match `verify::softfloat` bit for bit.
    SoftFloat,
}

impl Arithmetic {
    /// Whether it only imitates the workload's type, so that its rows never stand for that type.
    pub fn is_emulation(self) -> bool {
        matches!(self, Self::SplitF16Matrix | Self::SoftFloat)
    }
}
