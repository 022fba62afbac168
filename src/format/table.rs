//! The table of formats. A new format is a variant and a row here, a decoder, and a file in `shaders/formats/`.

use std::sync::LazyLock;

use super::{
    codebook::{self, Codebook},
    decode::{Bytes, floats, i_quants, integers, k_quants, ternary},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumIter)]
pub enum Format {
    F32,
    F16,
    Bf16,
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q2K,
    Q3K,
    Q4K,
    Q5K,
    Q6K,
    Iq1S,
    Iq1M,
    Iq2Xxs,
    Iq2Xs,
    Iq2S,
    Iq3Xxs,
    Iq3S,
    Iq4Nl,
    Iq4Xs,
    Tq1_0,
    Tq2_0,
    Mxfp4,
    Nvfp4,
    /// The codes of ONNX's `MatMulNBits`, in groups of this size. Each group's scale is in a tensor of its own.
    Int4(u16),
    /// A signed byte for each weight. A tensor of its own has a scale for each group of this size, or else for each row.
    Int8(Option<u16>),
    /// Likewise with an e4m3 number for each weight.
    Fp8(Option<u16>),
    /// Activations that have been quantised for a product. No weights are stored so.
    Activations,
}

/// A number in a block by which its codes are multiplied.
#[derive(Debug, Clone, Copy)]
pub struct Factor {
    /// Its first byte.
    pub at: u32,
    pub stored_as: FactorType,
    /// The RMS of a block of random codes when it is 1. Where two factors add up, each has a share of that.
    pub rms: f32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FactorType {
    Half,
    /// An f16 that is spread over the high nibbles of every other byte.
    SpreadHalf,
    Bf16,
    /// A byte that holds the exponent field of an f32.
    Exponent,
    /// A byte that holds an e4m3 number, which is not negative.
    E4m3,
}

/// One row of the table.
pub(super) struct Layout {
    pub name: &'static str,
    /// The number of its type in a GGUF file.
    pub ggml: Option<u32>,
    pub block_elements: u64,
    pub block_bytes: u64,
    /// Decodes one element from the bytes of its block.
    pub decode: fn(Bytes, usize) -> f32,
    pub factors: &'static [Factor],
    pub code_rms: Option<f32>,
    pub codebook: Option<&'static LazyLock<Codebook>>,
}

impl Layout {
    fn using(self, codebook: &'static LazyLock<Codebook>) -> Self {
        Self { codebook: Some(codebook), ..self }
    }
}

const fn half(at: u32, rms: f32) -> Factor {
    Factor { at, stored_as: FactorType::Half, rms }
}

/// The RMS of random e2m1 numbers.
const E2M1_RMS: f32 = 2.9;
const MXFP4: &[Factor] = &[Factor { at: 0, stored_as: FactorType::Exponent, rms: E2M1_RMS }];
const NVFP4: &[Factor] = &{
    let first = Factor { at: 0, stored_as: FactorType::E4m3, rms: E2M1_RMS };
    [first, Factor { at: 1, ..first }, Factor { at: 2, ..first }, Factor { at: 3, ..first }]
};
const ACTIVATIONS: &[Factor] = &{
    let first = Factor { at: 130, stored_as: FactorType::Bf16, rms: 74.0 };
    [first, Factor { at: 134, ..first }, Factor { at: 138, ..first }, Factor { at: 142, ..first }]
};
const IQ1_M: &[Factor] = &[Factor { at: 49, stored_as: FactorType::SpreadHalf, rms: 7.2 }];

/// With a scale for each row there are no blocks, but shaders load a row 16 bytes at a time.
const ROW_GRANULE: u16 = 16;

impl Format {
    #[rustfmt::skip]
    pub(super) fn layout(self) -> Layout {
        let gguf = |name, number, block_elements, block_bytes, decode, factors| Layout {
            name, ggml: Some(number), block_elements, block_bytes, decode, factors, code_rms: None, codebook: None,
        };
        let scales_apart = |name, group: u16, bits: u64, decode, rms| Layout {
            ggml: None, code_rms: Some(rms), ..gguf(name, 0, group.into(), u64::from(group) * bits / 8, decode, &[])
        };
        match self {
            //                   name    number weights bytes  decoder            factors
            Self::F32 =>    gguf("f32",      0,   1,   4, floats::f32,       &[]),
            Self::F16 =>    gguf("f16",      1,   1,   2, floats::f16,       &[]),
            Self::Bf16 =>   gguf("bf16",    30,   1,   2, floats::bf16,      &[]),
            Self::Q4_0 =>   gguf("q4_0",     2,  32,  18, integers::q4_0,    const { &[half(0, 4.6)] }),
            Self::Q4_1 =>   gguf("q4_1",     3,  32,  20, integers::q4_1,    const { &[half(0, 9.8), half(2, 2.2)] }),
            Self::Q5_0 =>   gguf("q5_0",     6,  32,  22, integers::q5_0,    const { &[half(0, 9.3)] }),
            Self::Q5_1 =>   gguf("q5_1",     7,  32,  24, integers::q5_1,    const { &[half(0, 20.2), half(2, 2.2)] }),
            Self::Q8_0 =>   gguf("q8_0",     8,  32,  34, integers::q8_0,    const { &[half(0, 74.0)] }),
            Self::Q2K =>    gguf("q2_k",    10, 256,  84, k_quants::q2_k,    const { &[half(80, 18.4), half(82, 19.7)] }),
            Self::Q3K =>    gguf("q3_k",    11, 256, 110, k_quants::q3_k,    const { &[half(108, 43.4)] }),
            Self::Q4K =>    gguf("q4_k",    12, 256, 144, k_quants::q4_k,    const { &[half(0, 360.0), half(2, 80.0)] }),
            Self::Q5K =>    gguf("q5_k",    13, 256, 176, k_quants::q5_k,    const { &[half(0, 740.0), half(2, 80.0)] }),
            Self::Q6K =>    gguf("q6_k",    14, 256, 210, k_quants::q6_k,    const { &[half(208, 1370.0)] }),
            Self::Iq1S =>   gguf("iq1_s",   19, 256,  50, i_quants::iq1_s,   const { &[half(0, 7.2)] }).using(&codebook::IQ1),
            Self::Iq1M =>   gguf("iq1_m",   29, 256,  56, i_quants::iq1_m,   IQ1_M).using(&codebook::IQ1),
            Self::Iq2Xxs => gguf("iq2_xxs", 16, 256,  66, i_quants::iq2_xxs, const { &[half(0, 53.0)] }).using(&codebook::IQ2_XXS),
            Self::Iq2Xs =>  gguf("iq2_xs",  17, 256,  74, i_quants::iq2_xs,  const { &[half(0, 56.0)] }).using(&codebook::IQ2_XS),
            Self::Iq2S =>   gguf("iq2_s",   22, 256,  82, i_quants::iq2_s,   const { &[half(0, 56.0)] }).using(&codebook::IQ2_S),
            Self::Iq3Xxs => gguf("iq3_xxs", 18, 256,  98, i_quants::iq3_xxs, const { &[half(0, 141.0)] }).using(&codebook::IQ3_XXS),
            Self::Iq3S =>   gguf("iq3_s",   21, 256, 110, i_quants::iq3_s,   const { &[half(0, 140.0)] }).using(&codebook::IQ3_S),
            Self::Iq4Nl =>  gguf("iq4_nl",  20,  32,  18, i_quants::iq4_nl,  const { &[half(0, 67.0)] }).using(&codebook::IQ4),
            Self::Iq4Xs =>  gguf("iq4_xs",  23, 256, 136, i_quants::iq4_xs,  const { &[half(0, 1250.0)] }).using(&codebook::IQ4),
            Self::Tq1_0 =>  gguf("tq1_0",   34, 256,  54, ternary::tq1_0,    const { &[half(52, 0.82)] }),
            Self::Tq2_0 =>  gguf("tq2_0",   35, 256,  66, ternary::tq2_0,    const { &[half(64, 1.22)] }),
            Self::Mxfp4 =>  gguf("mxfp4",   39,  32,  17, floats::mxfp4,     MXFP4),
            Self::Nvfp4 =>  gguf("nvfp4",   40,  64,  36, floats::nvfp4,     NVFP4),
            //                                name    weights                     bits  decoder         RMS of codes
            Self::Int4(group) => scales_apart("int4", group,                        4, integers::int4, 4.6),
            Self::Int8(group) => scales_apart("int8", group.unwrap_or(ROW_GRANULE), 8, integers::int8, 74.0),
            Self::Fp8(group) =>  scales_apart("fp8",  group.unwrap_or(ROW_GRANULE), 8, floats::fp8,    100.0),
            Self::Activations => Layout { ggml: None, ..gguf("activations", 0, 128, 144, integers::activations, ACTIVATIONS) },
        }
    }
}
