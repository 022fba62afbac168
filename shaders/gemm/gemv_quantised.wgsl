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

{% with x = "a" %}{% include "common/pieces.wgsl" %}{% endwith %}
alias Terms = array<vec4<f32>, 8>;

// The 32 terms of a row of A that go with a run, whose two halves start at the columns `halves`.
fn terms_of(batch: u32, a_first: u32, row: u32, halves: vec2<u32>) -> Terms {
    var terms: array<vec4<f32>, 8>;
    for (var at = 0u; at < 32u; at += VECTOR) { // unroll
        let k = halves[at / 16u] + at % 16u;
        if TRANS_A {
            for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
                terms[at / 4u + p] = a_gathered(batch, row, k + 4u * p);
            }
        } else {
            let piece = a_piece(a_first, row, k, vec2(ROWS, REACH));
            for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
                terms[at / 4u + p] = vec4<f32>(piece[p]);
            }
        }
    }
    return terms;
}

fn add_dot(sum: f32, left: vec4<f32>, right: vec4<f32>) -> f32 {
    return fma(left.w, right.w, fma(left.z, right.z, fma(left.y, right.y, fma(left.x, right.x, sum))));
}

// Adds the products of `terms` with a run of weights. The codes are multiplied first and scaled afterwards,
// which saves an operation for each weight. `totals` has the sum of each 16 terms.
fn add_run(sum: f32, terms: Terms, totals: vec2<f32>, run: B_Run) -> f32 {
    var dots = vec2<f32>();
    for (var p = 0u; p < 8u; p++) { // unroll
        dots[p / 4u] = add_dot(dots[p / 4u], terms[p], run.codes[p]);
    }
    let scaled = fma(dots.y, run.scale.y, fma(dots.x, run.scale.x, sum));
    return fma(-totals.y, run.least.y, fma(-totals.x, run.least.x, scaled));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let batch = group.z;
    let lane = thread / SLICES;
    let slice = thread % SLICES;
    let row = group.y * ROWS;
    let col = group.x * TILE_N + lane * QUADS * 4u;
    let a_first = a_start(batch, 0u);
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
                let terms = terms_of(batch, a_first, row + m, halves);
                let totals = vec2(
                    dot(terms[0] + terms[1] + terms[2] + terms[3], vec4(1.0)),
                    dot(terms[4] + terms[5] + terms[6] + terms[7], vec4(1.0)),
                );
                for (var n = 0u; n < 4u * QUADS; n++) { // unroll
                    sums[m][n / 4u][n % 4u] = add_run(sums[m][n / 4u][n % 4u], terms, totals, runs[n]);
                }
            }
        }
    }
    write_sums(group, thread, lane, slice, sums);
}
