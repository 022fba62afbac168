// GGUF's q2_k. A block of 256 weights is a byte for each 16 of them, 64 bytes of 2-bit codes, and two f16 factors. Such
// a byte has a scale in its low nibble and a minimum in its high one. A weight is code · scale · the first factor −
// minimum · the second.

{% include "common/fields.wgsl" %}
{% include "common/bit_pairs.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let own = x_byte(block + i / 16u % 16u);
    let factors = x_word(block + 80u);
    return vec4<f32>(x_pairs4(block + 16u, i)) * (f32(own & 15u) * x_half(factors, 0u)) - f32(own >> 4u) * x_half(factors, 2u);
}

struct X_Bytes { pairs: X_Field, scales: u32, factors: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_fetch_pairs(block + 16u, run), x_word(block + run / 2u * 4u), x_word(block + 80u), run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let own = bytes.scales >> (bytes.run % 2u * 8u);
    let scales = x_codes(own, 0x0fu).xz * (x_half(bytes.factors, 0u) * (1.0 / X_UNIT));
    let minima = x_codes(own, 0xf0u).xz * (x_half(bytes.factors, 2u) * (0.0625 / X_UNIT));
    return x_run_of_pairs(bytes.pairs, bytes.run, scales, minima);
}
