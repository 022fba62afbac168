// GGUF's iq1_m. Each 8 weights have an 11-bit number that picks their levels, 0, 1 or 2, from the codebook. A block of
// 256 is the low bytes of those numbers, a nibble for each with its high bits and the sign of a shift, and 16 bits for
// each 64 weights. Those are a 3-bit scale for each 16 weights, and a quarter of the bits of an f16 factor. A weight is
// (level − 1 ± ⅛) · (2 · scale + 1) · factor.

{% with words = 2 %}{% include "common/block_loads.wgsl" %}{% endwith %}

const X_APART = 16u;
{% include "common/three_levels.wgsl" %}

// An eighth of what each half of a run is multiplied by. `tail` ends the block.
fn x_eighths(tail: vec2<u32>, run: u32) -> vec2<f32> {
    let bytes = ((tail >> vec2(12u)) & vec2(15u)) | ((tail >> vec2(24u)) & vec2(0xf0u));
    let own = select(tail.x, tail.y, run >= 4u) >> (run / 2u % 2u * 16u + run % 2u * 6u);
    let scales = 2u * (vec2(own, own >> 3u) & vec2(7u)) + 1u;
    return vec2<f32>(scales) * (0.125 * x_half(bytes.x | (bytes.y << 8u), 0u));
}

// Four levels and their shift in eighths, plus 9 so that none is negative, in a byte each.
fn x_shifted(levels: u32, nibble: u32) -> u32 {
    return 8u * levels + select(0x02020202u, 0u, (nibble & 8u) != 0u);
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let nibble = x_byte(block + 32u + i / 16u % 16u) >> (i / 8u % 2u * 4u);
    let levels = x_levels(4u * x_byte(block + i / 8u % 32u) + 1024u * (nibble & 7u))[i / 4u % 2u];
    let eighths = x_eighths(x_stored(block / 8u + 6u), i / 32u % 8u);
    return (x_codes(x_shifted(levels, nibble), 31u) * (1.0 / X_UNIT) - 9.0) * select(eighths.y, eighths.x, i % 32u < 16u);
}

struct X_Bytes { low: u32, nibbles: u32, tail: vec2<u32>, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_word(block + 4u * run), x_word(block + 32u + 2u * run), x_stored(block / 8u + 6u), run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let nibbles = bytes.nibbles >> (bytes.run % 2u * 16u);
    var codes: array<vec4<u32>, 2>;
    for (var n = 0u; n < 4u; n++) { // unroll
        let nibble = nibbles >> (4u * n);
        let levels = x_levels(x_bits(bytes.low, 8u * n, 8u, 2u) | x_bits(nibbles, 4u * n, 3u, 10u));
        codes[n / 2u][n % 2u * 2u] = x_shifted(levels.x, nibble);
        codes[n / 2u][n % 2u * 2u + 1u] = x_shifted(levels.y, nibble);
    }
    let eighths = x_eighths(bytes.tail, bytes.run);
    return x_run_of_bytes(codes, vec2(31u), eighths, 9.0 * eighths);
}
