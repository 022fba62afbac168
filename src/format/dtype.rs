//! The number types in which kernels compute.

use half::{bf16, f16};
use strum::{Display, EnumString, VariantNames};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Dtype {
    #[strum(to_string = "f32", serialize = "fp32", serialize = "float32", serialize = "float", serialize = "single")]
    F32,
    #[strum(to_string = "f16", serialize = "fp16", serialize = "float16", serialize = "half")]
    F16,
    #[strum(to_string = "bf16", serialize = "bfloat16")]
    Bf16,
    /// Stored as f32; matrix units read only ten bits of the fraction.
    #[strum(to_string = "tf32", serialize = "tensorfloat32")]
    Tf32,
}

impl Dtype {
    /// The type that its values have in memory.
    pub fn stored(self) -> Self {
        if self == Self::Tf32 { Self::F32 } else { self }
    }

    pub fn bytes(self) -> u64 {
        if self.stored() == Self::F32 { 4 } else { 2 }
    }

    /// The largest relative error of rounding to nearest. Truncation errs by twice as much.
    pub fn roundoff(self) -> f64 {
        0.5f64.powi(match self {
            Self::F32 => 24,
            Self::F16 | Self::Tf32 => 11,
            Self::Bf16 => 8,
        })
    }

    /// The smallest and the largest magnitude held at full precision.
    pub fn normal_range(self) -> (f64, f64) {
        match self {
            Self::F16 => (f16::MIN_POSITIVE.to_f64(), f16::MAX.to_f64()),
            _ => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        }
    }

    /// `value` as it reads back once stored.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 | Self::Tf32 => value,
            Self::F16 => f16::from_f32(value).to_f32(),
            Self::Bf16 => bf16::from_f32(value).to_f32(),
        }
    }
}

/// The three types of a workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Precision {
    pub input: Dtype,
    pub acc: Dtype,
    pub output: Dtype,
}
