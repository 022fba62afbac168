//! Formats whose weights are floating-point numbers.

use super::{Bytes, bits, half, split_nibble};

pub fn f32(byte: Bytes, _: usize) -> f32 {
    f32::from_le_bytes([0, 1, 2, 3].map(byte))
}

pub fn f16(byte: Bytes, _: usize) -> f32 {
    half(byte, 0)
}

pub fn bf16(byte: Bytes, _: usize) -> f32 {
    half::bf16::from_le_bytes([byte(0), byte(1)]).to_f32()
}

/// A sign, four bits of exponent and three of fraction. The two codes that stand for NaN are read as ±480.
pub fn e4m3(code: u8) -> f32 {
    let (exponent, fraction) = (code >> 3 & 15, f32::from(code & 7));
    let size = if exponent == 0 { 2.0 * fraction } else { (8.0 + fraction) * f32::from(1u16 << exponent) } / 1024.0;
    if code < 128 { size } else { -size }
}

fn e2m1(code: u16) -> f32 {
    let size = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(code & 7)];
    if code < 8 { size } else { -size }
}

pub fn fp8(byte: Bytes, i: usize) -> f32 {
    e4m3(byte(i))
}

pub fn mxfp4(byte: Bytes, i: usize) -> f32 {
    f32::from_bits(u32::from(byte(0)) << 23) * e2m1(split_nibble(byte, 1, i))
}

pub fn nvfp4(byte: Bytes, i: usize) -> f32 {
    let scale = match byte(i / 16) {
        0x7f => 0.0,
        code => e4m3(code & 0x7f),
    };
    scale * e2m1(bits(byte, 4 + i / 16 * 8 + i % 8, i / 8 % 2 * 4, 4))
}
