// GGUF's iq3_s. Each 4 weights have a 9-bit number that picks their sizes from the codebook. A block of 256 is an f16
// factor, the low bytes of those numbers, their high bits, a sign for each weight, and a 4-bit scale for each 32
// weights. A weight is ± size · (2 · scale + 1) · factor.

{% include "common/fields.wgsl" %}
{% include "common/signs.wgsl" %}

const X_APART = 16u;
alias X_Entry = u32;
const X_ENTRY_BYTES = 4u;
const X_ENTRIES = 512u;
{% include "common/codebook.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    let high = (x_byte(block + 66u + run) >> (i / 4u % 8u)) & 1u;
    let sizes = x_codebook[x_byte(block + 2u + i / 4u % 64u) + 256u * high];
    let scale = x_odd(x_byte(block + 106u + run / 2u) >> (run % 2u * 4u));
    return x_signed(sizes, x_byte(block + 74u + i / 8u % 32u), i % 8u) * (scale * x_half(x_word(block), block) * (1.0 / X_UNIT));
}

struct X_Bytes { low: X_Field, signs: X_Field, high: u32, scales: u32, factor: u32, block: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    let low = x_fetch_field(block + 2u + 8u * run, 8u);
    let signs = x_fetch_field(block + 74u + 4u * run, 4u);
    return X_Bytes(low, signs, x_word(block + 66u + run), x_word(block + 106u + run / 2u), x_word(block), block, run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let low = x_field(bytes.low);
    let high = x_from(bytes.high, bytes.block + 66u + bytes.run);
    let signs = vec4(x_field(bytes.signs).x) >> vec4(0u, 8u, 16u, 24u);
    var sizes: array<vec2<u32>, 4>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        sizes[quad / 2u][quad % 2u] = x_entry(x_bits(low[quad / 4u], quad % 4u * 8u, 8u, 2u) | x_bits(high, quad, 1u, 10u));
    }
    let scale = x_odd(x_from(bytes.scales, bytes.block + 106u + bytes.run / 2u) >> (bytes.run % 2u * 4u));
    return x_run_of_sizes(sizes, signs, false, vec2(scale * x_half(bytes.factor, bytes.block)));
}
