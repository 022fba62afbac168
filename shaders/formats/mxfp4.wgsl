// GGUF's mxfp4. A block of 32 weights is a byte of exponent and 16 bytes of nibbles, laid out as q4_0's are. A
// nibble is a sign and one of 0, ½, 1, 1½, 2, 3, 4 and 6. A weight is that times 2^(exponent − 127).

// Twice the numbers that four nibbles stand for.
fn {{ n }}_doubled(nibbles: vec4<u32>) -> vec4<f32> {
    let size = vec4<f32>((vec4(0xc8643210u) >> ((nibbles & vec4(7u)) * 4u)) & vec4(15u));
    return select(size, -size, (nibbles & vec4(8u)) != vec4(0u));
}

// Half the power of two. Exponents under 2 would make it subnormal, and give 0.
fn {{ n }}_scale(exponent: u32) -> f32 {
    return bitcast<f32>((max(exponent, 1u) - 1u) << 23u);
}

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    return {{ n }}_doubled({{ n }}_bytes(block + 1u + i % 16u) >> vec4(i / 16u % 2u * 4u)) * {{ n }}_scale({{ n }}_byte(block));
}

{% if keeps_subnormals %}
// A nibble is laid out as an f16 with fewer bits. This gives 2⁻¹⁴ times the two that lie at `shift` in the halves of `word`.
fn {{ n }}_pair(word: u32, shift: u32) -> vec2<f32> {
    let top = word << (12u - shift);
    return unpack2x16float((top & 0x80008000u) | ((top >> 3u) & 0x0e000e00u));
}

{% endif %}
fn {{ n }}_decode_run(fetched: {{ X }}_Bytes) -> {{ X }}_Run {
    let bytes = {{ n }}_words(fetched);
    let skipped = bytes.block % 4u * 8u;
    let words = ((vec4(bytes.first, bytes.rest.xyz) >> vec4(skipped)) >> vec4(8u)) | (bytes.rest << vec4(24u - skipped));
    let codes = array(
{% for quad in range(8) %}
{% set word = "words[" ~ quad % 4 ~ "]" %}
{% set shift = quad // 4 * 4 %}
{% if keeps_subnormals %}
        vec4({{ n }}_pair({{ word }}, {{ shift }}u), {{ n }}_pair({{ word }}, {{ shift + 8 }}u)).xzyw,
{% else %}
        {{ n }}_doubled(vec4({{ word }}) >> (vec4(0u, 8u, 16u, 24u) + {{ shift }}u)),
{% endif %}
{% endfor %}
    );
    let scale = {{ n }}_scale((bytes.first >> skipped) & 0xffu);
    return {{ X }}_Run(codes, vec2(scale{{ " * 0x1p15f" if keeps_subnormals else "" }}), vec2(0.0));
}
