//! bindings: q*4, k*{{ vector }}, v*{{ vector }}, carry*4, o*4{{ ", partials" if kv_seq > keys else "" }}{{ more_bindings }}
//! include: attention
//! grid attend: KV_SEQ / KEYS, LINE_BLOCKS, BATCH
{% if kv_seq > keys %}
//! grid merge: SEQ, HEADS, BATCH
//! scratch: partials = PARTIAL_BYTES
{% endif %}
//
// Attention for a few queries, as in decoding. It is bound by reading K and V, and has too few
// queries to fill a device, so the keys are split among workgroups.
//
//             ┌ KEYS ┬ KEYS ┬ KEYS ┐
//        ROWS │attend│attend│attend│  →  merge
//             └──────┴──────┴──────┘
//
// In `attend`, a workgroup takes KEYS keys of one KV head, and ROWS of the queries that read that head. It reads
// each key and value once, straight from memory, and leaves a partial result for each query. `merge` then
// combines those, unless one workgroup had all the keys.
//
// Much of its time goes in waiting for memory. With the parameter `early` it fetches all its keys while it waits for
// the queries, and all its values during the softmax, which takes many registers.
{% import "common/unroll.wgsl" as unrolled %}
{% set splits = (kv_seq + keys - 1) // keys %}
{% set quads = vector // 4 %}
{% set pieces = ((v_head_dim | default(head_dim)) + vector - 1) // vector %}
{% set key_pieces = (head_dim + 4 * vector - 1) // (4 * vector) %}
{#- The `p`-th four elements of what one load gave. -#}
{% macro part(name, p) %}vec4<f32>({{ name }}{{ "[" ~ p ~ "]" if vector == 8 else "" }}){% endmacro %}
{#- With the parameter `early`, one trip takes all the values. -#}
{% set unroll = (keys + keys // pieces - 1) // (keys // pieces) if early else unroll %}
{% macro load_keys(piece) %}
{% for e in range(4) %}
    let k{{ piece }}_{{ e }} = key_piece(k_first, first_key, thread, {{ e }}u, {{ piece }}u);
{% endfor %}
{% endmacro %}
{#- Each invocation multiplies a quarter of each of four keys by every query. -#}
{% macro multiply_keys() %}
{% for piece in range(key_pieces) %}
{{ "" if early else load_keys(piece) -}}
{% for p in range(quads) %}
    let keys{{ piece }}_{{ p }} = mat4x4({% for e in range(4) %}{{ part("k" ~ piece ~ "_" ~ e, p) }}, {% endfor %});
{% for r in range(rows) %}
    dot_0_{{ r }} += queries[{{ r }}u * PADDED_QUADS + key_col(thread, {{ piece }}u) / 4u + {{ p }}u] * keys{{ piece }}_{{ p }};
{% endfor %}
{% endfor %}
{% endfor %}
{% endmacro %}
{% macro load_values(first) %}
{% for u in range(unroll) %}
    let key{{ u }} = {{ first }} + {{ u }}u * SLICES + slice;
    let v{{ u }} = v_read{{ vector }}(v_first, needed(first_key + min(key{{ u }}, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
{% endfor %}
{% endmacro %}
{#- Each invocation weighs VECTOR columns of `unroll` values, for every query. -#}
{% macro weigh_values() %}
{% for u in range(unroll) %}
{% for r in range(rows) %}
    let w{{ u }}_{{ r }} = select(0.0, weights[{{ r }}u * KEYS + min(key{{ u }}, KEYS - 1u)], key{{ u }} < KEYS);
    sum_0_{{ r }} += w{{ u }}_{{ r }};
{% for p in range(quads) %}
    out_{{ r }}_{{ p }} += w{{ u }}_{{ r }} * {{ part("v" ~ u, p) }};
{% endfor %}
{% endfor %}
{% endfor %}
{% endmacro %}

const ROWS = {{ rows }}u;
const KEYS = {{ keys }}u;
const THREADS = KEYS;
// A key is read by four neighbours; a value by PIECES, which leaves SLICES along the keys.
const VECTOR = {{ vector }}u;
const PIECES = {{ pieces }}u;
const SLICES = THREADS / PIECES;
const QUADS = (VALUE_DIM + 3u) / 4u;
const PADDED_QUADS = {{ key_pieces * 4 * quads }}u;
const_assert KEYS % 16u == 0u && SLICES > 0u && VALUE_DIM <= PIECES * VECTOR && QUADS <= THREADS;

// The queries of one KV head are its lines: each position of each head in its group.
const LINES = min(GROUP, HEADS + FIRST_HEAD) * SEQ;
const BLOCKS = (LINES + ROWS - 1u) / ROWS;
const LINE_BLOCKS = BLOCKS * ((HEADS + FIRST_HEAD + GROUP - 1u) / GROUP);
const SPLITS = (KV_SEQ + KEYS - 1u) / KEYS;

{% include "common/scores.wgsl" %}

var<workgroup> queries: array<vec4<f32>, ROWS * PADDED_QUADS>;
var<workgroup> dots: array<f32, 4u * KEYS>;
var<workgroup> weights: array<f32, ROWS * KEYS>;
var<workgroup> tops: array<f32, ROWS * 16u>;
var<workgroup> sums: array<vec4<f32>, THREADS * {{ quads }}u>;

// The head and the position of a workgroup's query; the head is HEADS or more if there is none.
fn query_of(block: u32, row: u32) -> vec2<u32> {
    let line = block % BLOCKS * ROWS + row;
    return vec2(select(HEADS, block / BLOCKS * GROUP + line / SEQ - FIRST_HEAD, line < LINES), line % SEQ);
}

// The key to read in place of `key`. Those outside a window, or past the end of a growing cache, get no weight, so
// one that is in the cache already does as well.
fn needed(key: u32) -> u32 {
    return {{ "clamp(key, min(first_visible(0u), KV_SEQ - 1u), max(visible_keys(SEQ - 1u), 1u) - 1u)" if window is defined or "position" in given else "key" }};
}

fn key_col(thread: u32, piece: u32) -> u32 {
    return (4u * piece + thread % 4u) * VECTOR;
}

// A piece of this invocation's quarter of one of its four keys.
fn key_piece(start: u32, first_key: u32, thread: u32, which: u32, piece: u32) -> {{ "mat2x4" if vector == 8 else "vec4" }}<K_Type> {
    return k_read{{ vector }}(start, needed(first_key + which * (KEYS / 4u) + thread / 4u), key_col(thread, piece), vec2(KEYS, 4u * VECTOR));
}

// From each invocation's quarters of four dot products to the whole score of its own key, which it also notes.
fn score_of(group: vec3<u32>, thread: u32, row: u32, quarters: vec4<f32>) -> f32 {
    if row > 0u {
        workgroupBarrier();
    }
    for (var e = 0u; e < 4u; e++) {
        dots[e * KEYS + thread] = quarters[e];
    }
    workgroupBarrier();
    let whole = (dots[4u * thread] + dots[4u * thread + 1u]) + (dots[4u * thread + 2u] + dots[4u * thread + 3u]);
    let key = group.x * KEYS + thread;
    let position = query_of(group.y, row).y;
    let score = select(MASKED, capped(vec4(whole)).x * SCALE_LOG2, key >= first_visible(position) && key < visible_keys(position));
    weights[row * KEYS + thread] = score;
    return score;
}

// Turns this invocation's score into a weight, and returns the row's maximum.
fn weigh(thread: u32, row: u32, score: f32) -> f32 {
    var maximum = NO_MAXIMUM;
    for (var i = 0u; i < 16u; i++) {
        maximum = max(maximum, tops[16u * row + i]);
    }
    weights[row * KEYS + thread] = exp2(score - maximum);
    return maximum;
}

@compute @workgroup_size(THREADS)
fn attend(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first_key = group.x * KEYS;
    let k_first = k_start(group.z, group.y / BLOCKS);
    let v_first = v_start(group.z, group.y / BLOCKS);
    let slice = thread / PIECES;
{% for piece in range(key_pieces if early else 0) %}
{{ load_keys(piece) -}}
{% endfor %}
    for (var i = thread; i < ROWS * PADDED_QUADS; i += THREADS) {
        let query = query_of(group.y, i / PADDED_QUADS);
        queries[i] = vec4<f32>();
        if query.x < HEADS {
            queries[i] = vec4<f32>(q_read4(q_start(group.z, query.x), query.y, i % PADDED_QUADS * 4u, ANY_PLACE));
        }
    }
    workgroupBarrier();

{{ unrolled.variables("dot", 1, rows, "vec4<f32>()") -}}
{{ multiply_keys() -}}
{{ load_values("0u") if early else "" }}
    // From here each invocation has one key.
{% for r in range(rows) %}
    let score_{{ r }} = score_of(group, thread, {{ r }}u, dot_0_{{ r }});
{% endfor %}
    workgroupBarrier();
    for (var i = thread; i < ROWS * 16u; i += THREADS) {
        var top = NO_MAXIMUM;
        for (var key = 0u; key < KEYS; key += 16u) {
            top = max(top, weights[i / 16u * KEYS + key + i % 16u]);
        }
        tops[i] = top;
    }
    workgroupBarrier();
{% for r in range(rows) %}
    let maximum_{{ r }} = weigh(thread, {{ r }}u, score_{{ r }});
{% endfor %}
    workgroupBarrier();

    // From here each invocation has VECTOR columns of every SLICES-th value.
{{ unrolled.variables("out", rows, quads, "vec4<f32>()") -}}
{{ unrolled.variables("sum", 1, rows, "0.0") | chomp }}
{% if early %}
{{ weigh_values() | chomp }}
{% else %}
    for (var first = 0u; first < KEYS; first += {{ unroll }}u * SLICES) {
{{ (load_values("first") ~ weigh_values()) | indent(4, true) | chomp }}
    }
{% endif %}

{% for r in range(rows) %}
    write_query(group, thread, {{ r }}u, array({% for p in range(quads) %}out_{{ r }}_{{ p }}, {% endfor %}), maximum_{{ r }}, sum_0_{{ r }});
{% endfor %}
}

// Sums the slices' outputs for one query, and hands them on.
fn write_query(group: vec3<u32>, thread: u32, row: u32, own: array<vec4<f32>, VECTOR / 4u>, maximum: f32, own_sum: f32) {
    workgroupBarrier();
{% for p in range(quads) %}
    sums[VECTOR / 4u * thread + {{ p }}u] = own[{{ p }}];
{% endfor %}
    dots[thread] = own_sum;
    workgroupBarrier();
    let query = query_of(group.y, row);
    if thread < QUADS && query.x < HEADS {
        var weighted = vec4<f32>();
        var sum = 0.0;
        for (var slice = 0u; slice < SLICES; slice++) {
            weighted += sums[slice * PIECES * (VECTOR / 4u) + thread];
            sum += dots[slice * PIECES];
        }
        {{ "deliver(group.z, group.x," if splits > 1 else "finish4(group.z," }} query.x, query.y, 4u * thread, weighted, maximum, sum);
    }
}
{% if splits > 1 %}

{% include "common/merge.wgsl" %}
{% endif %}
