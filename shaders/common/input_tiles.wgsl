{#- The two tiles of a GEMM on the matrix units, which lie in workgroup memory as their operands are stored. -#}
const A_TILE_ROWS = select(TILE_M, TILE_K, TRANS_A);
const A_TILE_COLS = select(TILE_K, TILE_M, TRANS_A);
const A_WHOLE = select(vec2(TILE_M, REACH), vec2(REACH, TILE_M), TRANS_A);
alias A_Held = Input;

const B_TILE_ROWS = select(TILE_K, TILE_N, TRANS_B);
const B_TILE_COLS = select(TILE_N, TILE_K, TRANS_B);
const B_WHOLE = select(vec2(REACH, TILE_N), vec2(TILE_N, REACH), TRANS_B);
alias B_Held = Input;

{% if b_vector == 32 %}
const_assert TILE_K % 32u == 0u;

// Quantised weights come in the order of their runs, so A is read in that order too.
fn a_source(at: vec2<u32>) -> vec2<u32> {
    if TRANS_A {
        return vec2(b_column(at.x, REACH), at.y);
    } else {
        return vec2(at.x, b_column(at.y, REACH));
    }
}

{% endif %}
{% with x = "a", is_reordered = b_vector == 32 %}{% include "common/staging.wgsl" %}{% endwith %}
{% with x = "b", vector = b_vector %}{% include "common/staging.wgsl" %}{% endwith %}
// Where each operand has the tile from term `k` on, for the tile of C at `corner`.
fn a_corner(corner: vec2<u32>, k: u32) -> vec2<u32> {
    return select(vec2(corner.x, k), vec2(k, corner.x), TRANS_A);
}

fn b_corner(corner: vec2<u32>, k: u32) -> vec2<u32> {
    return select(vec2(k, corner.y), vec2(corner.y, k), TRANS_B);
}

// Where in its tile an input has the element of row or column `line`, and of term `k`.
fn a_index(line: u32, k: u32) -> u32 {
    return select(line * A_PITCH + k / 4u, k * A_PITCH + line / 4u, TRANS_A);
}

fn b_index(line: u32, k: u32) -> u32 {
    return select(k * B_PITCH + line / 4u, line * B_PITCH + k / 4u, TRANS_B);
}

// The matrix that starts there, counted from the index `part`.
fn a_matrix(part: u32, line: u32, k: u32) -> Left {
    if TRANS_A {
        return coopLoad<Left>(&a_tile[part + a_index(line, k)], A_PITCH);
    } else {
        return coopLoadT<Left>(&a_tile[part + a_index(line, k)], A_PITCH);
    }
}

fn b_matrix(part: u32, line: u32, k: u32) -> Right {
    if TRANS_B {
        return coopLoad<Right>(&b_tile[part + b_index(line, k)], B_PITCH);
    } else {
        return coopLoadT<Right>(&b_tile[part + b_index(line, k)], B_PITCH);
    }
}
