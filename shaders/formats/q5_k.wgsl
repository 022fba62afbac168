// GGUF's q5_k. A block of 256 weights is that of q4_k, with 32 more bytes before the nibbles. Each of those has the
// fifth bit of one weight of every group of 32.

{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}
{% include "common/six_bit_scales.wgsl" %}

const X_APART = 32u;

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let pair = i / 64u % 4u;
    let low = x_word(block + 48u + pair * 32u + i % 32u) >> (i / 32u % 2u * 4u);
    let high = x_word(block + 16u + i % 32u) >> (i / 32u % 8u);
    let word = (low & 0x0f0f0f0fu) | ((high & 0x01010101u) << 4u);
    let both = x_factors(x_stored(block / 16u), pair);
    let factors = select(both.yw, both.xz, i % 64u < 32u);
    return x_codes(word, 31u) * (factors.x * (1.0 / X_UNIT)) - factors.y;
}

struct X_Bytes { head: vec4<u32>, fifths: vec4<u32>, nibbles: vec4<u32>, pair: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let head = i / 256u * 11u;
    return X_Bytes(x_stored(head), x_stored(head + 1u + i / 32u % 2u), x_stored(head + 3u + i / 32u % 8u), i / 64u % 4u);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let high = bytes.fifths >> vec4(2u * bytes.pair);
    let words = array(
        (bytes.nibbles & vec4(0x0f0f0f0fu)) | ((high << vec4(4u)) & vec4(0xf0f0f0f0u)),
        ((bytes.nibbles >> vec4(4u)) & vec4(0x0f0f0f0fu)) | ((high << vec4(3u)) & vec4(0xf0f0f0f0u)),
    );
    let factors = x_factors(bytes.head, bytes.pair);
    return x_run_of_bytes(words, vec2(31u), factors.xy, factors.zw);
}
