// GGUF's q5_1. A block of 32 weights is an f16 scale, an f16 minimum, a word of fifth bits and 16 bytes of nibbles. A
// weight is code · scale + minimum.

{% with words = 2 %}{% include "common/block_loads.wgsl" %}{% endwith %}
{% include "common/five_bits.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let factors = x_word(block);
    return x_five_bits(block + 4u, i) * x_half(factors, 0u) + x_half(factors, 2u);
}

struct X_Bytes { head: vec2<u32>, nibbles: vec4<u32> }

fn x_fetch_run(i: u32) -> X_Bytes {
    let head = i / 32u * 3u;
    return X_Bytes(x_stored(head), vec4(x_stored(head + 1u), x_stored(head + 2u)));
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let scale = x_half(bytes.head.x, 0u);
    return x_run_of_bytes(x_all_codes(bytes.nibbles, bytes.head.y), vec2(31u), vec2(scale), vec2(-x_half(bytes.head.x, 2u)));
}
