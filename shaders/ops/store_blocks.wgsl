//! bindings: x*4, y{{ more_bindings }}
//! include: storage
//! grid: BLOCKS / THREADS, 1, BATCH
//
// Quantises keys or values on their way into a cache, a block to an invocation. A block is its scale in two bytes, and
// then its codes. So every other one starts in the middle of a word, which it shares with the block before.

const THREADS = {{ threads }}u;
const IN_HEAD = X_COLS / 32u;
const BLOCKS = X_ROWS * HEADS * IN_HEAD;
const WORDS = select(8u, 4u, IS_FOUR_BITS);

{% include "common/block_scales.wgsl" %}

// Writes 16 `bits` into the half of a word that starts at the bit `shift`.
fn store_half(word: u32, shift: u32, bits: u32) {
    atomicAnd(&y[word], ~(0xffffu << shift));
    atomicOr(&y[word], bits << shift);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= BLOCKS {
        return;
    }
    let row = id.x / (HEADS * IN_HEAD);
    let head = id.x / IN_HEAD % HEADS;
    let col = id.x % IN_HEAD * 32u;
    var values: array<vec4<f32>, 8>;
    var least = vec4<f32>();
    var most = vec4<f32>();
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        values[quad] = vec4<f32>(x_read4(x_start(id.z, head), row, col + 4u * quad, vec2(1u, 32u)));
        least = min(least, values[quad]);
        most = max(most, values[quad]);
    }
    let scale = scale_of(min(min(least.x, least.y), min(least.z, least.w)), max(max(most.x, most.y), max(most.z, most.w)));

    // In q4_0 a code is stored plus 8, and the second 16 have the high nibbles.
    var words: array<u32, WORDS>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        let codes = vec4<i32>(codes_of(values[quad], scale.value)) + select(0, 8, IS_FOUR_BITS);
        let bytes = (bitcast<vec4<u32>>(codes) & vec4(0xffu)) << vec4(0u, 8u, 16u, 24u);
        words[quad % WORDS] |= (bytes.x | bytes.y | bytes.z | bytes.w) << (quad / WORDS * 4u);
    }

    let place = {{ "u32(position_load(POSITION_OFFSET)) % Y_ROWS" if "position" in given else "row" }};
    let byte = (y_start(id.z, head) + place * Y_LD + col) / 32u * (2u + 4u * WORDS);
    let first = byte / 4u;
    if byte % 4u == 2u {
        store_half(first, 16u, scale.bits);
        for (var n = 0u; n < WORDS; n++) { // unroll
            atomicStore(&y[first + 1u + n], words[n]);
        }
    } else {
        var carried = scale.bits;
        for (var n = 0u; n < WORDS; n++) { // unroll
            atomicStore(&y[first + n], carried | (words[n] << 16u));
            carried = words[n] >> 16u;
        }
        store_half(first + WORDS, 0u, carried);
    }
}
