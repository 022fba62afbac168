// GGUF's iq2_xxs. A block of 256 weights is an f16 factor, and two words for each 32 weights. Each byte of the first
// picks the sizes of 8 weights from the codebook. The second has 7 bits of signs for each 8, and then a 4-bit scale. A
// weight is ± size · (2 · scale + 1) · factor / 8.

{% include "common/fields.wgsl" %}
{% include "common/signs.wgsl" %}

const X_APART = 16u;
alias X_Entry = vec2<u32>;
const X_ENTRY_BYTES = 8u;
const X_ENTRIES = 256u;
{% include "common/codebook.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let group = block + 2u + i / 32u % 8u * 8u;
    let head = x_any_word(group + 4u);
    let sizes = x_codebook[x_byte(group + i / 8u % 4u)][i / 4u % 2u];
    let codes = x_signed(sizes, x_paired_signs(head >> (i / 8u % 4u * 7u)), i % 8u);
    return codes * (x_odd(head >> 28u) * x_half(x_word(block), block) * (0.125 / X_UNIT));
}

struct X_Bytes { group: X_Field, factor: u32, block: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    return X_Bytes(x_fetch_field(block + 2u + i / 32u % 8u * 8u, 8u), x_word(block), block);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let group = x_field(bytes.group);
    var sizes: array<vec2<u32>, 4>;
    var signs = vec4<u32>();
    for (var n = 0u; n < 4u; n++) { // unroll
        sizes[n] = x_entry(x_bits(group.x, 8u * n, 8u, 3u));
        signs[n] = group.y >> (7u * n);
    }
    let scale = x_odd(group.y >> 28u) * x_half(bytes.factor, bytes.block);
    return x_run_of_sizes(sizes, signs, true, vec2(scale * 0.125));
}
