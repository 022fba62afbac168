//! bindings: a*4, b*4, c_in*4, carry*4, c*4, peaks
//! include: gemm
//! scratch: peaks = PEAKS_BYTES
//! grid survey: SURVEYORS, 1, BATCH
//! grid multiply: N / TILE_N, M / TILE_M, BATCH
//
// f32 GEMM on the f16 matrix units. It is not f32 arithmetic, but is held to the f32 error bound.
//
// Each input x is scaled and split into two halves, x = high + low, which keep 22 bits between them.
// Three matrix products then stand for one: high·high + high·low + low·high. `survey` first finds
// each matrix's largest element, so that the scale can use f16's whole range; an element 2¹⁷ times
// smaller than that starts to lose bits. The matrix units truncate as they add, so their sums are
// moved into ordinary f32 every RUN of K. The tiling is that of `coop`.

enable f16;
{% include "common/matrices.wgsl" %}

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const PART_M = {{ part_m }}u;
const PART_N = {{ part_n }}u;
const BAND = {{ band }}u;
const SURVEYORS = {{ 8 if llvmpipe else 512 }}u;
const SURVEY_THREADS = {{ 32 if llvmpipe else 256 }}u;
const RUN = 256u;
const_assert RUN % TILE_K == 0u && TILE_K % SIDE == 0u;

const SPLITS = 1u;
const TEAMS = 1u;
const TOGETHER = 1u;
const REACH = TILE_K;
alias Input = f16;
const PADDING = 2u;
// Each input has a buffer for each half.
const BUFFERS = 2u;
const HIGH = 0u;
const LOW = 1u;

// The bits of the largest |a| and |b| that each surveyor saw, which sort as the numbers do.
const PEAKS_BYTES = BATCH * SURVEYORS * 8u;
@group(0) @binding(5) var<storage, read_write> peaks: array<vec2<u32>>;
// Two are used. Sixteen bytes keep the arrays after it aligned for matrix loads.
var<workgroup> peak: array<atomic<u32>, 4>;

{% include "common/parts.wgsl" %}

{% with vector = 4, b_vector = 4 %}{% include "common/input_tiles.wgsl" %}{% endwith %}

{% for x in ["a", "b"] %}
{% filter for_operand(x) %}
// Stages both halves of a piece. Rounding is by bits, since a compiler may fold a conversion to f16 and back.
fn x_split(thread: u32, round: u32, value: vec4<f32>) {
    let high = bitcast<vec4<f32>>((bitcast<vec4<u32>>(value) + 0x1000u) & vec4(0xffffe000u));
    x_stage(HIGH, thread, round, vec4<f16>(high));
    x_stage(LOW, thread, round, vec4<f16>(value - high));
}

// The bits of the largest size among one invocation's share of the elements.
fn x_peak(batch: u32, first: u32) -> u32 {
    const QUADS = (X_COLS + 3u) / 4u;
    var top = vec4<f32>();
    for (var i = first; i < X_ROWS * QUADS; i += SURVEYORS * SURVEY_THREADS) {
        top = max(top, abs(x_read4(x_start(batch, 0u), i / QUADS, i % QUADS * 4u, vec2(1u, 4u))));
    }
    return bitcast<u32>(max(max(top.x, top.y), max(top.z, top.w)));
}

{% endfilter %}
{% endfor %}
// The largest of the workgroup's `own`.
fn agree(thread: u32, own: vec2<u32>) -> vec2<u32> {
    if thread < 2u {
        atomicStore(&peak[thread], 0u);
    }
    workgroupBarrier();
    atomicMax(&peak[0], own.x);
    atomicMax(&peak[1], own.y);
    workgroupBarrier();
    return vec2(atomicLoad(&peak[0]), atomicLoad(&peak[1]));
}

@compute @workgroup_size(SURVEY_THREADS)
fn survey(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * SURVEY_THREADS + thread;
    let largest = agree(thread, vec2(a_peak(group.z, first), b_peak(group.z, first)));
    if thread == 0u {
        peaks[group.z * SURVEYORS + group.x] = largest;
    }
}

@compute @workgroup_size(THREADS)
fn multiply(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let batch = group.z;
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), BAND);
    let part = part_of(subgroup);
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

    var largest = vec2<u32>();
    for (var i = thread; i < SURVEYORS; i += THREADS) {
        largest = max(largest, peaks[batch * SURVEYORS + i]);
    }
    // Powers of two that put each largest element between 2¹⁴ and 2¹⁵.
    let exponent = max(agree(thread, largest) >> vec2(23u), vec2(80u));
    let scale = bitcast<vec2<f32>>((127u + 127u + 14u - exponent) << vec2(23u));
    let unscale = bitcast<vec2<f32>>((exponent - 14u) << vec2(23u));

    var totals: array<array<Sums, ACROSS>, DOWN>;
    var a_next: array<A_Piece, A_ROUNDS>;
    var b_next: array<B_Piece, B_ROUNDS>;
    for (var round = 0u; round < A_ROUNDS; round++) { // unroll
        a_next[round] = a_fetch(a_first, a_corner(corner, 0u), thread, round);
    }
    for (var round = 0u; round < B_ROUNDS; round++) { // unroll
        b_next[round] = b_fetch(b_first, b_corner(corner, 0u), thread, round);
    }

    for (var run = 0u; run < K; run += RUN) {
        var sums: array<array<Sums, ACROSS>, DOWN>;
        for (var k = run; k < min(run + RUN, K); k += TILE_K) {
            for (var round = 0u; round < A_ROUNDS; round++) { // unroll
                a_split(thread, round, a_next[round] * scale.x);
            }
            for (var round = 0u; round < B_ROUNDS; round++) { // unroll
                b_split(thread, round, b_next[round] * scale.y);
            }
            workgroupBarrier();
            if k + TILE_K < K {
                for (var round = 0u; round < A_ROUNDS; round++) { // unroll
                    a_next[round] = a_fetch(a_first, a_corner(corner, k + TILE_K), thread, round);
                }
                for (var round = 0u; round < B_ROUNDS; round++) { // unroll
                    b_next[round] = b_fetch(b_first, b_corner(corner, k + TILE_K), thread, round);
                }
            }
            for (var step = 0u; step < TILE_K; step += SIDE) { // unroll
                var left: array<array<Left, 2>, DOWN>;
                var right: array<array<Right, 2>, ACROSS>;
                for (var i = 0u; i < DOWN; i++) { // unroll
                    left[i][HIGH] = a_matrix(HIGH * A_SIZE, part.x + i * SIDE, step);
                    left[i][LOW] = a_matrix(LOW * A_SIZE, part.x + i * SIDE, step);
                }
                for (var j = 0u; j < ACROSS; j++) { // unroll
                    right[j][HIGH] = b_matrix(HIGH * B_SIZE, part.y + j * SIDE, step);
                    right[j][LOW] = b_matrix(LOW * B_SIZE, part.y + j * SIDE, step);
                }
                // The two small products come first: low · high, high · low, and then high · high.
                for (var product = 0u; product < 3u; product++) { // unroll
                    const OF_A = select(HIGH, LOW, product == 0u);
                    const OF_B = select(HIGH, LOW, product == 1u);
                    for (var i = 0u; i < DOWN; i++) { // unroll
                        for (var j = 0u; j < ACROSS; j++) { // unroll
                            sums[i][j] = coopMultiplyAdd(left[i][OF_A], right[j][OF_B], sums[i][j]);
                        }
                    }
                }
            }
            workgroupBarrier();
        }
        for (var i = 0u; i < DOWN; i++) { // unroll
            for (var j = 0u; j < ACROSS; j++) { // unroll
                totals[i][j] = totals[i][j] + sums[i][j];
            }
        }
    }

    if subgroup >= PARTS {
        return;
    }
    var strip = Strip();
    for (var i = 0u; i < DOWN; i++) { // unroll
        for (var j = 0u; j < ACROSS; j++) { // unroll
            collect(totals[i][j], &strip, 0u, subgroup, lane, unscale.x * unscale.y);
            write_strip(strip, batch, corner + part + vec2(i * SIDE, j * SIDE), subgroup, lane);
        }
    }
}
