// GGUF's tq1_0. A block of 256 weights is 52 bytes of codes and an f16 scale. A byte is a fraction of 256, whose digits
// in base 3 are the codes. The first 32 bytes have five digits each, for weights that are 32 apart. The next 16 have
// five for weights 16 apart, and the last 4 have four for weights 4 apart. A weight is (code − 1) · scale.

{% include "common/fields.wgsl" %}

const X_APART = 16u;

// Three to the power of `digit`, which is at most 4.
fn x_power(digit: u32) -> u32 {
    return select((0x1b090301u >> (digit % 4u * 8u)) & 255u, 81u, digit == 4u);
}

// One digit of each byte of `word`, times 256 · X_UNIT. Multiplying by `power` drops the digits before it.
fn x_digits(word: u32, power: u32) -> vec4<f32> {
    let even = (((word & 0x00ff00ffu) * power) & 0x00ff00ffu) * 3u;
    let odd = ((((word >> 8u) & 0x00ff00ffu) * power) & 0x00ff00ffu) * 3u;
    if X_KEEPS_SUBNORMALS {
        return vec4(unpack2x16float(even & 0x03000300u), unpack2x16float(odd & 0x03000300u)).xzyw;
    } else {
        return vec4<f32>(vec4(even, odd, even >> 16u, odd >> 16u) & vec4(0x300u)) * X_UNIT;
    }
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let j = i % 256u;
    // The byte and the digit.
    let late = select(vec2(48u, j / 4u % 4u), vec2(32u + j % 16u, j / 16u - 10u), j < 240u);
    let at = select(late, vec2(j % 32u, j / 32u), j < 160u);
    let codes = x_digits(x_any_word(block + at.x), x_power(at.y)) * (0x1p-8f / X_UNIT);
    return (codes - 1.0) * x_half(x_word(block + 52u), block);
}

struct X_Bytes { first: X_Field, second: X_Field, scale: u32, block: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    // The second half of the last run has only the last 4 bytes, which end this field.
    let at = block + select(vec2(32u, select(32u, 36u, run == 7u)), vec2(0u, 16u), run < 5u);
    return X_Bytes(x_fetch_field(at.x, 16u), x_fetch_field(at.y, 16u), x_word(block + 52u), block, run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let is_early = bytes.run < 5u;
    let power = x_power(select(2u * bytes.run - 10u, bytes.run, is_early));
    let first = x_field(bytes.first);
    let second = x_field(bytes.second);
    let words = select(second, second.wwww, bytes.run == 7u);
    let powers = select(vec4(select(3u * power, power, is_early)), vec4(1u, 3u, 9u, 27u), bytes.run == 7u);
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 4u; quad++) { // unroll
        codes[quad] = x_digits(first[quad], power);
        codes[quad + 4u] = x_digits(words[quad], powers[quad]);
    }
    let scale = vec2(x_half(bytes.scale, bytes.block));
    return x_run_of_numbers(codes, 256.0 * X_UNIT, scale * (0x1p-8f / X_UNIT), scale);
}
