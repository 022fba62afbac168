//! bindings: a*4, b*{{ vector }}, c_in*4, carry*4, c*4{{ more_bindings }}
//! include: gemm
//! grid: N / TILE_N, M / ROWS, BATCH
//
// GEMM for a few rows of A, where the rows of B run along N. It is bound by reading B, so each element of B is read
// once, straight from memory, with UNROLL loads of 16 bytes in flight for each invocation.
//
//               lane 0   1   2   3   → N
//             ┌────────┬───┬───┬───┐
//     slice 0 │        │   │   │   │ UNROLL rows
//             ├────────┼───┼───┼───┤
//     slice 1 │        │   │   │   │
//           ↓ K
//
// Neighbouring invocations are neighbouring lanes, since those are adjacent in B.

const VECTOR = {{ vector }}u;
const UNROLL = {{ unroll }}u;
const QUADS = VECTOR / 4u;
// How far along K one trip of the loop goes.
const REACH = UNROLL * SLICES;
// Whether an invocation's terms of A can be loaded four at a time.
const BY_FOURS = !TRANS_A && UNROLL % 4u == 0u;
const_assert !TRANS_B;

{% include "common/slices.wgsl" %}

{% with x = "b" %}{% include "common/pieces.wgsl" %}{% endwith %}
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
{% include "common/own_experts.wgsl" %}
    let batch = group.z;
    let lane = thread % LANES;
    let slice = thread / LANES;
    let row = group.y * ROWS;
    let col = group.x * TILE_N + lane * QUADS * 4u;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

    var sums: array<array<vec4<f32>, QUADS>, ROWS>;
    for (var first = 0u; first < K; first += REACH) {
        let k = first + slice * UNROLL;
        // The branch is always taken. It keeps the driver from moving each load down to its use, so all are in flight together.
        var pieces: array<B_Piece, UNROLL>;
        if row < M {
            for (var u = 0u; u < UNROLL; u++) { // unroll
                pieces[u] = b_piece(b_first, k + u, col, vec2(REACH, TILE_N));
            }
        }

        var terms: array<vec4<f32>, ROWS>;
        for (var u = 0u; u < UNROLL; u++) { // unroll
            for (var m = 0u; m < ROWS; m++) { // unroll
                if !BY_FOURS {
                    terms[m] = vec4(a_or_zero(batch, row + m, k + u));
                } else if u % 4u == 0u {
                    terms[m] = vec4<f32>(a_read4(a_first, row + m, k + u, vec2(ROWS, REACH)));
                }
                for (var q = 0u; q < QUADS; q++) { // unroll
                    sums[m][q] += terms[m][u % 4u] * vec4<f32>(pieces[u][q]);
                }
            }
        }
    }
    write_sums(group, thread, lane, slice, sums);
}
