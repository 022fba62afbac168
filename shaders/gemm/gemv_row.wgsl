//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ more_bindings }}{{ ", weight*8, normed*4" if "normed" in given else "" }}
//! include: gemm
//! grid: N / TILE_N, M, BATCH
//
// GEMM for one row of A and a transposed B, which is most of what generating a token does. It is bound by reading B.
//
// The invocations of a lane hold all of A's row in their registers, RUNS runs of 32 terms each. They then walk down
// TRIPS times COLUMNS rows of weights, and fetch the next while they multiply the present ones.
//
//                 slice 0   1   2   3   → K
//               ┌─────────┬───┬───┬───┐
//        trip 0 │         │   │   │   │ COLUMNS rows of B  ┐ lane 0
//        trip 1 │         │   │   │   │                    ┘
//        trip 0 │         │   │   │   │                    ┐ lane 1
//        trip 1 │         │   │   │   │                    ┘
//
// Since A is read once for many rows, each workgroup can afford to take it through an RMSNorm first. That saves a
// launch. The first workgroup writes the result to `normed`.

const VECTOR = {{ vector }}u;
const RUNS = {{ runs }}u;
const COLUMNS = {{ columns }}u;
const TRIPS = {{ trips }}u;
const LANES = {{ lanes }}u;
const SUBGROUP_MIN = {{ subgroup_min }}u;
const SUBGROUP_MAX = {{ subgroup_max }}u;

// A lane is made of whole subgroups, whatever their size.
const SLICES = (K + 32u * RUNS * SUBGROUP_MAX - 1u) / (32u * RUNS * SUBGROUP_MAX) * SUBGROUP_MAX;
const REACH = 32u * RUNS * SLICES;
const THREADS = LANES * SLICES;
const TILE_N = LANES * TRIPS * COLUMNS;
const_assert TRANS_B && !TRANS_A && TILE_N % 4u == 0u && TILE_N / 4u <= THREADS;

// What each subgroup has of each column's sum.
const MOST_SUBGROUPS = SLICES / SUBGROUP_MIN;
var<workgroup> partial: array<f32, MOST_SUBGROUPS * TILE_N>;

alias Terms = array<vec4<f32>, 8>;

{% with x = "a" %}{% include "common/pieces.wgsl" %}{% endwith %}
{% include "common/runs.wgsl" %}

{% if "normed" in given %}
{% include "common/row_norm.wgsl" %}

{% endif %}
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) member: u32,
    @builtin(subgroup_size) reported_size: u32,
) {
    let size = select(reported_size, SUBGROUP_MAX, SUBGROUP_MIN == SUBGROUP_MAX);
    let subgroups = SLICES / size;
    let lane = subgroup / subgroups % LANES;
    let slice = subgroup % subgroups * size + member;
    let first_col = group.x * TILE_N + lane * TRIPS * COLUMNS;
    let a_first = a_start(group.z, 0u);
    let b_first = b_start(group.z, 0u);

    // The weights take longest to arrive, so their loads come first.
    var next: array<array<Fetched, COLUMNS>, RUNS>;
    for (var run = 0u; run < RUNS; run++) { // unroll
        for (var n = 0u; n < COLUMNS; n++) { // unroll
            next[run][n] = fetch_run(b_first, first_col + n, run, slice);
        }
    }

    var terms: array<Terms, RUNS>;
    for (var run = 0u; run < RUNS; run++) { // unroll
        terms[run] = terms_of(a_first, group.y, run, slice);
    }
{% if "normed" in given %}
    var weights: array<Terms, RUNS>;
    var squares = 0.0;
    for (var run = 0u; run < RUNS; run++) { // unroll
        weights[run] = norm_weights(run, slice);
        squares += squares_of(terms[run]);
    }
    let scale = norm_scale(squares, subgroup, subgroups, member);
    for (var run = 0u; run < RUNS; run++) { // unroll
        terms[run] = normalised(terms[run], weights[run], scale);
        if group.x == 0u && lane == 0u {
            write_normed(group, run, slice, terms[run]);
        }
    }
{% endif %}
    var totals: array<vec2<f32>, RUNS>;
    for (var run = 0u; run < RUNS; run++) { // unroll
        totals[run] = totals_of(terms[run]);
    }

    for (var trip = 0u; trip < TRIPS; trip++) {
        let held = next;
        // The branch also keeps the driver from moving these loads to after the products.
        if trip + 1u < TRIPS {
            for (var run = 0u; run < RUNS; run++) { // unroll
                for (var n = 0u; n < COLUMNS; n++) { // unroll
                    next[run][n] = fetch_run(b_first, first_col + (trip + 1u) * COLUMNS + n, run, slice);
                }
            }
        }
        var sums: array<f32, COLUMNS>;
        for (var run = 0u; run < RUNS; run++) { // unroll
            for (var n = 0u; n < COLUMNS; n++) { // unroll
                sums[n] = add_run(sums[n], terms[run], totals[run], held[run][n]);
            }
        }

        // Neighbours swap halves of their sums, until each has one column's. The rest of the subgroup then adds those up.
        for (var left = COLUMNS / 2u; left > 0u; left /= 2u) { // unroll
            let is_upper = (member & left) != 0u;
            for (var n = 0u; n < left; n++) { // unroll
                let given = select(sums[n + left], sums[n], is_upper);
                sums[n] = select(sums[n], sums[n + left], is_upper) + subgroupShuffleXor(given, left);
            }
        }
        var sum = sums[0];
        for (var apart = COLUMNS; apart < SUBGROUP_MAX; apart *= 2u) { // unroll
            if apart < size {
                sum += subgroupShuffleXor(sum, apart);
            }
        }
        if member < COLUMNS {
            partial[subgroup % subgroups * TILE_N + (lane * TRIPS + trip) * COLUMNS + member] = sum;
        }
    }

    workgroupBarrier();
    let col = 4u * (subgroup * size + member);
    if col < TILE_N {
        var sums = vec4<f32>();
        for (var other = 0u; other < subgroups; other++) {
            let at = other * TILE_N + col;
            sums += vec4(partial[at], partial[at + 1u], partial[at + 2u], partial[at + 3u]);
        }
        finish4(group.z, group.y, group.x * TILE_N + col, sums);
    }
}
