// GGUF's q8_0. A block of 32 weights is an f16 scale and 32 signed bytes. A weight is its byte times the scale.

{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}

const X_APART = 16u;

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let codes = x_bytes(block + 2u + i % 32u) ^ vec4(128u);
    return (vec4<f32>(codes) - 128.0) * x_half(x_word(block), block);
}

struct X_Bytes { low: vec4<u32>, middle: vec4<u32>, high: vec4<u32>, scale: u32, block: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let first = (block + 2u) / 16u;
{% if x.asked_width == 32 %}
    // The scale lies in the first vector, unless the codes fill two exactly. Then the third load is free to fetch it.
    return X_Bytes(x_stored(first), x_stored(first + 1u), x_stored(select(first + 2u, first - 1u, block % 16u == 14u)), 0u, block);
{% else %}
    return X_Bytes(x_stored(first), x_stored(first + 1u), x_stored((block + 33u) / 16u), x_word(block), block);
{% endif %}
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let words = array(
        x_realign(bytes.low, bytes.middle, bytes.block + 2u) ^ vec4(0x80808080u),
        x_realign(bytes.middle, bytes.high, bytes.block + 2u) ^ vec4(0x80808080u),
    );
{% if x.asked_width == 32 %}
    let pair = select(bytes.low.xy, bytes.low.zw, (bytes.block & 8u) != 0u);
    let word = select(select(pair.x, pair.y, (bytes.block & 4u) != 0u), bytes.high.w, bytes.block % 16u == 14u);
{% else %}
    let word = bytes.scale;
{% endif %}
    let scale = vec2(x_half(word, bytes.block));
    return x_run_of_bytes(words, vec2(255u), scale, 128.0 * scale);
}
