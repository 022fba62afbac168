// The weights of ONNX's MatMulNBits. Each byte holds two codes, the earlier in its low nibble. The scale of each
// group of weights is in an operand of its own. A weight is (code − 8) · scale.

fn {{ n }}_scale(i: u32) -> f32 {
    return f32({{ n }}_scales_load({{ X }}_SCALES_OFFSET + (i - {{ X }}_OFFSET) / {{ X }}_BLOCK_WEIGHTS));
}

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let codes = (vec4({{ n }}_word(i / 2u)) >> (i % 8u * 4u + vec4(0u, 4u, 8u, 12u))) & vec4(15u);
    return (vec4<f32>(codes) - 8.0) * {{ n }}_scale(i);
}

struct {{ X }}_Bytes { words: vec4<u32>, scale: vec2<f32> }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
{% if x.blocks.elements >= 32 %}
    return {{ X }}_Bytes({{ n }}[i / 32u], vec2({{ n }}_scale(i)));
{% else %}
    // With groups of 16 a row may end in the middle of a run, whose first half then stands in for its second.
    let later = select(i, i + 16u, (i - {{ X }}_OFFSET) % {{ X }}_LD + 16u < {{ X }}_COLS);
    let words = vec4({{ n }}_word(i / 2u), {{ n }}_word(i / 2u + 4u), {{ n }}_word(later / 2u), {{ n }}_word(later / 2u + 4u));
    return {{ X }}_Bytes(words, vec2({{ n }}_scale(i), {{ n }}_scale(later)));
{% endif %}
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
{% for word in range(4) %}
    let even{{ word }} = {{ n }}_codes(bytes.words[{{ word }}], 15u);
    let odd{{ word }} = {{ n }}_codes(bytes.words[{{ word }}] >> 4u, 15u);
{% endfor %}
    let codes = array(
{% for word in range(4) %}
        vec4(even{{ word }}.xy, odd{{ word }}.xy).xzyw, vec4(even{{ word }}.zw, odd{{ word }}.zw).xzyw,
{% endfor %}
    );
    return {{ X }}_Run(codes, bytes.scale * (1.0 / {{ X }}_UNIT), 8.0 * bytes.scale);
}
