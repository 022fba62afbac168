{#- For iq4_nl and iq4_xs, in which a nibble picks one of 16 levels. Each 32 weights have 16 bytes, laid out as q4_0's are. -#}
const X_APART = 16u;

alias X_Entry = f32;
const X_ENTRY_BYTES = 4u;
const X_ENTRIES = 16u;
{% include "common/codebook.wgsl" %}

// The levels that the nibbles at `shift` in the bytes of `word` pick. All 16 lie in different banks of the cache, so no
// lookup waits for another.
fn x_levels(word: u32, shift: u32) -> vec4<f32> {
    var levels = vec4<f32>();
    for (var byte = 0u; byte < 4u; byte++) { // unroll
        levels[byte] = x_entry(x_bits(word, 8u * byte + shift, 4u, 2u));
    }
    return levels;
}

// The levels of the four weights from `i` on, whose 16 bytes start at `at`.
fn x_levels4(at: u32, i: u32) -> vec4<f32> {
    return x_levels(x_any_word(at + i % 16u) >> (i / 16u % 2u * 4u), 0u);
}

fn x_run_of(nibbles: vec4<u32>, scale: f32) -> X_Run {
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_levels(nibbles[quad % 4u], quad / 4u * 4u);
    }
    return x_run_of_numbers(codes, 1.0, vec2(scale), vec2(0.0));
}
