{% set narrowed = (["a"] if narrow_a else []) + (["b"] if narrow_b else []) %}
{% set b_vector = 32 if "b" in quantised else vector %}
//! bindings: a*{{ vector }}, b*{{ b_vector }}, c_in*4, carry*4, c*4{{ ", partials" if splits > 1 else "" }}{% for x in narrowed %}, {{ x }}_powers{% endfor %}{{ more_bindings }}
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
//
// GEMM on the matrix units. A workgroup computes a tile of C, and each subgroup one part of that tile, as
// SIDE × SIDE cooperative matrices.
//
//                         ┌──── TILE_N ────┐
//                  TILE_K │     b_tile     │
//              TILE_K     └────────────────┘
//            ┌────────┐   ┌────────┬───────┐
//            │        │   │ part 0 │   1   │ PART_M
//     TILE_M │ a_tile │   ├────────┼───────┤
//            │        │   │   2    │   3   │
//            └────────┘   └────────┴───────┘
//                           PART_N
//
// The inputs pass through workgroup memory, padded with zeros at the edges, so any shape runs here. The next
// AHEAD tiles along K are fetched into registers while the last of the present ones is multiplied, or with the
// parameter `early` while all of them are. A small tile has few parts, so TEAMS subgroups may share each part: they
// take turns along K, and add up their sums at the end.
//
// After a barrier, the matrix units would stand idle until the first matrices are loaded. With the parameter `defer`,
// the matrices of a tile's last step stay in registers, and are multiplied in that gap.

{% if narrowed %}
enable f16;
{% endif %}
{% include "common/matrices.wgsl" %}

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const PART_M = {{ part_m }}u;
const PART_N = {{ part_n }}u;
const TEAMS = min({{ teams }}u, TILE_K / SIDE);
const AHEAD = {{ ahead }}u;
const EARLY = {{ early }} == 1;
const DEFER = {{ defer }} == 1;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = {{ buffers }}u;
// How many rows of tiles the workgroups go down before they go across.
const BAND = {{ band }}u;
// How many matrices are written side by side.
const TOGETHER = min({{ together }}u, ACROSS);
// The type of the inputs in workgroup memory, and how many vec4 of it make 16 bytes.
alias Input = {{ "f16" if narrowed else "A_Type" }};
const PADDING = 4u / {{ input_bytes }}u;

// How far along K one trip of the loop goes.
const REACH = AHEAD * TILE_K;
// How many trips are written out in a row, if that divides them. With `defer`, NVIDIA's compiler needs that.
const TRIPS_AT_ONCE = select(1u, {{ unroll }}u, (K + REACH - 1u) / REACH % {{ unroll }}u == 0u);
const_assert TILE_K % (TEAMS * SIDE) == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;

{% include "common/input_tiles.wgsl" %}

{% include "common/parts.wgsl" %}

{% with granule = "TRIPS_AT_ONCE * REACH" %}{% include "common/splits.wgsl" %}{% endwith %}

{% include "common/powers.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    if is_idle(group.z) {
        return;
    }
    let batch = group.z / SPLITS;
    let span = span_of(group.z);
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), BAND);
    let part = part_of(subgroup);
    let turn = subgroup / PARTS % TEAMS * SIDE;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

    // The subgroup's part of C. It stays in registers until the end.
    var sums: array<array<Sums, ACROSS>, DOWN>;
    // The matrices of one step. They start as zeros.
    var left: array<Left, DOWN>;
    var right: array<Right, ACROSS>;

    // The invocation's pieces of the next AHEAD tiles of each input.
    var a_next: array<array<A_Piece, A_ROUNDS>, AHEAD>;
    var b_next: array<array<B_Piece, B_ROUNDS>, AHEAD>;
    for (var tile = 0u; tile < AHEAD; tile++) { // unroll
        for (var round = 0u; round < A_ROUNDS; round++) { // unroll
            a_next[tile][round] = a_fetch(a_first, a_corner(corner, span.x + tile * TILE_K), thread, round);
        }
        for (var round = 0u; round < B_ROUNDS; round++) { // unroll
            b_next[tile][round] = b_fetch(b_first, b_corner(corner, span.x + tile * TILE_K), thread, round);
        }
    }
    choose_powers(a_next[0][0], b_next[0][0], thread);

    var a_held: array<array<A_Piece, A_ROUNDS>, AHEAD>;
    var b_held: array<array<B_Piece, B_ROUNDS>, AHEAD>;
    for (var first_k = span.x; first_k < span.y; first_k += TRIPS_AT_ONCE * REACH) {
        for (var n = 0u; n < TRIPS_AT_ONCE * AHEAD; n++) { // unroll
            const tile = n % AHEAD;
            let k = first_k + n / AHEAD * REACH;
            // The fetched tiles move aside, so that an early fetch need not wait until all of them are staged.
            if tile == 0u {
                a_held = a_next;
                b_held = b_next;
            }

            // 1. One tile of each input goes from registers to workgroup memory.
            let buffer = (k / TILE_K + tile) % BUFFERS;
            for (var round = 0u; round < A_ROUNDS; round++) { // unroll
                a_stage(buffer, thread, round, a_held[tile][round]);
            }
            for (var round = 0u; round < B_ROUNDS; round++) { // unroll
                b_stage(buffer, thread, round, b_held[tile][round]);
            }

            // 2. Once in each trip, the loads of the next trip's tiles start. They need not wait for the barrier.
            if tile == select(AHEAD - 1u, 0u, EARLY) {
                // The branch also keeps the driver from moving these loads to after the products.
                if k + REACH < span.y {
                    for (var next = 0u; next < AHEAD; next++) { // unroll
                        let from_k = k + REACH + next * TILE_K;
                        for (var round = 0u; round < A_ROUNDS; round++) { // unroll
                            a_next[next][round] = a_fetch(a_first, a_corner(corner, from_k), thread, round);
                        }
                        for (var round = 0u; round < B_ROUNDS; round++) { // unroll
                            b_next[next][round] = b_fetch(b_first, b_corner(corner, from_k), thread, round);
                        }
                    }
                }
            }
            workgroupBarrier();

            // 3. The staged tiles are multiplied, SIDE terms at a time.
            let a_part = buffer * A_SIZE + a_index(part.x, turn);
            let b_part = buffer * B_SIZE + b_index(part.y, turn);
            if is_worker(subgroup) {
                if DEFER {
                    for (var j = 0u; j < ACROSS; j++) { // unroll
                        for (var i = 0u; i < DOWN; i++) { // unroll
                            sums[i][j] = coopMultiplyAdd(left[i], right[j], sums[i][j]);
                        }
                    }
                }
                for (var step = 0u; step < TILE_K; step += TEAMS * SIDE) { // unroll
                    for (var i = 0u; i < DOWN; i++) { // unroll
                        left[i] = a_matrix(a_part, i * SIDE, step);
                    }
                    for (var j = 0u; j < ACROSS; j++) { // unroll
                        right[j] = b_matrix(b_part, j * SIDE, step);
                        if !DEFER || step + TEAMS * SIDE < TILE_K {
                            for (var i = 0u; i < DOWN; i++) { // unroll
                                sums[i][j] = coopMultiplyAdd(left[i], right[j], sums[i][j]);
                            }
                        }
                    }
                }
            }
            if BUFFERS == 1u {
                workgroupBarrier();
            }
        }
    }
    if DEFER && is_worker(subgroup) {
        for (var j = 0u; j < ACROSS; j++) { // unroll
            for (var i = 0u; i < DOWN; i++) { // unroll
                sums[i][j] = coopMultiplyAdd(left[i], right[j], sums[i][j]);
            }
        }
    }

    // The sums leave through workgroup memory, a strip of TOGETHER matrices at a time.
    var strip = Strip();
    for (var i = 0u; i < DOWN; i++) { // unroll
        for (var first = 0u; first < ACROSS; first += TOGETHER) { // unroll
            let at = corner + part + vec2(i * SIDE, first * SIDE);
            for (var j = 0u; j < TOGETHER; j++) { // unroll
                collect(sums[i][first + j], &strip, j, subgroup, lane, scale_at(group.z, at.x, at.y + j * SIDE));
            }
            write_strip(strip, group.z, at, subgroup, lane);
        }
    }
    report_powers(group.z, corner, thread);
}
