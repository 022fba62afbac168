// GGUF's nvfp4. A block of 64 weights is an e4m3 scale for each 16 of them, and then 8 bytes for each 16. The first 8
// of those weights have the low nibbles. A weight is its nibble, as an e2m1 number, times its scale.

{% include "common/fields.wgsl" %}
{% include "common/small_floats.wgsl" %}

const X_APART = 16u;

// The scales in the two low bytes of `word`, over X_E2M1_UNIT. They have no sign, and the code of NaN stands for 0.
fn x_two_scales(word: u32) -> vec2<f32> {
    let sizes = x_e4m3(word & 0x7f7fu).xy * (1.0 / (X_E4M3_UNIT * X_E2M1_UNIT));
    return select(sizes, vec2(0.0), (vec2(word) & vec2(0xffu, 0xff00u)) == vec2(0x7fu, 0x7f00u));
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let group = i / 16u % 4u;
    return x_e2m1(x_word(block + 4u + 8u * group + i % 8u), i / 8u % 2u * 4u) * x_two_scales(x_byte(block + group)).x;
}

struct X_Bytes { nibbles: X_Field, scales: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 2u;
    return X_Bytes(x_fetch_field(block + 4u + 16u * run, 16u), x_word(block), run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let words = x_field(bytes.nibbles);
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_e2m1(words[quad / 4u * 2u + quad % 2u], quad / 2u % 2u * 4u);
    }
    return x_run_of_numbers(codes, 0.5 * X_E2M1_UNIT, x_two_scales(bytes.scales >> (16u * bytes.run)), vec2(0.0));
}
