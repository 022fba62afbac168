//! What a kernel that multiplies whole numbers must know of a format's codes.

use super::Format::{self, *};

/// The codes of a format, as `shaders/common/run_of_bytes.wgsl` gives them.
#[derive(Debug, Clone, Copy)]
pub struct WholeCodes {
    /// How many adjacent weights are sure to share their scale, up to 32.
    pub scale_span: u32,
    /// The code that stands for 0, if that is the same in every block.
    pub zero: Option<u32>,
    /// Whether they become bytes at less cost than floats.
    pub are_bytes: bool,
}

impl Format {
    /// Its codes, if they are whole numbers that fit a byte.
    pub fn whole_codes(self) -> Option<WholeCodes> {
        let (scale_span, zero, are_bytes) = match self {
            F32 | F16 | Bf16 | Fp8(_) | Activations => return None,
            Q4_1 | Q5_1 | Q4K | Q5K | Iq1S => (32, None, true),
            Q2K => (16, None, true),
            Q4_0 => (32, Some(8), true),
            Q5_0 => (32, Some(16), true),
            Q3K => (16, Some(4), true),
            Q6K => (16, Some(32), true),
            Iq1M => (16, Some(9), true),
            Q8_0 | Iq2Xxs | Iq3Xxs | Iq3S => (32, Some(0), true),
            Iq2Xs | Iq2S => (16, Some(0), true),
            Tq2_0 => (32, Some(1), true),
            Tq1_0 => (32, Some(1), false),
            Iq4Nl | Iq4Xs | Mxfp4 => (32, Some(0), false),
            Nvfp4 => (16, Some(0), false),
            Int4(group) => (group.min(32).into(), Some(8), false),
            Int8(group) => (group.unwrap_or(32).min(32).into(), Some(0), true),
        };
        Some(WholeCodes { scale_span, zero, are_bytes })
    }
}
