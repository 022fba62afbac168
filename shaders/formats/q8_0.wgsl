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
    return {{ X }}_Bytes({{ n }}[first], {{ n }}[first + 1u], {{ n }}[(block + 33u) / 16u], {{ n }}_word(block), block);
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
    let first = {{ n }}_realign(bytes.low, bytes.middle, bytes.block + 2u) ^ vec4(0x80808080u);
    let second = {{ n }}_realign(bytes.middle, bytes.high, bytes.block + 2u) ^ vec4(0x80808080u);
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes({{ "first" if quad < 4 else "second" }}[{{ quad % 4 }}], 255u),
{% endfor %}
    );
    let scale = vec2({{ n }}_half(bytes.scale, bytes.block));
    return {{ X }}_Run(codes, scale * (1.0 / {{ X }}_UNIT), 128.0 * scale);
}
