//! bindings: a*8, b*8, c_in*4, carry*4, c*4
//! include: gemm
//! grid: N / TILE_N, M / TILE_M, BATCH
//
// The tiling and staging of `coop`, with scalar arithmetic in place of the matrix instruction.
// Beside `coop`, it shows what that instruction alone is worth.
//
// Thirty-two invocations stand for a subgroup, and hold PART × PART of C as a matrix unit's lanes
// would: every eighth row, and every fourth vec4 of columns.

const TILE_M = {{ tile }}u;
const TILE_N = TILE_M;
const TILE_K = 32u;
const PART = {{ part }}u;
const THREADS = (TILE_M / PART) * (TILE_N / PART) * 32u;
// An invocation holds DOWN × ACROSS vec4 of sums.
const DOWN = PART / 8u;
const ACROSS = PART / 16u;
const BUFFERS = 1u;
const PADDING = 2u;
const_assert TILE_M % PART == 0u && PART % 16u == 0u && !TRANS_A && !TRANS_B;

const A_TILE_ROWS = TILE_M;
const A_TILE_COLS = TILE_K;
const A_WHOLE = vec2(TILE_M, TILE_K);
alias A_Held = A_Type;

const B_TILE_ROWS = TILE_K;
const B_TILE_COLS = TILE_N;
const B_WHOLE = vec2(TILE_K, TILE_N);
alias B_Held = B_Type;

{% set vector = 8 %}
{% for x in ["a", "b"] %}{% include "common/staging.wgsl" %}{% endfor %}
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let corner = group.yx * TILE_M;
    let row = thread / 32u / (TILE_N / PART) * PART + thread % 32u / 4u;
    let quad = thread / 32u % (TILE_N / PART) * (PART / 4u) + thread % 4u;
    let a_first = a_start(group.z, 0u);
    let b_first = b_start(group.z, 0u);

    var sums: array<array<vec4<f32>, ACROSS>, DOWN>;
    var a_next: array<A_Piece, A_ROUNDS>;
    var b_next: array<B_Piece, B_ROUNDS>;
    for (var round = 0u; round < A_ROUNDS; round++) { // unroll
        a_next[round] = a_fetch(a_first, vec2(corner.x, 0u), thread, round);
    }
    for (var round = 0u; round < B_ROUNDS; round++) { // unroll
        b_next[round] = b_fetch(b_first, vec2(0u, corner.y), thread, round);
    }

    for (var k = 0u; k < K; k += TILE_K) {
        for (var round = 0u; round < A_ROUNDS; round++) { // unroll
            a_stage(0u, thread, round, a_next[round]);
        }
        for (var round = 0u; round < B_ROUNDS; round++) { // unroll
            b_stage(0u, thread, round, b_next[round]);
        }
        workgroupBarrier();
        if k + TILE_K < K {
            for (var round = 0u; round < A_ROUNDS; round++) { // unroll
                a_next[round] = a_fetch(a_first, vec2(corner.x, k + TILE_K), thread, round);
            }
            for (var round = 0u; round < B_ROUNDS; round++) { // unroll
                b_next[round] = b_fetch(b_first, vec2(k + TILE_K, corner.y), thread, round);
            }
        }
        for (var step = 0u; step < TILE_K / 4u; step++) {
            var left: array<vec4<f32>, DOWN>;
            for (var i = 0u; i < DOWN; i++) { // unroll
                left[i] = vec4<f32>(a_tile[(row + 8u * i) * A_PITCH + step]);
            }
            for (var e = 0u; e < 4u; e++) { // unroll
                for (var j = 0u; j < ACROSS; j++) { // unroll
                    let right = vec4<f32>(b_tile[(4u * step + e) * B_PITCH + quad + 4u * j]);
                    for (var i = 0u; i < DOWN; i++) { // unroll
                        sums[i][j] = fma(vec4(left[i][e]), right, sums[i][j]);
                    }
                }
            }
        }
        workgroupBarrier();
    }

    for (var i = 0u; i < DOWN; i++) { // unroll
        for (var j = 0u; j < ACROSS; j++) { // unroll
            finish4(group.z, corner.x + row + 8u * i, corner.y + 4u * quad + 16u * j, sums[i][j]);
        }
    }
}
