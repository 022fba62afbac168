// GGUF's q3_k. A block of 256 weights is 32 bytes of third bits, 64 bytes of low pairs, a 6-bit scale for each 16
// weights, and an f16 factor. A byte of third bits serves the weights that are 32 apart. The scales have their nibbles
// in 8 bytes, and their high pairs in 4. A weight is (code − 4) · (scale − 32) · factor.

{% include "common/fields.wgsl" %}
{% include "common/bit_pairs.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let group = i / 16u % 16u;
    let low = (x_byte(block + 96u + group % 8u) >> (group / 8u * 4u)) & 15u;
    let high = (x_byte(block + 104u + group % 4u) >> (group / 4u * 2u)) & 3u;
    let thirds = (x_bytes(block + i % 32u) >> vec4(i / 32u % 8u)) & vec4(1u);
    let scale = (f32(low + 16u * high) - 32.0) * x_half(x_word(block + 108u), block);
    return (vec4<f32>(x_pairs4(block + 32u, i) + 4u * thirds) - 4.0) * scale;
}

struct X_Bytes { thirds: X_Field, pairs: X_Field, tail: X_Field, run: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let run = i / 32u % 8u;
    return X_Bytes(x_fetch_field(block + run % 2u * 16u, 16u), x_fetch_pairs(block + 32u, run), x_fetch_field(block + 96u, 14u), run);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let pairs = x_pairs(bytes.pairs, bytes.run);
    let thirds = x_field_in_turn(bytes.thirds) >> vec4(bytes.run / 2u * 2u);
    // The codes of the second half stay two bits up.
    let words = array(
        (pairs & vec4(0x03030303u)) | ((thirds << vec4(2u)) & vec4(0xfcfcfcfcu)),
        (pairs & vec4(0x0f0f0f0fu)) | ((thirds << vec4(3u)) & vec4(0xf0f0f0f0u)),
    );
    let tail = x_field(bytes.tail);
    let low = select(tail.x, tail.y, (bytes.run & 2u) != 0u) >> (bytes.run % 2u * 8u + bytes.run / 4u * 4u);
    let high = tail.z >> (bytes.run % 2u * 8u + bytes.run / 2u * 2u);
    let unsigned = x_codes((low & 0x0f0f0f0fu) | ((high << 4u) & 0xf0f0f0f0u), 63u).xz * (1.0 / X_UNIT);
    let scales = (unsigned - 32.0) * x_half(tail.w, 0u);
    return x_turned(x_run_of_bytes(words, vec2(7u, 28u), scales, 4.0 * scales), bytes.pairs.at % 4u);
}
