// The weights of ONNX's MatMulNBits. Each byte holds two codes, the earlier in its low nibble. The scale of each
// group of weights is in an operand of its own. A weight is (code − 8) · scale.

{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}

const X_APART = 16u;

fn x_scale(i: u32) -> f32 {
    return f32(x_scales_load(X_SCALES_OFFSET + (i - X_OFFSET) / X_BLOCK_WEIGHTS));
}

fn x_decode4(i: u32) -> vec4<f32> {
    let codes = (vec4(x_word(i / 2u)) >> (i % 8u * 4u + vec4(0u, 4u, 8u, 12u))) & vec4(15u);
    return (vec4<f32>(codes) - 8.0) * x_scale(i);
}

struct X_Bytes { words: vec4<u32>, scale: vec2<f32> }

fn x_fetch_run(i: u32) -> X_Bytes {
{% if x.blocks.elements >= 32 %}
    return X_Bytes(x_stored(i / 32u), vec2(x_scale(i)));
{% else %}
    // With groups of 16 a row may end in the middle of a run, whose first half then stands in for its second.
    let later = select(i, i + 16u, (i - X_OFFSET) % X_LD + 16u < X_COLS);
    let words = vec4(x_word(i / 2u), x_word(i / 2u + 4u), x_word(later / 2u), x_word(later / 2u + 4u));
    return X_Bytes(words, vec2(x_scale(i), x_scale(later)));
{% endif %}
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    var codes: array<vec4<f32>, 8>;
    for (var word = 0u; word < 4u; word++) { // unroll
        let even = x_codes(bytes.words[word], 15u);
        let odd = x_codes(bytes.words[word] >> 4u, 15u);
        codes[2u * word] = vec4(even.xy, odd.xy).xzyw;
        codes[2u * word + 1u] = vec4(even.zw, odd.zw).xzyw;
    }
    return x_run_of_numbers(codes, X_UNIT, bytes.scale * (1.0 / X_UNIT), 8.0 * bytes.scale);
}
