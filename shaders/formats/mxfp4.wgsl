// GGUF's mxfp4. A block of 32 weights is a byte of exponent and 16 bytes of nibbles, laid out as q4_0's are. A
// nibble is a sign and one of 0, ½, 1, 1½, 2, 3, 4 and 6. A weight is that times 2^(exponent − 127).

{% include "common/short_blocks.wgsl" %}
{% include "common/small_floats.wgsl" %}

const X_APART = 16u;

// Half the power of two. Exponents under 2 would make it subnormal, and give 0.
fn x_scale(exponent: u32) -> f32 {
    return bitcast<f32>((max(exponent, 1u) - 1u) << 23u);
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let word = x_any_word(block + 1u + i % 16u);
    return x_e2m1(word, i / 16u % 2u * 4u) * (2.0 / X_E2M1_UNIT) * x_scale(x_byte(block));
}

fn x_decode_run(fetched: X_Bytes) -> X_Run {
    let bytes = x_words(fetched);
    let skipped = bytes.block % 4u * 8u;
    let words = ((vec4(bytes.first, bytes.rest.xyz) >> vec4(skipped)) >> vec4(8u)) | (bytes.rest << vec4(24u - skipped));
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_e2m1(words[quad % 4u], quad / 4u * 4u);
    }
    let scale = x_scale((bytes.first >> skipped) & 0xffu);
    return x_run_of_numbers(codes, 0.5 * X_E2M1_UNIT, vec2(scale * (2.0 / X_E2M1_UNIT)), vec2(0.0));
}
