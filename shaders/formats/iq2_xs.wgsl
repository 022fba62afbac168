// GGUF's iq2_xs. A block of 256 weights is an f16 factor, 16 bits for each 8 weights, and a 4-bit scale for each 16.
// The low 9 of the 16 bits pick the sizes from the codebook, and the other 7 are signs. A weight is ± size · (2 · scale
// + 1) · factor / 8.

{% include "common/fields.wgsl" %}
{% include "common/signs.wgsl" %}

const X_APART = 16u;
alias X_Entry = vec2<u32>;
const X_ENTRY_BYTES = 8u;
const X_ENTRIES = 512u;
{% include "common/codebook.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let at = block + 2u + i / 8u % 32u * 2u;
    let own = x_from(x_word(at), at);
    let codes = x_signed(x_codebook[own & 511u][i / 4u % 2u], x_paired_signs(own >> 9u), i % 8u);
    let scale = x_odd(x_byte(block + 66u + i / 32u % 8u) >> (i / 16u % 2u * 4u));
    return codes * (scale * x_half(x_word(block), block) * (0.125 / X_UNIT));
}

struct X_Bytes { group: X_Field, scales: u32, factor: u32, block: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_fetch_field(block + 2u + 8u * run, 8u), x_word(block + 66u + run), x_word(block), block, run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let group = x_field(bytes.group);
    var sizes: array<vec2<u32>, 4>;
    var signs = vec4<u32>();
    for (var n = 0u; n < 4u; n++) { // unroll
        sizes[n] = x_entry(x_bits(group[n / 2u], n % 2u * 16u, 9u, 3u));
        signs[n] = group[n / 2u] >> (n % 2u * 16u + 9u);
    }
    let scales = x_from(bytes.scales, bytes.block + 66u + bytes.run);
    let factor = x_half(bytes.factor, bytes.block) * 0.125;
    return x_run_of_sizes(sizes, signs, true, vec2(x_odd(scales), x_odd(scales >> 4u)) * factor);
}
