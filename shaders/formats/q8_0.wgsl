// GGUF's q8_0. A block of 32 weights is an f16 scale and 32 signed bytes. A weight is its byte times the scale.

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    let codes = {{ n }}_bytes(block + 2u + i % 32u) ^ vec4(128u);
    return (vec4<f32>(codes) - 128.0) * {{ n }}_half({{ n }}_word(block), block);
}

struct {{ X }}_Bytes { low: vec4<u32>, middle: vec4<u32>, high: vec4<u32>, scale: u32, block: u32 }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let block = {{ n }}_block_of(i);
    let first = (block + 2u) / 16u;
{% if x.asked_width == 32 %}
    // The scale lies in the first vector, unless the codes fill two exactly. Then the third load is free to fetch it.
    return {{ X }}_Bytes({{ n }}[first], {{ n }}[first + 1u], {{ n }}[select(first + 2u, first - 1u, block % 16u == 14u)], 0u, block);
{% else %}
    return {{ X }}_Bytes({{ n }}[first], {{ n }}[first + 1u], {{ n }}[(block + 33u) / 16u], {{ n }}_word(block), block);
{% endif %}
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
    let first = {{ n }}_realign(bytes.low, bytes.middle, bytes.block + 2u) ^ vec4(0x80808080u);
    let second = {{ n }}_realign(bytes.middle, bytes.high, bytes.block + 2u) ^ vec4(0x80808080u);
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes({{ "first" if quad < 4 else "second" }}[{{ quad % 4 }}], 255u),
{% endfor %}
    );
{% if x.asked_width == 32 %}
    let pair = select(bytes.low.xy, bytes.low.zw, (bytes.block & 8u) != 0u);
    let word = select(select(pair.x, pair.y, (bytes.block & 4u) != 0u), bytes.high.w, bytes.block % 16u == 14u);
{% endif %}
    let scale = vec2({{ n }}_half({{ "word" if x.asked_width == 32 else "bytes.scale" }}, bytes.block));
    return {{ X }}_Run(codes, scale * (1.0 / {{ X }}_UNIT), 128.0 * scale);
}
