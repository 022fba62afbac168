//! GGUF's k-quants, in which each 16 or 32 weights have a small scale, and the block has a factor for those.

use super::{Bytes, bits, half, split_pair};

pub fn q2_k(byte: Bytes, i: usize) -> f32 {
    let [scale, least] = [0, 4].map(|first| f32::from(bits(byte, i / 16, first, 4)));
    half(byte, 80) * scale * f32::from(split_pair(byte, 16, i)) - half(byte, 82) * least
}

pub fn q3_k(byte: Bytes, i: usize) -> f32 {
    let group = i / 16;
    let scale = bits(byte, 96 + group % 8, group / 8 * 4, 4) | bits(byte, 104 + group % 4, group / 4 * 2, 2) << 4;
    let code = split_pair(byte, 32, i) | bits(byte, i % 32, i / 32, 1) << 2;
    half(byte, 108) * (f32::from(scale) - 32.0) * (f32::from(code) - 4.0)
}

/// A weight of q4_k or q5_k, whose blocks start alike. Its nibble is among those from the byte `nibbles` on.
fn with_minimum(byte: Bytes, i: usize, nibbles: usize, fifth_bit: u16) -> f32 {
    let group = i / 32;
    // The first four groups have six bits in one byte. The others have a nibble, and the two bits that those left.
    let [scale, least] = [0, 1].map(|which| match 4 + 4 * which + group % 4 {
        early if group < 4 => f32::from(bits(byte, early, 0, 6)),
        early => f32::from(bits(byte, 8 + group, 4 * which, 4) | bits(byte, early, 6, 2) << 4),
    });
    let code = bits(byte, nibbles + group / 2 * 32 + i % 32, group % 2 * 4, 4) | fifth_bit << 4;
    half(byte, 0) * scale * f32::from(code) - half(byte, 2) * least
}

pub fn q4_k(byte: Bytes, i: usize) -> f32 {
    with_minimum(byte, i, 16, 0)
}

pub fn q5_k(byte: Bytes, i: usize) -> f32 {
    with_minimum(byte, i, 48, bits(byte, 16 + i % 32, i / 32, 1))
}

pub fn q6_k(byte: Bytes, i: usize) -> f32 {
    let code = bits(byte, i / 128 * 64 + i % 64, i / 64 % 2 * 4, 4) | split_pair(byte, 128, i) << 4;
    half(byte, 208) * f32::from(byte(192 + i / 16).cast_signed()) * (f32::from(code) - 32.0)
}
