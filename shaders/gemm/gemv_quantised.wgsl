//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ more_bindings }}
//! include: gemm
//! grid: N / TILE_N, M / ROWS, BATCH
//
// GEMM for a few rows of A and quantised weights, as in decoding. It is bound by reading and decoding B, so each
// weight is read once, straight from memory. An invocation takes every SLICES-th run of 32 weights of its columns.
//
//             slice 0   1   2   3   0   1 …  → K
//           ┌─────────┬───┬───┬───┬───┬──
//    lane 0 │   run   │   │   │   │   │       the rows of weights
//    lane 1 │         │   │   │   │   │
//
// It knows no format: `common/blocks.wgsl` fetches a run, and turns it into codes and their scales.

const VECTOR = {{ vector }}u;
const UNROLL = {{ unroll }}u;
const QUADS = {{ quads }}u;
// How far along K one trip of the loop goes.
const REACH = UNROLL * SLICES * 32u;
const_assert TRANS_B;

{% include "common/slices.wgsl" %}

{% include "common/byte_products.wgsl" if whole_codes is defined else "common/float_products.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
{% include "common/own_experts.wgsl" %}
    let batch = group.z;
    let lane = thread / SLICES;
    let slice = thread % SLICES;
    let row = group.y * ROWS;
    let col = group.x * TILE_N + lane * QUADS * 4u;
    let b_first = b_start(batch, 0u);

    var sums: array<array<vec4<f32>, QUADS>, ROWS>;
    for (var first = 0u; first < K; first += REACH) {
        // All of a trip's loads of B come first, so that they are in flight together.
        var k: array<u32, UNROLL>;
        var fetched: array<array<B_Bytes, 4u * QUADS>, UNROLL>;
        for (var u = 0u; u < UNROLL; u++) { // unroll
            k[u] = first + (u * SLICES + slice) * 32u;
            for (var n = 0u; n < 4u * QUADS; n++) { // unroll
                fetched[u][n] = b_read32(b_first, col + n, k[u], vec2(TILE_N, REACH));
            }
        }

        for (var u = 0u; u < UNROLL; u++) { // unroll
            let halves = b_column(k[u], REACH) + vec2(0u, B_APART);
            var runs: array<B_Run, 4u * QUADS>;
            for (var n = 0u; n < 4u * QUADS; n++) { // unroll
                runs[n] = b_decode_run(fetched[u][n]);
            }
            for (var m = 0u; m < ROWS; m++) { // unroll
                let held = array(hold(terms_at(batch, row + m, halves.x)), hold(terms_at(batch, row + m, halves.y)));
                for (var n = 0u; n < 4u * QUADS; n++) { // unroll
                    sums[m][n / 4u][n % 4u] = add_run(sums[m][n / 4u][n % 4u], held, runs[n]);
                }
            }
        }
    }
    write_sums(group, thread, lane, slice, sums);
}
