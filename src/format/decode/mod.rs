//! The host's decoders. Each gives weight `i` of one block. The format's file in `shaders/formats/` describes its bytes.

pub mod floats;
pub mod i_quants;
pub mod integers;
pub mod k_quants;
pub mod ternary;

pub use self::floats::e4m3;

/// Gives the byte at a place within one block.
pub type Bytes<'a> = &'a dyn Fn(usize) -> u8;

/// The `count` bits from bit number `first` on, counted from the lowest bit of the byte `at`.
fn bits(byte: Bytes, at: usize, first: usize, count: usize) -> u16 {
    let covering = (first / 8..(first + count).div_ceil(8)).rev();
    let joined = covering.fold(0, |high, place| high << 8 | u32::from(byte(at + place)));
    (joined >> (first % 8) & ((1 << count) - 1)) as u16
}

/// The f16 at the byte `at`.
fn half(byte: Bytes, at: usize) -> f32 {
    half::f16::from_le_bytes([byte(at), byte(at + 1)]).to_f32()
}

/// The code of weight `i` among 32 that have the 16 bytes from `at`. The first 16 have the low nibbles.
fn split_nibble(byte: Bytes, at: usize, i: usize) -> u16 {
    bits(byte, at + i % 16, i / 16 % 2 * 4, 4)
}

/// The code of weight `i` among 256 that have the 64 bytes from `at`. In each half, those 32 apart share a byte.
fn split_pair(byte: Bytes, at: usize, i: usize) -> u16 {
    bits(byte, at + i / 128 * 32 + i % 32, i / 32 % 4 * 2, 2)
}
