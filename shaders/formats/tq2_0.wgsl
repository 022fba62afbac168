// GGUF's tq2_0. A block of 256 weights is 64 bytes of 2-bit codes and an f16 scale. A weight is (code − 1) · scale.

{% include "common/fields.wgsl" %}
{% include "common/bit_pairs.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    return (vec4<f32>(x_pairs4(block, i)) - 1.0) * x_half(x_word(block + 64u), block);
}

struct X_Bytes { pairs: X_Field, scale: u32, block: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_fetch_pairs(block, run), x_word(block + 64u), block, run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let scale = x_half(bytes.scale, bytes.block);
    return x_run_of_pairs(bytes.pairs, bytes.run, vec2(scale), vec2(scale));
}
