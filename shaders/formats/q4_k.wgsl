// GGUF's q4_k. A block of 256 weights is two f16 factors, 12 bytes that hold a 6-bit scale and a 6-bit minimum for
// each group of 32, and 128 bytes of codes. A pair of groups shares 32 bytes: the first has the low nibbles. A weight
// is code · scale · the first factor − minimum · the second.

{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}
{% include "common/six_bit_scales.wgsl" %}

const X_APART = 32u;

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let pair = i / 64u % 4u;
    let word = x_word(block + 16u + pair * 32u + i % 32u) >> (i / 32u % 2u * 4u);
    let both = x_factors(x_stored(block / 16u), pair);
    let factors = select(both.yw, both.xz, i % 64u < 32u);
    return vec4<f32>((vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(15u)) * factors.x - factors.y;
}

struct X_Bytes { head: vec4<u32>, nibbles: vec4<u32>, pair: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let head = i / 256u * 9u;
    return X_Bytes(x_stored(head), x_stored(head + 1u + i / 32u % 8u), i / 64u % 4u);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let factors = x_factors(bytes.head, bytes.pair);
    return x_run_of_bytes(array(bytes.nibbles, bytes.nibbles), vec2(0x0fu, 0xf0u), factors.xy, factors.zw);
}
