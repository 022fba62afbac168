{#- For `register`: the tile of the input `x`. The kernel declares X_LINES, the rows of A or the columns of B in a tile,
    X_TAKERS, the invocations that take different ones, and X_ALONG_K, whether the input's rows run along K. -#}
{% filter for_operand(x) %}
const X_QUADS = X_LINES / 4u;
const X_BLOCKS = X_QUADS * TILE_K / 4u;
const X_ROUNDS = (X_BLOCKS + THREADS - 1u) / THREADS;

// Four steps of K. Run-time checks clamp each index that is not a constant. With nested arrays only the innermost is such
// an index, and it is the same for all of an invocation's reads, so one clamp serves them all.
//
// An input whose rows run along K is transposed on its way in, 4 × 4 at a time. The skew puts those writes in different banks.
struct X_Steps {
    quads: array<array<array<vec4<Acc>, X_TAKERS>, X_QUADS / X_TAKERS>, 4>,
    skew: array<vec4<Acc>, select(1u, max(32u / TILE_K, 1u), X_ALONG_K)>,
}
var<workgroup> x_tile: array<array<X_Steps, TILE_K / 4u>, BUFFERS>;

// Where a block of 4 × 4 lies in the tile, in fours: along the lines, and along K.
fn x_place(block: u32) -> vec2<u32> {
    let along_k = vec2(block / (TILE_K / 4u) % X_QUADS, block % (TILE_K / 4u));
    return select(vec2(block % X_QUADS, block / X_QUADS % (TILE_K / 4u)), along_k, X_ALONG_K);
}

// Loads a block of the tile whose first line and first term are `corner`.
fn x_fetch(start: u32, corner: vec2<u32>, block: u32) -> mat4x4<X_Type> {
    if X_BLOCKS % THREADS != 0u && block >= X_BLOCKS {
        return mat4x4<X_Type>();
    }
    let place = corner + 4u * x_place(block);
    let at = select(place.yx, place, X_ALONG_K);
    const TILE = select(vec2(TILE_K, X_LINES), vec2(X_LINES, TILE_K), X_ALONG_K);
    return mat4x4(
        x_read4(start, at.x, at.y, TILE),
        x_read4(start, at.x + 1u, at.y, TILE),
        x_read4(start, at.x + 2u, at.y, TILE),
        x_read4(start, at.x + 3u, at.y, TILE),
    );
}

// Stores that block in workgroup memory.
fn x_stage(buffer: u32, block: u32, fetched: mat4x4<X_Type>) {
    if X_BLOCKS % THREADS != 0u && block >= X_BLOCKS {
        return;
    }
    let transposed = transpose(fetched);
    let place = x_place(block);
    for (var step = 0u; step < 4u; step++) { // unroll
        let quad = vec4<Acc>(select(fetched[step], transposed[step], X_ALONG_K));
        x_tile[buffer][place.y].quads[step][place.x / X_TAKERS][place.x % X_TAKERS] = quad;
    }
}

{% endfilter %}
