//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ ", partials" if splits > 1 else "" }}
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
{% if splits > 1 %}
//! grid gather: C_QUADS / 64, BATCH
//! scratch: partials = PARTIAL_BYTES
{% endif %}
//
// GEMM on the matrix units. A workgroup computes TILE_M × TILE_N of C, and a subgroup
// PART_M × PART_N of that, as SIDE × SIDE cooperative matrices.
//
// The inputs pass through workgroup memory, zero-padded at the edges, so any shape runs here. The
// next TILE_K is fetched into registers while this one is multiplied.
{% import "common/staging.wgsl" as staging %}
{% set threads = (tile_m // part_m) * (tile_n // part_n) * subgroup_max %}
{% set a_rounds = (tile_m * tile_k // vector + threads - 1) // threads %}
{% set b_rounds = (tile_n * tile_k // vector + threads - 1) // threads %}
{% set a_corner = "vec2(%s, corner.x)" if trans_a else "vec2(corner.x, %s)" %}
{% set b_corner = "vec2(corner.y, %s)" if trans_b else "vec2(%s, corner.y)" %}

enable wgpu_cooperative_matrix;

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const PART_M = {{ part_m }}u;
const PART_N = {{ part_n }}u;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = {{ buffers }}u;
const SIDE = {{ side }}u;
const PADDING = {{ 16 // (4 * input_bytes) }}u;

const_assert TILE_M % PART_M == 0u && TILE_N % PART_N == 0u;
const_assert PART_M % SIDE == 0u && PART_N % SIDE == 0u && TILE_K % SIDE == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;
const_assert TRANS_A == {{ trans_a | lower }} && TRANS_B == {{ trans_b | lower }};

alias Left = coop_mat{{ side }}x{{ side }}<A_Type, A>;
alias Right = coop_mat{{ side }}x{{ side }}<B_Type, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<Acc, C>;

{{ staging.declare("a", tile_k if trans_a else tile_m, tile_m if trans_a else tile_k, vector, buffers) }}
{{ staging.declare("b", tile_n if trans_b else tile_k, tile_k if trans_b else tile_n, vector, buffers) }}
{% include "common/parts.wgsl" %}

{% include "common/splits.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let batch = group.z / SPLITS;
    let span = span_of(group.z);
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), {{ band }}u);
    let part = part_of(subgroup);
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

{% for i in range(part_m // side) %}
   {% for j in range(part_n // side) %} var sum_{{ i }}_{{ j }} = Sums();{% endfor +%}
{% endfor %}

{{ staging.fetch("a", a_rounds, a_corner | replace("%s", "span.x"), 4, true) -}}
{{ staging.fetch("b", b_rounds, b_corner | replace("%s", "span.x"), 4, true) }}
    for (var k = span.x; k < span.y; k += TILE_K) {
        let buffer = k / TILE_K % BUFFERS;
{{ staging.stage("a", a_rounds, "buffer", 8) -}}
{{ staging.stage("b", b_rounds, "buffer", 8) }}
        workgroupBarrier();

        // The branch also keeps the driver from moving these loads to after the products.
        if k + TILE_K < span.y {
{{ staging.fetch("a", a_rounds, a_corner | replace("%s", "k + TILE_K"), 12) -}}
{{ staging.fetch("b", b_rounds, b_corner | replace("%s", "k + TILE_K"), 12) }}
        }
        let a_part = buffer * A_SIZE + {{ "part.x / 4u" if trans_a else "part.x * A_PITCH" }};
        let b_part = buffer * B_SIZE + {{ "part.y * B_PITCH" if trans_b else "part.y / 4u" }};
{% for step in range(0, tile_k, side) %}
        {
{% for i in range(part_m // side) %}
{% if trans_a %}
            let a{{ i }} = coopLoad<Left>(&a_tile[a_part + ({{ step }}u * A_PITCH + {{ i * side // 4 }}u)], A_PITCH);
{% else %}
            let a{{ i }} = coopLoadT<Left>(&a_tile[a_part + ({{ i * side }}u * A_PITCH + {{ step // 4 }}u)], A_PITCH);
{% endif %}
{% endfor %}
{% for j in range(part_n // side) %}
{% if trans_b %}
            let b{{ j }} = coopLoad<Right>(&b_tile[b_part + ({{ j * side }}u * B_PITCH + {{ step // 4 }}u)], B_PITCH);
{% else %}
            let b{{ j }} = coopLoadT<Right>(&b_tile[b_part + ({{ step }}u * B_PITCH + {{ j * side // 4 }}u)], B_PITCH);
{% endif %}
{% for i in range(part_m // side) %}
            sum_{{ i }}_{{ j }} = coopMultiplyAdd(a{{ i }}, b{{ j }}, sum_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
        }
{% endfor %}
        if BUFFERS == 1u {
            workgroupBarrier();
        }
    }

    if subgroup >= PARTS {
        return;
    }
{% for i in range(part_m // side) %}
{% for j in range(part_n // side) %}
    { let sums = sum_{{ i }}_{{ j }}; coopStoreT(sums, &outbox[subgroup * OUT_QUADS], SIDE / 4u); }
    write_out(group.z, corner + part + vec2({{ i * side }}u, {{ j * side }}u), subgroup, lane, 1.0);
{% endfor %}
{% endfor %}
}
