// GGUF's iq2_s. Each 8 weights have a 10-bit number that picks their sizes from the codebook. A block of 256 is an f16
// factor, the low bytes of those numbers, a sign for each weight, the high pairs of the numbers, and a 4-bit scale for
// each 16 weights. A weight is ± size · (2 · scale + 1) · factor / 8.

{% include "common/fields.wgsl" %}
{% include "common/signs.wgsl" %}

const X_APART = 16u;
alias X_Entry = vec2<u32>;
const X_ENTRY_BYTES = 8u;
const X_ENTRIES = 1024u;
{% include "common/codebook.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    let high = (x_byte(block + 66u + run) >> (i / 8u % 4u * 2u)) & 3u;
    let sizes = x_codebook[x_byte(block + 2u + i / 8u % 32u) + 256u * high][i / 4u % 2u];
    let scale = x_odd(x_byte(block + 74u + run) >> (i / 16u % 2u * 4u));
    return x_signed(sizes, x_byte(block + 34u + i / 8u % 32u), i % 8u) * (scale * x_half(x_word(block), block) * (0.125 / X_UNIT));
}

struct X_Bytes { low: X_Field, signs: X_Field, high: u32, scales: u32, factor: u32, block: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    let low = x_fetch_field(block + 2u + 4u * run, 4u);
    let signs = x_fetch_field(block + 34u + 4u * run, 4u);
    return X_Bytes(low, signs, x_word(block + 66u + run), x_word(block + 74u + run), x_word(block), block, run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let low = x_field(bytes.low).x;
    let high = x_from(bytes.high, bytes.block + 66u + bytes.run);
    let signs = vec4(x_field(bytes.signs).x) >> vec4(0u, 8u, 16u, 24u);
    var sizes: array<vec2<u32>, 4>;
    for (var n = 0u; n < 4u; n++) { // unroll
        sizes[n] = x_entry(x_bits(low, 8u * n, 8u, 3u) | x_bits(high, 2u * n, 2u, 11u));
    }
    let scales = x_from(bytes.scales, bytes.block + 74u + bytes.run);
    let factor = x_half(bytes.factor, bytes.block) * 0.125;
    return x_run_of_sizes(sizes, signs, false, vec2(x_odd(scales), x_odd(scales >> 4u)) * factor);
}
