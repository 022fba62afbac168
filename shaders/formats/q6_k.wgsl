// GGUF's q6_k. A block of 256 weights is 128 bytes of low nibbles, 64 bytes of high bit pairs, a signed byte of
// scale for every 16 weights, and an f16 factor. A weight is (code − 32) · scale · factor.

{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}

const X_APART = 64u;

// Where weight `i` has its nibble, its pair of bits and its scale. In each half of a block, weights that are 64 apart
// share a byte of nibbles, and those 32 apart a byte of pairs.
fn x_places(i: u32) -> vec3<u32> {
    let half = i / 128u % 2u;
    return x_block_of(i) + vec3(half * 64u + i % 64u, 128u + half * 32u + i % 32u, 192u + i / 16u % 16u);
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let at = x_places(i);
    let low = (x_bytes(at.x) >> vec4(i / 64u % 2u * 4u)) & vec4(15u);
    let high = (x_bytes(at.y) >> vec4(i / 32u % 4u * 2u)) & vec4(3u);
    let scale = f32(x_byte(at.z) ^ 128u) - 128.0;
    return (vec4<f32>(low + 16u * high) - 32.0) * (scale * x_half(x_word(block + 208u), block));
}

struct X_Bytes { nibbles: array<vec4<u32>, 2>, pairs: array<vec4<u32>, 2>, scales: vec2<u32>, factor: u32, first: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let first = i - i % 128u + i % 128u / 2u;
    let at = x_places(first);
    let nibbles = array(x_stored(at.x / 16u), x_stored(at.x / 16u + 1u));
    let pairs = array(x_stored(at.y / 16u), x_stored(at.y / 16u + 1u));
    let scales = vec2(x_word(at.z), x_word(at.z + 4u));
    return X_Bytes(nibbles, pairs, scales, x_word(x_block_of(i) + 208u), first);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let block = x_block_of(bytes.first);
    let low = x_in_turn(bytes.nibbles[0], bytes.nibbles[1], block);
    let high = x_in_turn(bytes.pairs[0], bytes.pairs[1], block) >> vec4(bytes.first / 32u % 2u * 2u);
    let words = array(
        (low & vec4(0x0f0f0f0fu)) | ((high << vec4(4u)) & vec4(0x30303030u)),
        ((low >> vec4(4u)) & vec4(0x0f0f0f0fu)) | (high & vec4(0x30303030u)),
    );
    let own = bytes.scales >> vec2((block + bytes.first / 16u) % 4u * 8u);
    let unsigned = x_codes(((own.x & 0xffu) | (own.y << 16u)) ^ 0x800080u, 255u).xz * (1.0 / X_UNIT);
    let scales = (unsigned - 128.0) * x_half(bytes.factor, block);
    return x_turned(x_run_of_bytes(words, vec2(127u), scales, 32.0 * scales), block % 16u);
}
