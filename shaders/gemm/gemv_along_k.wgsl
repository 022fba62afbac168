//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ more_bindings }}
//! include: gemm
//! grid: N / TILE_N, M / ROWS, BATCH
//
// GEMM for a few rows of A, as in decoding, where B is transposed and so its rows run along K. It is bound by reading
// B, so each element of B is read once, straight from memory, with several loads of 16 bytes in flight for each
// invocation. An invocation takes every SLICES-th piece of its columns.
//
//             slice 0   1   2   3   0   1 …  → K
//           ┌─────────┬───┬───┬───┬───┬──
//    lane 0 │         │   │   │   │   │       a transposed B
//    lane 1 │         │   │   │   │   │
//
// Neighbouring invocations are neighbouring slices, since those are adjacent in B.

const VECTOR = {{ vector }}u;
const UNROLL = {{ unroll }}u;
const QUADS = {{ quads }}u;
// How far along K one trip of the loop goes.
const REACH = UNROLL * SLICES * VECTOR;
const_assert TRANS_B;

{% include "common/slices.wgsl" %}

{% for x in ["a", "b"] %}{% include "common/pieces.wgsl" %}{% endfor %}
// Adds to each of four sums the dot product of `terms` with one of four columns.
fn add_dots(sums: vec4<f32>, terms: vec4<f32>, columns: mat4x4<f32>) -> vec4<f32> {
    let by_k = transpose(columns);
    return fma(terms.wwww, by_k[3], fma(terms.zzzz, by_k[2], fma(terms.yyyy, by_k[1], fma(terms.xxxx, by_k[0], sums))));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
{% include "common/own_experts.wgsl" %}
    let batch = group.z;
    let lane = thread / SLICES;
    let slice = thread % SLICES;
    let row = group.y * ROWS;
    let col = group.x * TILE_N + lane * QUADS * 4u;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

    var sums: array<array<vec4<f32>, QUADS>, ROWS>;
    for (var first = 0u; first < K; first += REACH) {
        // The branch is always taken. It keeps the driver from moving each load down to its use, so all are in flight together.
        // With several rows that costs more than it gains, and the branch folds away.
        var pieces: array<array<B_Piece, 4u * QUADS>, UNROLL>;
        if ROWS > 1u || row < M {
            for (var u = 0u; u < UNROLL; u++) { // unroll
                for (var n = 0u; n < 4u * QUADS; n++) { // unroll
                    pieces[u][n] = b_piece(b_first, col + n, first + (u * SLICES + slice) * VECTOR, vec2(TILE_N, REACH));
                }
            }
        }

        for (var u = 0u; u < UNROLL; u++) { // unroll
            let k = first + (u * SLICES + slice) * VECTOR;
            for (var m = 0u; m < ROWS; m++) { // unroll
                var terms: array<vec4<f32>, VECTOR / 4u>;
                if TRANS_A {
                    for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
                        terms[p] = a_gathered(batch, row + m, k + 4u * p);
                    }
                } else {
                    let piece = a_piece(a_first, row + m, k, vec2(ROWS, REACH));
                    for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
                        terms[p] = vec4<f32>(piece[p]);
                    }
                }
                for (var n = 0u; n < 4u * QUADS; n += 4u) { // unroll
                    for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
                        sums[m][n / 4u] = add_dots(sums[m][n / 4u], terms[p], mat4x4(
                            vec4<f32>(pieces[u][n][p]), vec4<f32>(pieces[u][n + 1u][p]),
                            vec4<f32>(pieces[u][n + 2u][p]), vec4<f32>(pieces[u][n + 3u][p]),
                        ));
                    }
                }
            }
        }
    }
    write_sums(group, thread, lane, slice, sums);
}
