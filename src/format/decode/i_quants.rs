//! GGUF's i-quants, whose codes pick entries of a codebook.

use super::{Bytes, bits, half, split_nibble};
use crate::format::codebook::{IQ1, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS, IQ4};

/// iq1 moves each weight by this much, up or down.
const SHIFT: f32 = 0.125;

fn sign(bit: u16) -> f32 {
    if bit == 0 { 1.0 } else { -1.0 }
}

/// The sign of weight `i`, where eight weights store `seven` signs. The last makes the number of negative ones even.
fn paired_sign(seven: u16, i: usize) -> f32 {
    sign((seven | (seven.count_ones() as u16) << 7) >> (i % 8) & 1)
}

fn odd(scale: u16) -> f32 {
    f32::from(2 * scale + 1)
}

pub fn iq1_s(byte: Bytes, i: usize) -> f32 {
    let head = 34 + i / 32 * 2;
    let entry = u16::from(byte(2 + i / 8)) | bits(byte, head, i / 8 % 4 * 3, 3) << 8;
    let level = IQ1.number(entry.into(), i) - 1.0;
    half(byte, 0) * odd(bits(byte, head, 12, 3)) * (level + SHIFT * sign(bits(byte, head, 15, 1)))
}

pub fn iq1_m(byte: Bytes, i: usize) -> f32 {
    let factor = half::f16::from_bits((0..4).map(|piece| bits(byte, 49 + 2 * piece, 4, 4) << (4 * piece)).sum());
    let scale = bits(byte, 48 + i / 64 * 2, i / 16 % 4 * 3, 3);
    let entry = u16::from(byte(i / 8)) | bits(byte, 32, i / 8 * 4, 3) << 8;
    let level = IQ1.number(entry.into(), i) - 1.0;
    factor.to_f32() * odd(scale) * (level + SHIFT * sign(bits(byte, 32, i / 8 * 4 + 3, 1)))
}

pub fn iq2_xxs(byte: Bytes, i: usize) -> f32 {
    let (group, eight) = (2 + i / 32 * 8, i / 8 % 4);
    let scale = half(byte, 0) * odd(bits(byte, group + 4, 28, 4)) / 8.0;
    scale * IQ2_XXS.number(byte(group + eight).into(), i) * paired_sign(bits(byte, group + 4, 7 * eight, 7), i)
}

pub fn iq2_xs(byte: Bytes, i: usize) -> f32 {
    let (code, scale) = (2 + i / 8 * 2, half(byte, 0) * odd(bits(byte, 66, i / 16 * 4, 4)) / 8.0);
    scale * IQ2_XS.number(bits(byte, code, 0, 9).into(), i) * paired_sign(bits(byte, code, 9, 7), i)
}

pub fn iq2_s(byte: Bytes, i: usize) -> f32 {
    let entry = u16::from(byte(2 + i / 8)) | bits(byte, 66, i / 8 * 2, 2) << 8;
    let scale = half(byte, 0) * odd(bits(byte, 74, i / 16 * 4, 4)) / 8.0;
    scale * IQ2_S.number(entry.into(), i) * sign(bits(byte, 34, i, 1))
}

pub fn iq3_xxs(byte: Bytes, i: usize) -> f32 {
    let head = 66 + i / 32 * 4;
    let scale = half(byte, 0) * odd(bits(byte, head, 28, 4)) / 4.0;
    scale * IQ3_XXS.number(byte(2 + i / 4).into(), i) * paired_sign(bits(byte, head, i / 8 % 4 * 7, 7), i)
}

pub fn iq3_s(byte: Bytes, i: usize) -> f32 {
    let entry = u16::from(byte(2 + i / 4)) | bits(byte, 66, i / 4, 1) << 8;
    half(byte, 0) * odd(bits(byte, 106, i / 32 * 4, 4)) * IQ3_S.number(entry.into(), i) * sign(bits(byte, 74, i, 1))
}

pub fn iq4_nl(byte: Bytes, i: usize) -> f32 {
    half(byte, 0) * IQ4.number(split_nibble(byte, 2, i).into(), i)
}

pub fn iq4_xs(byte: Bytes, i: usize) -> f32 {
    let group = i / 32;
    let scale = bits(byte, 4, 4 * group, 4) | bits(byte, 2, 2 * group, 2) << 4;
    half(byte, 0) * (f32::from(scale) - 32.0) * IQ4.number(split_nibble(byte, 8 + 16 * group, i).into(), i)
}
