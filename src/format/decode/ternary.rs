//! GGUF's formats for weights that are −1, 0 or 1 times a scale.

use super::{Bytes, half, split_pair};

pub fn tq1_0(byte: Bytes, i: usize) -> f32 {
    let (at, digit) = match i {
        ..160 => (i % 32, i / 32),
        160..240 => (32 + i % 16, (i - 160) / 16),
        _ => (48 + i % 4, (i - 240) / 4),
    };
    let fraction = byte(at).wrapping_mul([1, 3, 9, 27, 81][digit]);
    half(byte, 52) * (f32::from((3 * u16::from(fraction)) >> 8) - 1.0)
}

pub fn tq2_0(byte: Bytes, i: usize) -> f32 {
    half(byte, 64) * (f32::from(split_pair(byte, 0, i)) - 1.0)
}
