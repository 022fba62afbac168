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
{% import "common/staging.wgsl" as staging %}
{% set threads = (tile_m // part_m) * (tile_n // part_n) * subgroup_max %}
{% set inputs = [
    ("a", tile_m, part_m, not trans_a, "Left", "x"),
    ("b", tile_n, part_n, trans_b, "Right", "y"),
] %}
{% set teams = 1 %}
{% set together = 1 %}
{% set down = part_m // side %}
{% set across = part_n // side %}

enable f16;
enable wgpu_cooperative_matrix;

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const PART_M = {{ part_m }}u;
const PART_N = {{ part_n }}u;
const TEAMS = 1u;
const RUN = 256u;
const SIDE = {{ side }}u;
const PADDING = 2u;
const SURVEYORS = {{ 8 if llvmpipe else 512 }}u;
const SURVEY_THREADS = {{ 32 if llvmpipe else 256 }}u;

const_assert TILE_M % PART_M == 0u && TILE_N % PART_N == 0u && RUN % TILE_K == 0u;
const_assert PART_M % SIDE == 0u && PART_N % SIDE == 0u && TILE_K % SIDE == 0u;
const_assert TRANS_A == {{ trans_a | lower }} && TRANS_B == {{ trans_b | lower }};

alias Left = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Right = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

// The bits of the largest |a| and |b| that each surveyor saw, which sort as the numbers do.
const PEAKS_BYTES = BATCH * SURVEYORS * 8u;
@group(0) @binding(5) var<storage, read_write> peaks: array<vec2<u32>>;
// Two are used. Sixteen bytes keep the arrays after it aligned for matrix loads.
var<workgroup> peak: array<atomic<u32>, 4>;

{% include "common/parts.wgsl" %}
{% for x, tile, _, along_k, _, _ in inputs %}

{{ staging.declare(x, tile if along_k else tile_k, tile_k if along_k else tile, 4, 2, "f16") }}
// Buffer 0 takes the high halves and buffer 1 the low. Rounding is by bits, since a compiler may
// fold a conversion to f16 and back.
fn {{ x }}_split(thread: u32, round: u32, value: vec4<f32>) {
    let high = bitcast<vec4<f32>>((bitcast<vec4<u32>>(value) + 0x1000u) & vec4(0xffffe000u));
    {{ x }}_stage(0u, thread, round, vec4<f16>(high));
    {{ x }}_stage(1u, thread, round, vec4<f16>(value - high));
}

fn {{ x }}_peak(batch: u32, first: u32) -> u32 {
    const QUADS = ({{ x | upper }}_COLS + 3u) / 4u;
    var top = vec4<f32>();
    for (var i = first; i < {{ x | upper }}_ROWS * QUADS; i += SURVEYORS * SURVEY_THREADS) {
        top = max(top, abs({{ x }}_read4({{ x }}_start(batch, 0u), i / QUADS, i % QUADS * 4u, vec2(1u, 4u))));
    }
    return bitcast<u32>(max(max(top.x, top.y), max(top.z, top.w)));
}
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
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), {{ band }}u);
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

{% for i in range(down) %}
   {% for j in range(across) %} var total_{{ i }}_{{ j }} = Sums();{% endfor +%}
{% endfor %}
{% for x, tile, _, along_k, _, axis in inputs %}
{{ staging.fetch(x, (tile * tile_k // 4 + threads - 1) // threads, "vec2(corner." ~ axis ~ ", 0u)" ~ ("" if along_k else ".yx"), 4, true) -}}
{% endfor %}
    for (var run = 0u; run < K; run += RUN) {
{% for i in range(down) %}
       {% for j in range(across) %} var sum_{{ i }}_{{ j }} = Sums();{% endfor +%}
{% endfor %}
        for (var k = run; k < min(run + RUN, K); k += TILE_K) {
{% for x, tile, _, _, _, axis in inputs %}
{% for round in range((tile * tile_k // 4 + threads - 1) // threads) %}
            {{ x }}_split(thread, {{ round }}u, {{ x }}_next_{{ round }} * scale.{{ axis }});
{% endfor %}
{% endfor %}
            workgroupBarrier();
            if k + TILE_K < K {
{% for x, tile, _, along_k, _, axis in inputs %}
{{ staging.fetch(x, (tile * tile_k // 4 + threads - 1) // threads, "vec2(corner." ~ axis ~ ", k + TILE_K)" ~ ("" if along_k else ".yx"), 16) -}}
{% endfor %}
            }
{% for step in range(0, tile_k, side) %}
            {
{% for x, _, extent, along_k, type, axis in inputs %}
{% set X = x | upper %}
{% for i in range(extent // side) %}
{% for half in ["high", "low"] %}
{% set place = "(part." ~ axis ~ " + " ~ i * side ~ "u)" %}
{% set at = place ~ " * " ~ X ~ "_PITCH + " ~ step // 4 ~ "u" if along_k else step ~ "u * " ~ X ~ "_PITCH + " ~ place ~ " / 4u" %}
                let {{ x }}{{ i }}_{{ half }} = coopLoad{{ "T" if along_k == (x == "a") else "" }}<{{ type }}>(&{{ x }}_tile[{{ loop.index0 }}u * {{ X }}_SIZE + {{ at }}], {{ X }}_PITCH);
{% endfor %}
{% endfor %}
{% endfor %}
{% for left, right in [("low", "high"), ("high", "low"), ("high", "high")] %}
{% for i in range(down) %}
{% for j in range(across) %}
                sum_{{ i }}_{{ j }} = coopMultiplyAdd(a{{ i }}_{{ left }}, b{{ j }}_{{ right }}, sum_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
{% endfor %}
            }
{% endfor %}
            workgroupBarrier();
        }
{% for i in range(down) %}
       {% for j in range(across) %} total_{{ i }}_{{ j }} = total_{{ i }}_{{ j }} + sum_{{ i }}_{{ j }};{% endfor +%}
{% endfor %}
    }

    if subgroup >= PARTS {
        return;
    }
    var strip = Strip();
{% for i in range(down) %}
{% for j in range(across) %}
    { let sums = total_{{ i }}_{{ j }}; coopStoreT(sums, &outbox[subgroup * OUT_QUADS], SIDE / 4u); }
    collect(&strip, 0u, subgroup, lane);
    write_strip(strip, batch, corner + part + vec2({{ i * side }}u, {{ j * side }}u), subgroup, lane, unscale.x * unscale.y);
{% endfor %}
{% endfor %}
}
