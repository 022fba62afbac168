{% set narrowed = (["a"] if narrow_a else []) + (["b"] if narrow_b else []) %}
{% set b_vector = 32 if "b" in quantised else vector %}
//! bindings: a*{{ vector }}, b*{{ b_vector }}, c_in*4, carry*4, c*4{{ ", partials" if splits > 1 else "" }}{% for x in narrowed %}, {{ x }}_powers{% endfor %}{{ more_bindings }}
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
{% if splits > 1 %}
//! grid gather: C_QUADS / 64, BATCH
//! scratch: partials = PARTIAL_BYTES
{% endif %}
{% for x in narrowed %}
//! scratch: {{ x }}_powers = {{ x | upper }}_POWERS_BYTES
{% endfor %}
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
{% import "common/staging.wgsl" as staging %}
{% import "common/unroll.wgsl" as unroll %}
{% set teams = [teams, tile_k // side] | min %}
{% set threads = (tile_m // part_m) * (tile_n // part_n) * teams * subgroup_max %}
{% set a_rounds = (tile_m * tile_k // vector + threads - 1) // threads %}
{% set b_rounds = (tile_n * tile_k // b_vector + threads - 1) // threads %}
{% set down = part_m // side %}
{% set across = part_n // side %}
{% set together = [together, across] | min %}
{#- Fetches AHEAD tiles of each input, from `k` on. -#}
{% macro fetch_tiles(k, indent, first=false) %}
{% for tile in range(ahead) %}
{% set at = k ~ (" + " ~ tile ~ "u * TILE_K" if tile else "") %}
{{ staging.fetch("a", a_rounds, "vec2(" ~ (at ~ ", corner.x" if trans_a else "corner.x, " ~ at) ~ ")", indent, first, tile) -}}
{{ staging.fetch("b", b_rounds, "vec2(" ~ ("corner.y, " ~ at if trans_b else at ~ ", corner.y") ~ ")", indent, first, tile) -}}
{% endfor %}
{% endmacro %}
{#- Moves the fetched tiles aside, so that the next fetch need not wait until all of them are staged. -#}
{% macro hold_tiles() %}
{% for tile in range(ahead) %}
{% for x, rounds in [("a", a_rounds), ("b", b_rounds)] %}
       {% for round in range(rounds) %} let {{ x }}_held{{ tile }}_{{ round }} = {{ x }}_{{ tile }}_{{ round }};{% endfor +%}
{% endfor %}
{% endfor %}
{% endmacro %}
{#- Adds the product of the staged tiles to this subgroup's sums. -#}
{% macro multiply() %}
{% for step in range(0, tile_k, side * teams) %}
            {
{% for i in range(down) %}
                let a{{ i }} = a_matrix(a_part, {{ i * side }}u, {{ step }}u);
{% endfor %}
{% for j in range(across) %}
                let b{{ j }} = b_matrix(b_part, {{ j * side }}u, {{ step }}u);
{% for i in range(down) %}
                sum_{{ i }}_{{ j }} = coopMultiplyAdd(a{{ i }}, b{{ j }}, sum_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
            }
{% endfor %}
{% endmacro %}
{% macro write_part() %}
    var strip = Strip();
{% for i in range(down) %}
{% for first in range(0, across, together) %}
{% for j in range(together) %}
    hand_over(sum_{{ i }}_{{ first + j }}, &strip, {{ j }}u, subgroup, lane);
{% endfor %}
    write_sums(strip, group.z, corner + part + vec2({{ i * side }}u, {{ first * side }}u), subgroup, lane);
{% endfor %}
{% endfor %}
{% endmacro %}

{% if narrowed %}
enable f16;
{% endif %}
enable wgpu_cooperative_matrix;
// Matrix operations need a uniform subgroup, but naga can only tell a uniform workgroup.
diagnostic(off, derivative_uniformity);

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const PART_M = {{ part_m }}u;
const PART_N = {{ part_n }}u;
const TEAMS = {{ teams }}u;
const AHEAD = {{ ahead }}u;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = {{ buffers }}u;
const SIDE = {{ side }}u;
const PADDING = {{ 16 // (4 * input_bytes) }}u;
// How far along K one trip of the loop goes.
const REACH = AHEAD * TILE_K;

const_assert TILE_M % PART_M == 0u && TILE_N % PART_N == 0u;
const_assert PART_M % SIDE == 0u && PART_N % SIDE == 0u && TILE_K % (TEAMS * SIDE) == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;
{% if b_vector == 32 %}
const_assert TILE_K % 32u == 0u;
{% endif %}
const_assert TRANS_A == {{ trans_a | lower }} && TRANS_B == {{ trans_b | lower }};

alias Input = {{ "f16" if narrowed else "A_Type" }};
alias Left = coop_mat{{ side }}x{{ side }}<Input, A>;
alias Right = coop_mat{{ side }}x{{ side }}<Input, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<Acc, C>;

{% if trans_a %}
{{ staging.declare("a", tile_k, tile_m, vector, buffers, "Input", "vec2(REACH, TILE_M)", narrow_a, b_vector == 32 and ["b_column(at.x, REACH)", "at.y"]) }}
{% else %}
{{ staging.declare("a", tile_m, tile_k, vector, buffers, "Input", "vec2(TILE_M, REACH)", narrow_a, b_vector == 32 and ["at.x", "b_column(at.y, REACH)"]) }}
{% endif %}
{% if trans_b %}
{{ staging.declare("b", tile_n, tile_k, b_vector, buffers, "Input", "vec2(TILE_N, REACH)", narrow_b) }}
{% else %}
{{ staging.declare("b", tile_k, tile_n, b_vector, buffers, "Input", "vec2(REACH, TILE_N)", narrow_b) }}
{% endif %}
{% include "common/parts.wgsl" %}

{% include "common/splits.wgsl" %}

{% for x in narrowed %}
{% with side = "M" if x == "a" else "N", binding = (6 if splits > 1 else 5) + loop.index0 %}
{% include "common/narrowing.wgsl" %}
{% endwith %}

{% endfor %}
// Where in its tile an input has the element of row or column `line`, and of term `k`.
fn a_index(line: u32, k: u32) -> u32 {
    return {{ "k * A_PITCH + line / 4u" if trans_a else "line * A_PITCH + k / 4u" }};
}

fn b_index(line: u32, k: u32) -> u32 {
    return {{ "line * B_PITCH + k / 4u" if trans_b else "k * B_PITCH + line / 4u" }};
}

fn a_matrix(part: u32, line: u32, k: u32) -> Left {
    return coopLoad{{ "" if trans_a else "T" }}<Left>(&a_tile[part + a_index(line, k)], A_PITCH);
}

fn b_matrix(part: u32, line: u32, k: u32) -> Right {
    return coopLoad{{ "" if trans_b else "T" }}<Right>(&b_tile[part + b_index(line, k)], B_PITCH);
}

fn hand_over(sums: Sums, strip: ptr<function, Strip>, matrix: u32, subgroup: u32, lane: u32) {
    if is_worker(subgroup) {
        coopStoreT(sums, &outbox[subgroup * OUT_QUADS], SIDE / 4u);
    }
    collect(strip, matrix, subgroup, lane);
}

fn write_sums(strip: Strip, plane: u32, corner: vec2<u32>, subgroup: u32, lane: u32) {
    var scale = 1.0;
{% for x, axis in [("a", "corner.x"), ("b", "(corner.y + lane % STRIP_QUADS * 4u)")] if x ~ "_powers" in given %}
    // Each 16 lines of {{ x }} were divided by a power of two, to fit f16.
    scale *= {{ x }}_powers_load({{ x }}_powers_start(plane / SPLITS, 0u) + {{ axis }} / 16u);
{% endfor %}
{% for x in narrowed %}
    scale *= {{ x }}_power();
{% endfor %}
    write_strip(strip, plane, corner, subgroup, lane, scale);
}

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
    let turn = subgroup / PARTS % TEAMS * SIDE;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

{{ unroll.variables("sum", down, across, "Sums()") }}
{{ fetch_tiles("span.x", 4, true) }}
{% for x in narrowed %}
    {{ x }}_choose_power({{ x }}_0_0, thread);
{% endfor %}
    for (var k = span.x; k < span.y; k += REACH) {
{% if early %}
{{ hold_tiles() | chomp }}
{% endif %}
{% for tile in range(ahead) %}
        {
            let buffer = (k / TILE_K + {{ tile }}u) % BUFFERS;
{{ staging.stage("a", a_rounds, "buffer", 12, "held" ~ tile if early else tile) -}}
{{ staging.stage("b", b_rounds, "buffer", 12, "held" ~ tile if early else tile) | chomp }}
            workgroupBarrier();
{% if (loop.first if early else loop.last) %}
            // The branch also keeps the driver from moving these loads to after the products.
            if k + REACH < span.y {
{{ fetch_tiles("k + REACH", 16) | chomp }}
            }
{% endif %}
            let a_part = buffer * A_SIZE + a_index(part.x, turn);
            let b_part = buffer * B_SIZE + b_index(part.y, turn);
            if is_worker(subgroup) {
{{ multiply() | indent(4, true) | chomp }}
            }
            if BUFFERS == 1u {
                workgroupBarrier();
            }
        }
{% endfor %}
    }

{{ write_part() -}}
{% for x in narrowed %}
    {{ x }}_report_power(group.z, corner.{{ "x" if x == "a" else "y" }}, thread);
{% endfor %}
}
