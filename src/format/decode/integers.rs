//! Formats whose weights are whole numbers times one scale.

use super::{Bytes, bits, half, split_nibble};

pub fn q4_0(byte: Bytes, i: usize) -> f32 {
    (f32::from(split_nibble(byte, 2, i)) - 8.0) * half(byte, 0)
}

pub fn q4_1(byte: Bytes, i: usize) -> f32 {
    f32::from(split_nibble(byte, 4, i)) * half(byte, 0) + half(byte, 2)
}

/// A code whose fifth bit is in the word at `at`, and whose other bits follow that word.
fn five_bits(byte: Bytes, at: usize, i: usize) -> f32 {
    f32::from(bits(byte, at, i, 1) << 4 | split_nibble(byte, at + 4, i))
}

pub fn q5_0(byte: Bytes, i: usize) -> f32 {
    (five_bits(byte, 2, i) - 16.0) * half(byte, 0)
}

pub fn q5_1(byte: Bytes, i: usize) -> f32 {
    five_bits(byte, 4, i) * half(byte, 0) + half(byte, 2)
}

pub fn q8_0(byte: Bytes, i: usize) -> f32 {
    int8(byte, 2 + i) * half(byte, 0)
}

pub fn int4(byte: Bytes, i: usize) -> f32 {
    f32::from(bits(byte, 0, 4 * i, 4)) - 8.0
}

pub fn int8(byte: Bytes, i: usize) -> f32 {
    byte(i).cast_signed().into()
}

pub fn activations(block: Bytes, index: usize) -> f32 {
    let scale = 130 + index / 32 * 4;
    f32::from(block(index) as i8) * half::bf16::from_le_bytes([block(scale), block(scale + 1)]).to_f32()
}
