{#- Copies tiles of the operand `x` into workgroup memory, by way of registers. An invocation moves a piece of `vector`
    elements in each round; a piece of 32 is a run of quantised weights, which is decoded on its way in. A piece of bf16
    that is `narrowed` stays in four words until it is staged.

    The kernel declares THREADS, BUFFERS and PADDING, and for the operand:

      X_TILE_ROWS, X_TILE_COLS   the size of a tile, as the operand is stored
      X_WHOLE                    rows and columns such that edges need no test where they divide the operand
      X_Held                     the type of an element in workgroup memory -#}
{% set is_narrowed = x in narrowed | default([]) %}
{% filter for_operand(x) %}
// Sixteen bytes of padding put each row of a tile in different banks.
const X_PITCH = X_TILE_COLS / 4u + PADDING;
const X_SIZE = X_TILE_ROWS * X_PITCH;
var<workgroup> x_tile: array<vec4<X_Held>, X_SIZE * BUFFERS>;

const X_VECTOR = {{ vector }}u;
const X_PIECES = X_TILE_ROWS * X_TILE_COLS / X_VECTOR;
const X_ROUNDS = (X_PIECES + THREADS - 1u) / THREADS;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn x_place(thread: u32, round: u32) -> vec2<u32> {
    const IN_ROW = X_TILE_COLS / X_VECTOR;
    if X_VECTOR == 32u && IN_ROW % 2u == 0u && X_TILE_ROWS % 4u == 0u {
        // Eight neighbours write two runs in each of four rows, which share no bank.
        let run = thread + round * THREADS;
        return vec2(run / (4u * IN_ROW) * 4u + run / 2u % 4u, (run / 8u % max(IN_ROW / 2u, 1u) * 2u + run % 2u) * 32u);
    } else if IN_ROW == 4u && THREADS % 32u == 0u && X_TILE_ROWS % 8u == 0u {
        // Eight neighbours write two short rows at once. Rows four apart share no bank; adjacent ones do.
        let row = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
        return vec2(row + round * (THREADS / IN_ROW), thread % IN_ROW * X_VECTOR);
    } else if THREADS % IN_ROW == 0u {
        return vec2(thread / IN_ROW + round * (THREADS / IN_ROW), thread % IN_ROW * X_VECTOR);
    } else {
        let piece = thread + round * THREADS;
        return vec2(piece / IN_ROW, piece % IN_ROW * X_VECTOR);
    }
}

// A piece as it is fetched, and as it is staged.
{% if vector == 32 %}
alias X_Piece = X_Bytes;
alias X_Staged = X_Bytes;
{% elif is_narrowed %}
alias X_Piece = vec4<u32>;
alias X_Staged = vec4<u32>;
{% elif vector == 8 %}
alias X_Piece = mat2x4<X_Type>;
alias X_Staged = mat2x4<X_Held>;
{% else %}
alias X_Piece = vec4<X_Type>;
alias X_Staged = vec4<X_Held>;
{% endif %}

// Loads one piece of the tile whose first row and column are `corner`.
fn x_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> X_Piece {
    if X_PIECES % THREADS != 0u && thread + round * THREADS >= X_PIECES {
        return X_Piece();
    }
{% if is_reordered | default(false) %}
    let at = x_source(corner + x_place(thread, round));
{% else %}
    let at = corner + x_place(thread, round);
{% endif %}
{% if vector == 32 %}
    return x_read32(start, at.x, at.y, X_WHOLE);
{% elif is_narrowed %}
    return x_pairs8(start, at.x, at.y, X_WHOLE);
{% elif vector == 8 %}
    return x_read8(start, at.x, at.y, X_WHOLE);
{% else %}
    return x_read4(start, at.x, at.y, X_WHOLE);
{% endif %}
}

// Stores that piece in workgroup memory.
fn x_stage(buffer: u32, thread: u32, round: u32, piece: X_Staged) {
    if X_PIECES % THREADS == 0u || thread + round * THREADS < X_PIECES {
        let place = x_place(thread, round);
{% if portable and vector == 8 %}
        // A browser clamps each index. The two writes stay one only if the driver can see that neither clamp acts.
        const ALIGNMENT = 2u - X_PITCH % 2u;
        let i = ALIGNMENT * min((buffer * X_SIZE + place.x * X_PITCH + place.y / 4u) / ALIGNMENT, (X_SIZE * BUFFERS - 2u) / ALIGNMENT);
{% else %}
        let i = buffer * X_SIZE + place.x * X_PITCH + place.y / 4u;
{% endif %}
{% if vector == 32 %}
        let run = x_decode_run(piece);
        for (var quad = 0u; quad < 8u; quad++) { // unroll
            x_tile[i + quad] = vec4<X_Held>(fma(run.codes[quad], vec4(run.scale[quad / 4u]), vec4(-run.least[quad / 4u])));
        }
{% elif is_narrowed %}
        let halves = x_narrowed(piece);
        x_tile[i] = halves[0];
        x_tile[i + 1u] = halves[1];
{% elif vector == 8 %}
        x_tile[i] = piece[0];
        x_tile[i + 1u] = piece[1];
{% else %}
        x_tile[i] = piece;
{% endif %}
    }
}

{% endfilter %}
