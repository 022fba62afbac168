// GGUF's iq3_xxs. A block of 256 weights is an f16 factor, a byte for each 4 weights that picks their sizes from the
// codebook, and a word for each 32. That word has 7 bits of signs for each 8 weights, and then a 4-bit scale. A weight
// is ± size · (2 · scale + 1) · factor / 4.

{% include "common/fields.wgsl" %}
{% include "common/signs.wgsl" %}

const X_APART = 16u;
alias X_Entry = u32;
const X_ENTRY_BYTES = 4u;
const X_ENTRIES = 256u;
{% include "common/codebook.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let head = x_any_word(block + 66u + i / 32u % 8u * 4u);
    let sizes = x_codebook[x_byte(block + 2u + i / 4u % 64u)];
    let codes = x_signed(sizes, x_paired_signs(head >> (i / 8u % 4u * 7u)), i % 8u);
    return codes * (x_odd(head >> 28u) * x_half(x_word(block), block) * (0.25 / X_UNIT));
}

struct X_Bytes { picks: X_Field, head: X_Field, factor: u32, block: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_fetch_field(block + 2u + 8u * run, 8u), x_fetch_field(block + 66u + 4u * run, 4u), x_word(block), block);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let picks = x_field(bytes.picks);
    let head = x_field(bytes.head).x;
    var sizes: array<vec2<u32>, 4>;
    var signs = vec4<u32>();
    for (var n = 0u; n < 4u; n++) { // unroll
        let first = n % 2u * 16u;
        sizes[n] = vec2(x_entry(x_bits(picks[n / 2u], first, 8u, 2u)), x_entry(x_bits(picks[n / 2u], first + 8u, 8u, 2u)));
        signs[n] = head >> (7u * n);
    }
    let scale = x_odd(head >> 28u) * x_half(bytes.factor, bytes.block);
    return x_run_of_sizes(sizes, signs, true, vec2(scale * 0.25));
}
