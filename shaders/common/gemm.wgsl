{% if patches is undefined %}
// Element (row, k) of op(A).
fn a_at(batch: u32, row: u32, k: u32) -> A_Type {
    return a_load(a_start(batch, 0u) + select(row * A_LD + k, k * A_LD + row, TRANS_A));
}

{% endif %}
// Element (k, col) of op(B).
fn b_at(batch: u32, k: u32, col: u32) -> B_Type {
    return b_load(b_start(batch, 0u) + select(k * B_LD + col, col * B_LD + k, TRANS_B));
}

// The first row and column of a workgroup's `tile`. Workgroups that start together go down `band`
// rows of tiles before they go across, so that what they read fits the cache.
fn corner_of(group: vec2<u32>, tile: vec2<u32>, band: u32) -> vec2<u32> {
    let tiles = (vec2(M, N) + tile - 1u) / tile;
    let first = group.y / band * band;
    let height = select(min(band, tiles.x - first), band, tiles.x % band == 0u);
    let index = group.y % band * tiles.y + group.x;
    return vec2(first + index % height, index / height) * tile;
}

{% if first_expert is defined %}
// B holds only some of the experts. A product that has picked another is left to the launch that holds that one.
fn is_elsewhere(batch: u32) -> bool {
    return u32(pick_load(pick_start(batch, 0u))) - FIRST_EXPERT >= {{ bound.b.heads }}u;
}

{% endif %}
{% if activation is defined %}
{% include "common/activations.wgsl" %}

{% endif %}
// What is added to four adjacent elements at the very end. A short kernel fetches it early.
fn added4(batch: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    return {{ "vec4<f32>(c_in_read4(c_in_start(batch, 0u), row, col, tile))" if "c_in" in bound else "vec4(0.0)" }};
}

// Turns four adjacent sums into elements of C, and writes those that lie inside it.
fn finish4(batch: u32, row: u32, col: u32, sums: vec4<f32>) {
    finish4_with(batch, row, col, sums, added4(batch, row, col, ANY_PLACE));
}

fn finish4_with(batch: u32, row: u32, col: u32, sums: vec4<f32>, added: vec4<f32>) {
{% if first_expert is defined %}
    if is_elsewhere(batch) {
        return;
    }
{% endif %}
    var value = sums;
{% if "carry" in bound %}
    value += carry_read4(carry_start(batch, 0u), row, col, ANY_PLACE);
{% endif %}
    value *= ALPHA;
{% if "bias" in bound %}
    // This load needs no branch, so rows can share it.
    value += vec4<f32>(bias_read4(BIAS_OFFSET, 0u, min(col, (N - 1u) / 4u * 4u), vec2(1u, 4u)));
{% endif %}
{% if gated is defined %}
    // The columns of B alternate between a gate and the value that it lets through.
    c_write2(c_start(batch, 0u), row, col / 2u, activate(value).xz * value.yw);
{% else %}
{% if activation is defined %}
    value = activate(value);
{% endif %}
{% if "c_in" in bound %}
    value += BETA * added;
{% endif %}
    c_write4(c_start(batch, 0u), row, col, value);
{% endif %}
}
{% if bound.c.width == 1 and activation is undefined and "bias" not in bound %}

// Likewise for one sum.
fn finish(batch: u32, row: u32, col: u32, sum: f32) {
    if row >= M || col >= N{{ " || is_elsewhere(batch)" if first_expert is defined else "" }} {
        return;
    }
    var value = sum;
{% if "carry" in bound %}
    value += carry_load(carry_start(batch, 0u) + row * CARRY_LD + col);
{% endif %}
    value *= ALPHA;
{% if "c_in" in bound %}
    value += BETA * f32(c_in_load(c_in_start(batch, 0u) + row * C_IN_LD + col));
{% endif %}
    c_store(c_start(batch, 0u) + row * C_LD + col, value);
}
{% endif %}
