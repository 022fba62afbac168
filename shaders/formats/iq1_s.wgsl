// GGUF's iq1_s. Each 8 weights have an 11-bit number that picks their levels, 0, 1 or 2, from the codebook. A block of
// 256 is an f16 factor, the low bytes of those numbers, and 16 bits for each 32 weights: the high bits of four numbers,
// a 3-bit scale, and the sign of a shift. A weight is (level − 1 ± ⅛) · (2 · scale + 1) · factor.

{% include "common/fields.wgsl" %}

const X_APART = 16u;
{% include "common/three_levels.wgsl" %}

// What the levels of 32 weights are multiplied by, and what is then taken away.
fn x_factors(head: u32, factor: f32) -> vec2<f32> {
    let scale = f32(((head >> 11u) & 14u) + 1u) * factor;
    return vec2(scale, scale * select(0.875, 1.125, (head & 0x8000u) != 0u));
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let at = block + 34u + i / 32u % 8u * 2u;
    let head = x_from(x_word(at), at);
    let pick = x_byte(block + 2u + i / 8u % 32u) + 256u * ((head >> (i / 8u % 4u * 3u)) & 7u);
    let factors = x_factors(head, x_half(x_word(block), block));
    return x_codes(x_levels(4u * pick)[i / 4u % 2u], 255u) * (1.0 / X_UNIT) * factors.x - factors.y;
}

struct X_Bytes { low: X_Field, head: u32, factor: u32, block: u32, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_fetch_field(block + 2u + 4u * run, 4u), x_word(block + 34u + 2u * run), x_word(block), block, run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let low = x_field(bytes.low).x;
    let head = x_from(bytes.head, bytes.block + 34u + 2u * bytes.run);
    var codes: array<vec4<u32>, 2>;
    for (var n = 0u; n < 4u; n++) { // unroll
        let levels = x_levels(x_bits(low, 8u * n, 8u, 2u) | x_bits(head, 3u * n, 3u, 10u));
        codes[n / 2u][n % 2u * 2u] = levels.x;
        codes[n / 2u][n % 2u * 2u + 1u] = levels.y;
    }
    let factors = x_factors(head, x_half(bytes.factor, bytes.block));
    return x_run_of_bytes(codes, vec2(3u), factors.xx, factors.yy);
}
