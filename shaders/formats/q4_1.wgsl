// GGUF's q4_1. A block of 32 weights is an f16 scale, an f16 minimum and 16 bytes of nibbles, laid out as q4_0's are. A
// weight is code · scale + minimum.

{% include "common/short_blocks.wgsl" %}

const X_APART = 16u;

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let codes = (vec4(x_word(block + 4u + i % 16u)) >> (vec4(0u, 8u, 16u, 24u) + i / 16u % 2u * 4u)) & vec4(15u);
    let factors = x_word(block);
    return vec4<f32>(codes) * x_half(factors, 0u) + x_half(factors, 2u);
}

fn x_decode_run(fetched: X_Bytes) -> X_Run {
    let bytes = x_words(fetched);
    let factors = vec2(x_half(bytes.first, 0u), x_half(bytes.first, 2u));
    return x_run_of_bytes(array(bytes.rest, bytes.rest), vec2(0x0fu, 0xf0u), vec2(factors.x), vec2(-factors.y));
}
