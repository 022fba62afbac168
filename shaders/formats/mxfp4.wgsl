// GGUF's mxfp4. A block of 32 weights is a byte of exponent and 16 bytes of nibbles, laid out as q4_0's are. A
// nibble is a sign and one of 0, ½, 1, 1½, 2, 3, 4 and 6. A weight is that times 2^(exponent − 127).

{% include "common/short_blocks.wgsl" %}

const X_APART = 16u;

// Twice the numbers that four nibbles stand for.
fn x_doubled(nibbles: vec4<u32>) -> vec4<f32> {
    let size = vec4<f32>((vec4(0xc8643210u) >> ((nibbles & vec4(7u)) * 4u)) & vec4(15u));
    return select(size, -size, (nibbles & vec4(8u)) != vec4(0u));
}

// Half the power of two. Exponents under 2 would make it subnormal, and give 0.
fn x_scale(exponent: u32) -> f32 {
    return bitcast<f32>((max(exponent, 1u) - 1u) << 23u);
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    return x_doubled(x_bytes(block + 1u + i % 16u) >> vec4(i / 16u % 2u * 4u)) * x_scale(x_byte(block));
}

// A nibble is laid out as an f16 with fewer bits. This gives 2⁻¹⁴ times the two that lie at `shift` in the halves of `word`.
fn x_pair(word: u32, shift: u32) -> vec2<f32> {
    let top = word << (12u - shift);
    return unpack2x16float((top & 0x80008000u) | ((top >> 3u) & 0x0e000e00u));
}

fn x_decode_run(fetched: X_Bytes) -> X_Run {
    let bytes = x_words(fetched);
    let skipped = bytes.block % 4u * 8u;
    let words = ((vec4(bytes.first, bytes.rest.xyz) >> vec4(skipped)) >> vec4(8u)) | (bytes.rest << vec4(24u - skipped));
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        let word = words[quad % 4u];
        const SHIFT = quad / 4u * 4u;
        if X_KEEPS_SUBNORMALS {
            codes[quad] = vec4(x_pair(word, SHIFT), x_pair(word, SHIFT + 8u)).xzyw;
        } else {
            codes[quad] = x_doubled(vec4(word) >> (vec4(0u, 8u, 16u, 24u) + SHIFT));
        }
    }
    let scale = x_scale((bytes.first >> skipped) & 0xffu);
    return X_Run(codes, vec2(scale * select(1.0, 0x1p15f, X_KEEPS_SUBNORMALS)), vec2(0.0));
}
