//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ more_bindings }}{{ ", weight*8, normed*4" if "normed" in given else "" }}
//! include: gemm
//! grid: GROUPS, M, BATCH
//
// GEMM for one row of A and a transposed B, which is most of what generating a token does. It is bound by reading B.
//
// The invocations of a lane hold all of A's row in their registers, 32 terms each. They then walk down TRIPS times
// COLUMNS rows of weights. There are so few workgroups that all run at once, and none starts as the others end.
//
//                 slice 0   1   2   3   → K
//               ┌─────────┬───┬───┬───┐
//        trip 0 │         │   │   │   │ COLUMNS rows of B  ┐ lane 0
//        trip 1 │         │   │   │   │                    ┘
//        trip 0 │         │   │   │   │                    ┐ lane 1
//        trip 1 │         │   │   │   │                    ┘
//
// The lanes share the work of making the row ready. So each workgroup can afford to take it through an RMSNorm first,
// which saves a launch. One more workgroup, the first, only writes the result to `normed`.

const VECTOR = {{ vector }}u;
const COLUMNS = {{ columns }}u;
const TRIPS = {{ trips }}u;
const LANES = {{ lanes }}u;
const SUBGROUP_MIN = {{ subgroup_min }}u;
const SUBGROUP_MAX = {{ subgroup_max }}u;

// A lane is made of whole subgroups, whatever their size.
const SLICES = (K + 32u * SUBGROUP_MAX - 1u) / (32u * SUBGROUP_MAX) * SUBGROUP_MAX;
const REACH = 32u * SLICES;
const ROWS = 1u;
const THREADS = LANES * SLICES;
const TILE_N = LANES * TRIPS * COLUMNS;
const WRITERS = {{ ("normed" in given) | int }}u;
const GROUPS = WRITERS + (N + TILE_N - 1u) / TILE_N;
const HALVINGS = u32(COLUMNS > 1u) + u32(COLUMNS > 2u) + u32(COLUMNS > 4u);
const_assert TRANS_B && !TRANS_A && TILE_N % 4u == 0u && TILE_N / 4u <= THREADS;
const_assert COLUMNS == (1u << HALVINGS) && COLUMNS <= SUBGROUP_MIN;

// An invocation makes this many halves of runs ready. A single lane needs no help, and each keeps its own two.
const ROUNDS = select(1u, 2u, LANES == 1u);
var<workgroup> ready: array<Held, select(2u * SLICES, 1u, LANES == 1u)>;
// What each subgroup has of each column's sum.
var<workgroup> partial: array<f32, SLICES / SUBGROUP_MIN * TILE_N>;

{% include "common/float_products.wgsl" if whole_codes is undefined else "common/byte_products.wgsl" if "a" in quantised else "common/plane_products.wgsl" %}

{% include "common/runs.wgsl" %}

{% include "common/row_norm.wgsl" %}

// The column of the half that an invocation makes ready.
fn own_half(thread: u32, round: u32) -> u32 {
    return select(16u * thread, half_start(thread, round), LANES == 1u);
}

fn fetch_trip(start: u32, first_col: u32, slice: u32) -> array<B_Bytes, COLUMNS> {
    var fetched: array<B_Bytes, COLUMNS>;
    for (var n = 0u; n < COLUMNS; n++) { // unroll
        fetched[n] = fetch_run(start, first_col + n, slice);
    }
    return fetched;
}

// The subgroup's total of the column `member % COLUMNS`. Neighbours swap halves of their sums until each has one column's,
// and the rest of the subgroup then adds those up.
fn subgroup_total(own: array<f32, COLUMNS>, member: u32, size: u32) -> f32 {
    var sums: array<f32, COLUMNS>;
    for (var n = 0u; n < COLUMNS; n++) { // unroll
        sums[n] = own[n];
    }
    for (var round = 1u; round <= HALVINGS; round++) { // unroll
        const left = COLUMNS >> round;
        let is_upper = (member & left) != 0u;
        for (var n = 0u; n < left; n++) { // unroll
            let given = select(sums[n + left], sums[n], is_upper);
            sums[n] = select(sums[n], sums[n + left], is_upper) + subgroupShuffleXor(given, left);
        }
    }
    for (var round = HALVINGS; round < 7u; round++) { // unroll
        if (1u << round) < size {
            sums[0] += subgroupShuffleXor(sums[0], 1u << round);
        }
    }
    return sums[0];
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) member: u32,
    @builtin(subgroup_size) reported_size: u32,
) {
{% include "common/own_experts.wgsl" %}
    let size = select(reported_size, SUBGROUP_MAX, SUBGROUP_MIN == SUBGROUP_MAX);
    let subgroups = SLICES / size;
    let lane = subgroup / subgroups % LANES;
    let slice = subgroup % subgroups * size + member;
    let corner = (max(group.x, WRITERS) - WRITERS) * TILE_N;
    let first_col = corner + lane * TRIPS * COLUMNS;
    let b_first = b_start(group.z, 0u);
    let thread = subgroup * size + member;
    let col = 4u * thread;

    // 1. The first two lanes fetch the row of A, and what step 4 adds. Nothing branches between these loads, so they are
    // waited for together. That is why a column past the edge fetches the last four.
    var fetched: array<Fetched, ROUNDS>;
    var added = vec4<f32>();
    if lane < 2u {
        added = added4(group.z, group.y, min(corner + col, (N - 1u) / 4u * 4u), vec2(1u, 4u));
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            fetched[round] = fetch_terms(group, own_half(thread, round));
        }
    }
    var next = fetch_trip(b_first, first_col, slice);

{% if shares_codebook is defined %}
    b_share_codebook(thread, THREADS);
{% endif %}

    // 2. The terms go through the norm, if there is one, and to every lane.
    note_squares(fetched, subgroup, member);
    var row: array<Held, 2>;
    if lane < 2u {
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            row[round] = hold(terms_to_hold(fetched[round], size));
        }
        if LANES > 1u {
            ready[thread] = row[0];
        }
    }
    workgroupBarrier();
    if LANES > 1u {
        // The halves of a slice past the row's end may lie past `ready` too. Its last entry is then zeros.
        let places = min(vec2(half_start(slice, 0u), half_start(slice, 1u)) / 16u, vec2(2u * SLICES - 1u));
        row = array(ready[places.x], ready[places.y]);
    }
    if group.x < WRITERS {
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            if lane < 2u {
                write_normed(group, own_half(thread, round), fetched[round], size);
            }
        }
        return;
    }

    // 3. The products. Fetching a trip's weights before the last one's are used would take registers, and gains nothing.
    let first_run = b_decode_run(next[0]);
    row = array(in_order_of(first_run, row[0]), in_order_of(first_run, row[1]));
    for (var trip = 0u; trip < TRIPS; trip++) {
        var sums: array<f32, COLUMNS>;
        for (var n = 0u; n < COLUMNS; n++) { // unroll
            sums[n] = add_run(0.0, row, b_decode_run(next[n]));
        }
        if TRIPS > 1u {
            // After the last trip all fetch the first rows, from the cache. A branch here would cost a third more registers.
            next = fetch_trip(b_first, select(0u, first_col + (trip + 1u) * COLUMNS, trip + 1u < TRIPS), slice);
        }
        let total = subgroup_total(sums, member, size);
        if member < COLUMNS {
            partial[subgroup % subgroups * TILE_N + (lane * TRIPS + trip) * COLUMNS + member] = total;
        }
    }

    // 4. An invocation adds up the subgroups' sums of four columns.
    workgroupBarrier();
    if col < TILE_N {
        var sums = vec4<f32>();
        for (var other = 0u; other < subgroups; other++) {
            let at = other * TILE_N + col;
            sums += vec4(partial[at], partial[at + 1u], partial[at + 2u], partial[at + 3u]);
        }
        // A tile can be so wide that later lanes have columns too.
        if TILE_N / 4u > 2u * SLICES {
            added = added4(group.z, group.y, corner + col, ANY_PLACE);
        }
        finish4_with(group.z, group.y, corner + col, sums * scale_of_sums(size), added);
    }
}
