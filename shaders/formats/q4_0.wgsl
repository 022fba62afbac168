// GGUF's q4_0. A block of 32 weights is an f16 scale and 16 bytes. Their low nibbles are the codes of the first
// 16 weights, and their high nibbles those of the rest. A weight is (code − 8) · scale.

{% include "common/short_blocks.wgsl" %}

const X_APART = 16u;

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let codes = (x_bytes(block + 2u + i % 16u) >> vec4(i / 16u % 2u * 4u)) & vec4(15u);
    return (vec4<f32>(codes) - 8.0) * x_half(x_word(block), block);
}

fn x_decode_run(fetched: X_Bytes) -> X_Run {
    let bytes = x_words(fetched);
    let early = vec4(bytes.first, bytes.rest.xyz);
    let skipped = bytes.block % 4u + 2u;
    var words = select(bytes.rest, (early >> vec4(16u)) | (bytes.rest << vec4(16u)), skipped == 2u);
    if X_TURNS {
        words = vec4(x_in_turn(early, bytes.rest.wwww, skipped).x, early.yzw);
    }
    let scale = x_half(bytes.first, bytes.block);
    return x_turned(x_run_of_bytes(array(words, words), vec2(0x0fu, 0xf0u), vec2(scale), vec2(8.0 * scale)), skipped);
}
