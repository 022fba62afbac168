// GGUF's q5_0. A block of 32 weights is an f16 scale, a word of fifth bits and 16 bytes of nibbles. A weight is (code −
// 16) · scale.

{% include "common/fields.wgsl" %}
{% include "common/five_bits.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    return (x_five_bits(block + 2u, i) - 16.0) * x_half(x_word(block), block);
}

struct X_Bytes { head: vec2<u32>, nibbles: X_Field, block: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    return X_Bytes(vec2(x_word(block), x_word(block + 4u)), x_fetch_field(block + 6u, 16u), block);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let fifths = select(bytes.head.y, (bytes.head.x >> 16u) | (bytes.head.y << 16u), bytes.block % 4u == 0u);
    let scale = vec2(x_half(bytes.head.x, bytes.block));
    return x_run_of_bytes(x_all_codes(x_field(bytes.nibbles), fifths), vec2(31u), scale, 16.0 * scale);
}
