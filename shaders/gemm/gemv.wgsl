//! bindings: a*{{ vector if trans_b else 4 }}, b*{{ vector }}, c_in*4, carry*4, c*4
//! include: gemm
//! grid: N / TILE_N, M / ROWS, BATCH
//
// GEMM for a few rows of A, as in decoding. It is bound by reading B, so each element of B is read
// once, straight from memory, with UNROLL loads of 16 bytes in flight for each invocation.
//
// A workgroup computes ROWS × TILE_N of C. Its invocations form LANES along N and SLICES along K,
// with neighbours along whichever is adjacent in B. The slices are then summed in workgroup memory.
{% set quads = 1 if trans_b else vector // 4 %}
{% set parts = range(vector // 4) %}
{% macro part(name, p) %}vec4<f32>({{ name }}{{ "[" ~ p ~ "]" if vector == 8 else "" }}){% endmacro %}

const ROWS = {{ rows }}u;
const LANES = {{ lanes }}u;
const SLICES = {{ slices }}u;
const UNROLL = {{ unroll }}u;
const THREADS = LANES * SLICES;
const QUADS = {{ quads }}u;
const TILE_N = LANES * QUADS * 4u;
// How far along K one load of the whole workgroup reaches.
const REACH = SLICES * {{ vector if trans_b else 1 }}u;
const_assert TRANS_B == {{ trans_b | lower }} && 0u == (SLICES & (SLICES - 1u));

var<workgroup> partial: array<vec4<f32>, THREADS * QUADS>;

fn a_or_zero(batch: u32, row: u32, k: u32) -> f32 {
    var value = 0.0;
    if ((M % ROWS == 0u) | (row < M)) & ((K % (UNROLL * REACH) == 0u) | (k < K)) {
        value = f32(a_at(batch, row, k));
    }
    return value;
}

// Sums `partial` over the slices, four into one at a time, into the places of slice 0.
fn gather(thread: u32, slice: u32) {
    const NEXT = {{ "1u" if trans_b else "LANES" }};
    for (var width = SLICES; width > 1u; width = (width + 3u) / 4u) {
        workgroupBarrier();
        let kept = (width + 3u) / 4u;
        if slice < kept {
            for (var quad = 0u; quad < QUADS; quad++) {
                var sum = partial[quad * THREADS + thread];
                for (var other = kept; other < width; other += kept) {
                    sum += partial[quad * THREADS + thread + other * NEXT];
                }
                partial[quad * THREADS + thread] = sum;
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let batch = group.z;
    let row = group.y * ROWS;
    let slice = {{ "thread % SLICES" if trans_b else "thread / LANES" }};
    let col = group.x * TILE_N + {{ "thread / SLICES" if trans_b else "thread % LANES" }} * QUADS * 4u;
    let b_first = b_start(batch, 0u);

{% for m in range(rows) %}
   {% for q in range(quads) %} var sum_{{ m }}_{{ q }} = vec4<f32>();{% endfor +%}
{% endfor %}
    for (var first = 0u; first < K; first += UNROLL * REACH) {
{% for u in range(unroll) %}
{% if trans_b %}
        let k{{ u }} = first + {{ u }}u * REACH + slice * {{ vector }}u;
{% for e in range(4) %}
        let b{{ u }}_{{ e }} = b_read{{ vector }}(b_first, col + {{ e }}u, k{{ u }}, vec2(TILE_N, UNROLL * REACH));
{% endfor %}
{% else %}
        let k{{ u }} = first + slice * UNROLL + {{ u }}u;
        let b{{ u }} = b_read{{ vector }}(b_first, k{{ u }}, col, vec2(UNROLL * REACH, TILE_N));
{% endif %}
{% endfor %}
{% for u in range(unroll) %}
{% for m in range(rows) %}
{% if trans_b %}
{% if not trans_a %}
        let a{{ u }}_{{ m }} = a_read{{ vector }}(a_start(batch, 0u), row + {{ m }}u, k{{ u }}, vec2(ROWS, UNROLL * REACH));
{% endif %}
{% for p in parts %}
{% if trans_a %}
        let a{{ u }}_{{ m }}_{{ p }} = vec4({% for e in range(4) %}a_or_zero(batch, row + {{ m }}u, k{{ u }} + {{ 4 * p + e }}u), {% endfor %});
{% else %}
        let a{{ u }}_{{ m }}_{{ p }} = {{ part("a" ~ u ~ "_" ~ m, p) }};
{% endif %}
        sum_{{ m }}_0 += a{{ u }}_{{ m }}_{{ p }} * mat4x4({% for e in range(4) %}{{ part("b" ~ u ~ "_" ~ e, p) }}, {% endfor %});
{% endfor %}
{% elif not trans_a and unroll % 4 == 0 %}
{% if u % 4 == 0 %}
        let a{{ u }}_{{ m }} = vec4<f32>(a_read4(a_start(batch, 0u), row + {{ m }}u, k{{ u }}, vec2(ROWS, UNROLL * REACH)));
{% endif %}
{% for p in parts %}
        sum_{{ m }}_{{ p }} += a{{ u - u % 4 }}_{{ m }}[{{ u % 4 }}] * {{ part("b" ~ u, p) }};
{% endfor %}
{% else %}
{% for p in parts %}
        sum_{{ m }}_{{ p }} += a_or_zero(batch, row + {{ m }}u, k{{ u }}) * {{ part("b" ~ u, p) }};
{% endfor %}
{% endif %}
{% endfor %}
{% endfor %}
    }

{% for m in range(rows) %}
{% for q in range(quads) %}
    partial[{{ q }}u * THREADS + thread] = sum_{{ m }}_{{ q }};
{% endfor %}
    gather(thread, slice);
    if slice == 0u {
{% for q in range(quads) %}
        finish4(batch, row + {{ m }}u, col + {{ 4 * q }}u, partial[{{ q }}u * THREADS + thread]);
{% endfor %}
    }
    workgroupBarrier();
{% endfor %}
}
