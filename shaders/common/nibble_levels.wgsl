{#- For iq4_nl and iq4_xs, in which a nibble picks one of 16 levels. Each 32 weights have 16 bytes, laid out as q4_0's are. -#}
const X_APART = 16u;

alias X_Entry = f32;
const X_ENTRIES = 16u;
{% include "common/codebook.wgsl" %}

// The levels that the low nibbles of `bytes` pick. All 16 lie in different banks of the cache, so no lookup waits for another.
fn x_levels(bytes: vec4<u32>) -> vec4<f32> {
    let picks = bytes & vec4(15u);
    return vec4(x_codebook[picks.x], x_codebook[picks.y], x_codebook[picks.z], x_codebook[picks.w]);
}

// The levels of the four weights from `i` on, whose 16 bytes start at `at`.
fn x_levels4(at: u32, i: u32) -> vec4<f32> {
    return x_levels(x_bytes(at + i % 16u) >> vec4(i / 16u % 2u * 4u));
}

fn x_run_of(nibbles: vec4<u32>, scale: f32) -> X_Run {
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_levels(vec4(nibbles[quad % 4u]) >> (vec4(0u, 8u, 16u, 24u) + quad / 4u * 4u));
    }
    return x_run_of_numbers(codes, 1.0, vec2(scale), vec2(0.0));
}
