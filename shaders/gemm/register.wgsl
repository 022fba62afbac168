//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ ", partials" if splits > 1 else "" }}{{ more_bindings }}
//! include: gemm
//! grid {{ entry | default("main") }}: N / TILE_N, M / TILE_M, PLANES
//
// Register-blocked GEMM. A workgroup computes TILE_M × TILE_N of C. An invocation computes THREAD_M × THREAD_N of
// that, as 4 × 4 blocks that are spread evenly over the tile. Here ■ marks the blocks of the first invocation:
//
//                         ┌──── TILE_N ────┐
//                  TILE_K │     b_tile     │
//              TILE_K     └────────────────┘
//            ┌────────┐   ┌────────────────┐
//            │        │   │■ · · · ■ · · · │ ┐ DOWN
//     TILE_M │ a_tile │   │· · · · · · · · │ ┘ blocks
//            │        │   │■ · · · ■ · · · │
//            │        │   │· · · · · · · · │
//            └────────┘   └────────────────┘
//                          └ACROSS┘
//
// Both inputs pass through workgroup memory as [k][four rows or columns], so one step of K is an
// outer product of a few vec4 loads. The next TILE_K is fetched into registers while this one is
// multiplied. The product is unrolled, since drivers leave it rolled, at 2/3 of the speed.

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const THREAD_M = {{ thread_m }}u;
const THREAD_N = {{ thread_n }}u;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = {{ buffers }}u;
// How many rows of tiles the workgroups go down before they go across.
const BAND = {{ band }}u;
// How many steps of K are written out in a row.
const UNROLL = min({{ unroll }}u, TILE_K);

const REACH = TILE_K;
const DOWN = TILE_M / THREAD_M;
const ACROSS = TILE_N / THREAD_N;
const THREADS = DOWN * ACROSS;
const_assert THREAD_M % 4u == 0u && THREAD_N % 4u == 0u && TILE_K % 4u == 0u;
const_assert TILE_M % (2u * THREAD_M) == 0u && TILE_N % THREAD_N == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;
const_assert TILE_K % UNROLL == 0u;

const A_LINES = TILE_M;
const A_TAKERS = DOWN;
const A_ALONG_K = !TRANS_A;
const B_LINES = TILE_N;
const B_TAKERS = ACROSS;
const B_ALONG_K = TRANS_B;

{% for x in ["a", "b"] %}{% include "common/register_tile.wgsl" %}{% endfor %}
{% include "common/splits.wgsl" %}

// Computes the tile of C at `corner`, over the span of K that belongs to `plane`.
fn multiply_tile(plane: u32, corner: vec2<u32>, thread: u32) {
    let span = span_of(plane);
    let a_first = a_start(plane / SPLITS, 0u);
    let b_first = b_start(plane / SPLITS, 0u);
    // Neighbours come in 2 × 2 squares that share their loads, which halves the passes that
    // NVIDIA's workgroup memory needs for a vec4.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

    var sums: array<array<vec4<Acc>, THREAD_N / 4u>, THREAD_M>;

    // The invocation's blocks of the next tile of each input.
    var a_next: array<mat4x4<A_Type>, A_ROUNDS>;
    var b_next: array<mat4x4<B_Type>, B_ROUNDS>;
    for (var round = 0u; round < A_ROUNDS; round++) { // unroll
        a_next[round] = a_fetch(a_first, vec2(corner.x, span.x), thread + round * THREADS);
    }
    for (var round = 0u; round < B_ROUNDS; round++) { // unroll
        b_next[round] = b_fetch(b_first, vec2(corner.y, span.x), thread + round * THREADS);
    }

    for (var k = span.x; k < span.y; k += TILE_K) {
        // 1. The fetched tiles go from registers to workgroup memory.
        let buffer = k / TILE_K % BUFFERS;
        for (var round = 0u; round < A_ROUNDS; round++) { // unroll
            a_stage(buffer, thread + round * THREADS, a_next[round]);
        }
        for (var round = 0u; round < B_ROUNDS; round++) { // unroll
            b_stage(buffer, thread + round * THREADS, b_next[round]);
        }
        workgroupBarrier();

        // 2. The loads of the next tiles start. The last trip fetches the first again, which is cheaper than a branch.
        let next = select(0u, k + TILE_K, k + TILE_K < span.y);
        for (var round = 0u; round < A_ROUNDS; round++) { // unroll
            a_next[round] = a_fetch(a_first, vec2(corner.x, next), thread + round * THREADS);
        }
        for (var round = 0u; round < B_ROUNDS; round++) { // unroll
            b_next[round] = b_fetch(b_first, vec2(corner.y, next), thread + round * THREADS);
        }

        // 3. Each step of K adds an outer product to the sums.
        for (var first = 0u; first < TILE_K; first += UNROLL) { // unroll if UNROLL == TILE_K
            for (var n = 0u; n < UNROLL; n++) { // unroll
                let step = first + n;
                var left: array<vec4<Acc>, THREAD_M / 4u>;
                var right: array<vec4<Acc>, THREAD_N / 4u>;
                for (var i = 0u; i < THREAD_M / 4u; i++) { // unroll
                    left[i] = a_tile[buffer][step / 4u].quads[step % 4u][i][down];
                }
                for (var j = 0u; j < THREAD_N / 4u; j++) { // unroll
                    right[j] = b_tile[buffer][step / 4u].quads[step % 4u][j][across];
                }
                for (var i = 0u; i < THREAD_M; i++) { // unroll
                    for (var j = 0u; j < THREAD_N / 4u; j++) { // unroll
                        sums[i][j] = fma(vec4(left[i / 4u][i % 4u]), right[j], sums[i][j]);
                    }
                }
            }
        }
        if BUFFERS == 1u {
            workgroupBarrier();
        }
    }

    let row = corner.x + 4u * down;
    let col = corner.y + 4u * across;
    for (var i = 0u; i < THREAD_M; i++) { // unroll
        for (var j = 0u; j < THREAD_N / 4u; j++) { // unroll
            deliver(plane, row + i / 4u * 4u * DOWN + i % 4u, col + 4u * j * ACROSS, vec4<f32>(sums[i][j]));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if !is_idle(group.z) {
        multiply_tile(group.z, corner_of(group.xy, vec2(TILE_M, TILE_N), BAND), thread);
    }
}
