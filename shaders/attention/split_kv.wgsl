//! bindings: q*4, k*{{ vector }}, v*{{ vector }}, carry*4, o*4, partials
//! include: attention
//! scratch: partials = PARTIAL_BYTES
//! grid attend: KV_SEQ / KEYS, LINE_BLOCKS, BATCH
//! grid merge: SEQ_QUADS / 64, HEADS, BATCH
//
// Attention for a few queries, as in decoding. It is bound by reading K and V, and has too few
// queries to fill a device, so the keys are split among workgroups.
//
// `attend`: a workgroup takes KEYS keys of one KV head, and ROWS of the queries that read that head.
// It reads each key and value once, straight from memory, and leaves a partial result for each query.
// `merge` then combines those.
{% set quads = vector // 4 %}
{% set pieces = (head_dim + vector - 1) // vector %}
{% set key_pieces = (pieces + 3) // 4 %}
{% macro part(name, p) %}vec4<f32>({{ name }}{{ "[" ~ p ~ "]" if vector == 8 else "" }}){% endmacro %}

const ROWS = {{ rows }}u;
const KEYS = {{ keys }}u;
const THREADS = KEYS;
// A key is read by four neighbours; a value by PIECES, which leaves SLICES along the keys.
const VECTOR = {{ vector }}u;
const PIECES = {{ pieces }}u;
const SLICES = THREADS / PIECES;
const QUADS = (HEAD_DIM + 3u) / 4u;
const PADDED_QUADS = {{ key_pieces * 4 * quads }}u;
const_assert KEYS % 16u == 0u && SLICES > 0u && HEAD_DIM <= PIECES * VECTOR;

// The queries of one KV head are its lines: each position of each head in its group.
const LINES = min(GROUP, HEADS + FIRST_HEAD) * SEQ;
const BLOCKS = (LINES + ROWS - 1u) / ROWS;
const LINE_BLOCKS = BLOCKS * ((HEADS + FIRST_HEAD + GROUP - 1u) / GROUP);
const SPLITS = (KV_SEQ + KEYS - 1u) / KEYS;
const SEQ_QUADS = SEQ * QUADS;
// For each query and split: the weighted values, then the maximum and the sum of the weights.
const PARTIAL_BYTES = BATCH * HEADS * SEQ * SPLITS * (QUADS + 1u) * 16u;
@group(0) @binding(5) var<storage, read_write> partials: array<vec4<f32>>;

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

fn partial_of(batch: u32, query: vec2<u32>, split: u32) -> u32 {
    return (((batch * HEADS + query.x) * SEQ + query.y) * SPLITS + split) * (QUADS + 1u);
}

@compute @workgroup_size(THREADS)
fn attend(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first_key = group.x * KEYS;
    let k_first = k_start(group.z, group.y / BLOCKS);
    let v_first = v_start(group.z, group.y / BLOCKS);
    for (var i = thread; i < ROWS * PADDED_QUADS; i += THREADS) {
        let query = query_of(group.y, i / PADDED_QUADS);
        queries[i] = vec4<f32>();
        if query.x < HEADS {
            queries[i] = vec4<f32>(q_read4(q_start(group.z, query.x), query.y, i % PADDED_QUADS * 4u, ANY_PLACE));
        }
    }
    workgroupBarrier();

    // Each invocation has a quarter of each of four keys.
{% for r in range(rows) %}
    var dot_{{ r }} = vec4<f32>();
{% endfor %}
{% for piece in range(key_pieces) %}
    {
        let col = ({{ 4 * piece }}u + thread % 4u) * VECTOR;
{% for e in range(4) %}
        let k{{ e }} = k_read{{ vector }}(k_first, first_key + {{ e }}u * (KEYS / 4u) + thread / 4u, col, vec2(KEYS, 4u * VECTOR));
{% endfor %}
{% for p in range(quads) %}
        let keys_{{ p }} = mat4x4({% for e in range(4) %}{{ part("k" ~ e, p) }}, {% endfor %});
{% for r in range(rows) %}
        dot_{{ r }} += queries[{{ r }}u * PADDED_QUADS + col / 4u + {{ p }}u] * keys_{{ p }};
{% endfor %}
{% endfor %}
    }
{% endfor %}

    // From here each invocation has one key.
{% for r in range(rows) %}
{% if r %}
    workgroupBarrier();
{% endif %}
{% for e in range(4) %}
    dots[{{ e }}u * KEYS + thread] = dot_{{ r }}[{{ e }}];
{% endfor %}
    workgroupBarrier();
    let whole_{{ r }} = (dots[4u * thread] + dots[4u * thread + 1u]) + (dots[4u * thread + 2u] + dots[4u * thread + 3u]);
    let score_{{ r }} = select(MASKED, whole_{{ r }} * SCALE_LOG2, first_key + thread < visible_keys(query_of(group.y, {{ r }}u).y));
    weights[{{ r }}u * KEYS + thread] = score_{{ r }};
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
    var maximum_{{ r }} = NO_MAXIMUM;
    for (var i = 0u; i < 16u; i++) {
        maximum_{{ r }} = max(maximum_{{ r }}, tops[{{ 16 * r }}u + i]);
    }
    weights[{{ r }}u * KEYS + thread] = exp2(score_{{ r }} - maximum_{{ r }});
{% endfor %}
    workgroupBarrier();

    // Each invocation has VECTOR columns of every SLICES-th value.
    let slice = thread / PIECES;
{% for r in range(rows) %}
   {% for p in range(quads) %} var out_{{ r }}_{{ p }} = vec4<f32>();{% endfor %} var sum_{{ r }} = 0.0;
{% endfor %}
    for (var first = 0u; first < KEYS; first += {{ unroll }}u * SLICES) {
{% for u in range(unroll) %}
        let key{{ u }} = first + {{ u }}u * SLICES + slice;
        let v{{ u }} = v_read{{ vector }}(v_first, first_key + min(key{{ u }}, KEYS - 1u), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
{% endfor %}
{% for u in range(unroll) %}
{% for r in range(rows) %}
        let w{{ u }}_{{ r }} = select(0.0, weights[{{ r }}u * KEYS + min(key{{ u }}, KEYS - 1u)], key{{ u }} < KEYS);
        sum_{{ r }} += w{{ u }}_{{ r }};
{% for p in range(quads) %}
        out_{{ r }}_{{ p }} += w{{ u }}_{{ r }} * {{ part("v" ~ u, p) }};
{% endfor %}
{% endfor %}
{% endfor %}
    }

{% for r in range(rows) %}
    workgroupBarrier();
{% for p in range(quads) %}
    sums[{{ quads }}u * thread + {{ p }}u] = out_{{ r }}_{{ p }};
{% endfor %}
    dots[thread] = sum_{{ r }};
    workgroupBarrier();
    write_partial(group, thread, {{ r }}u, maximum_{{ r }});
{% endfor %}
}

// Sums the slices' outputs for one query.
fn write_partial(group: vec3<u32>, thread: u32, row: u32, maximum: f32) {
    let query = query_of(group.y, row);
    if thread >= QUADS || query.x >= HEADS {
        return;
    }
    var weighted = vec4<f32>();
    var sum = 0.0;
    for (var slice = 0u; slice < SLICES; slice++) {
        weighted += sums[slice * PIECES * {{ quads }}u + thread];
        sum += dots[slice * PIECES];
    }
    let place = partial_of(group.z, query, group.x);
    partials[place + thread] = weighted;
    if thread == 0u {
        partials[place + QUADS] = vec4(maximum, sum, 0.0, 0.0);
    }
}
const_assert QUADS <= THREADS;

@compute @workgroup_size(64)
fn merge(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= SEQ_QUADS {
        return;
    }
    let query = vec2(id.y, id.x / QUADS);
    var weighted = vec4<f32>();
    var state = vec2(NO_MAXIMUM, 0.0);
    for (var split = 0u; split < SPLITS; split++) {
        let place = partial_of(id.z, query, split);
        let next = partials[place + QUADS].xy;
        let maximum = max(state.x, next.x);
        let scale = exp2(vec2(state.x, next.x) - maximum);
        weighted = weighted * scale.x + partials[place + id.x % QUADS] * scale.y;
        state = vec2(maximum, state.y * scale.x + next.y * scale.y);
    }
    finish4(id.z, id.y, query.y, id.x % QUADS * 4u, weighted, state.x, state.y);
}
