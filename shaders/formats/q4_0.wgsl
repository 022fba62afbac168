// GGUF's q4_0. A block of 32 weights is an f16 scale and 16 bytes. Their low nibbles are the codes of the first
// 16 weights, and their high nibbles those of the rest. A weight is (code − 8) · scale.

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    let codes = ({{ n }}_bytes(block + 2u + i % 16u) >> vec4(i / 16u % 2u * 4u)) & vec4(15u);
    return (vec4<f32>(codes) - 8.0) * {{ n }}_half({{ n }}_word(block), block);
}

fn {{ n }}_decode_run(fetched: {{ X }}_Bytes) -> {{ X }}_Run {
    let bytes = {{ n }}_words(fetched);
    let shifted = (vec4(bytes.first, bytes.rest.xyz) >> vec4(16u)) | (bytes.rest << vec4(16u));
    let words = select(bytes.rest, shifted, bytes.block % 4u == 0u);
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes(words[{{ quad % 4 }}], {{ "0x0fu" if quad < 4 else "0xf0u" }}),
{% endfor %}
    );
    // The high nibbles stay where they are, and count 16 times as much.
    let scale = {{ n }}_half(bytes.first, bytes.block);
    return {{ X }}_Run(codes, scale * (vec2(1.0, 0.0625) / {{ X }}_UNIT), vec2(8.0 * scale));
}
