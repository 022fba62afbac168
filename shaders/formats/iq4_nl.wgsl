// GGUF's iq4_nl. A block of 32 weights is an f16 scale and 16 bytes of nibbles. A weight is its nibble's level times
// the scale.

{% include "common/short_blocks.wgsl" %}
{% include "common/nibble_levels.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    return x_levels4(block + 2u, i) * x_half(x_word(block), block);
}

fn x_decode_run(fetched: X_Bytes) -> X_Run {
    let bytes = x_words(fetched);
    let shifted = (vec4(bytes.first, bytes.rest.xyz) >> vec4(16u)) | (bytes.rest << vec4(16u));
    return x_run_of(select(bytes.rest, shifted, bytes.block % 4u == 0u), x_half(bytes.first, bytes.block));
}
