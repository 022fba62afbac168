{% set splits = (kv_seq + keys - 1) // keys %}
//! bindings: q*4, k*{{ vector }}, v*{{ vector }}, carry*4, o*4{{ ", partials" if splits > 1 else "" }}{{ more_bindings }}
//! include: attention
//! grid attend: KV_SEQ / KEYS, LINE_BLOCKS, BATCH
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

const ROWS = {{ rows }}u;
const KEYS = {{ keys }}u;
const VECTOR = {{ vector }}u;
const EARLY = {{ early }} == 1;
// Whether some keys are seen by no query, and so need not be read.
const SKIPS_KEYS = WINDOWED || {{ ("position" in given) | lower }};

const THREADS = KEYS;
// A key is read by four neighbours, in KEY_PIECES loads each.
const KEY_PIECES = (HEAD_DIM + 4u * VECTOR - 1u) / (4u * VECTOR);
const PADDED_QUADS = KEY_PIECES * VECTOR;
// A value is read by PIECES neighbours, which leaves SLICES along the keys.
const PIECES = (VALUE_DIM + VECTOR - 1u) / VECTOR;
const SLICES = THREADS / PIECES;
const QUADS = (VALUE_DIM + 3u) / 4u;
const_assert KEYS % 16u == 0u && SLICES > 0u && QUADS <= THREADS;
// How many values an invocation has in flight.
const UNROLL = select({{ unroll }}u, (KEYS + SLICES - 1u) / SLICES, EARLY);

// The queries of one KV head are its lines: each position of each head in its group.
const LINES = min(GROUP, HEADS + FIRST_HEAD) * SEQ;
const BLOCKS = (LINES + ROWS - 1u) / ROWS;
const LINE_BLOCKS = BLOCKS * ((HEADS + FIRST_HEAD + GROUP - 1u) / GROUP);
const SPLITS = (KV_SEQ + KEYS - 1u) / KEYS;

{% include "common/scores.wgsl" %}

{% for x in ["k", "v"] %}{% include "common/pieces.wgsl" %}{% endfor %}
var<workgroup> queries: array<vec4<f32>, ROWS * PADDED_QUADS>;
var<workgroup> dots: array<f32, 4u * KEYS>;
var<workgroup> weights: array<f32, ROWS * KEYS>;
var<workgroup> tops: array<f32, ROWS * 16u>;
var<workgroup> sums: array<vec4<f32>, THREADS * VECTOR / 4u>;

// The head and the position of a workgroup's query; the head is HEADS or more if there is none.
fn query_of(block: u32, row: u32) -> vec2<u32> {
    let line = block % BLOCKS * ROWS + row;
    return vec2(select(HEADS, block / BLOCKS * GROUP + line / SEQ - FIRST_HEAD, line < LINES), line % SEQ);
}

// The key to read in place of `key`. Those outside a window, or past the end of a growing cache, get no weight, so
// one that is in the cache already does as well.
fn needed(key: u32) -> u32 {
    if SKIPS_KEYS {
        return clamp(key, min(first_visible(0u), KV_SEQ - 1u), max(visible_keys(SEQ - 1u), 1u) - 1u);
    } else {
        return key;
    }
}

fn key_col(thread: u32, piece: u32) -> u32 {
    return (4u * piece + thread % 4u) * VECTOR;
}

// A piece of this invocation's quarter of one of its four keys.
fn key_piece(start: u32, first_key: u32, thread: u32, which: u32, piece: u32) -> K_Piece {
    return k_piece(start, needed(first_key + which * (KEYS / 4u) + thread / 4u), key_col(thread, piece), vec2(KEYS, 4u * VECTOR));
}

// This invocation's piece of the workgroup's value number `key`.
fn value_piece(start: u32, first_key: u32, thread: u32, key: u32) -> V_Piece {
    return v_piece(start, needed(first_key + min(key, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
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

    var keys: array<array<K_Piece, 4>, KEY_PIECES>;
    if EARLY {
        for (var piece = 0u; piece < KEY_PIECES; piece++) { // unroll
            for (var e = 0u; e < 4u; e++) { // unroll
                keys[piece][e] = key_piece(k_first, first_key, thread, e, piece);
            }
        }
    }
    for (var i = thread; i < ROWS * PADDED_QUADS; i += THREADS) {
        let query = query_of(group.y, i / PADDED_QUADS);
        queries[i] = vec4<f32>();
        if query.x < HEADS {
            queries[i] = vec4<f32>(q_read4(q_start(group.z, query.x), query.y, i % PADDED_QUADS * 4u, ANY_PLACE));
        }
    }
    workgroupBarrier();

    // Each invocation multiplies a quarter of each of four keys by every query.
    var quarters: array<vec4<f32>, ROWS>;
    for (var piece = 0u; piece < KEY_PIECES; piece++) { // unroll
        if !EARLY {
            for (var e = 0u; e < 4u; e++) { // unroll
                keys[piece][e] = key_piece(k_first, first_key, thread, e, piece);
            }
        }
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            let block = mat4x4(
                vec4<f32>(keys[piece][0][p]), vec4<f32>(keys[piece][1][p]),
                vec4<f32>(keys[piece][2][p]), vec4<f32>(keys[piece][3][p]),
            );
            for (var row = 0u; row < ROWS; row++) { // unroll
                quarters[row] += queries[row * PADDED_QUADS + key_col(thread, piece) / 4u + p] * block;
            }
        }
    }

    var values: array<V_Piece, UNROLL>;
    if EARLY {
        for (var u = 0u; u < UNROLL; u++) { // unroll
            values[u] = value_piece(v_first, first_key, thread, u * SLICES + slice);
        }
    }

    // From here each invocation has one key.
    var scores: array<f32, ROWS>;
    for (var row = 0u; row < ROWS; row++) { // unroll
        scores[row] = score_of(group, thread, row, quarters[row]);
    }
    workgroupBarrier();
    for (var i = thread; i < ROWS * 16u; i += THREADS) {
        var top = NO_MAXIMUM;
        for (var key = 0u; key < KEYS; key += 16u) {
            top = max(top, weights[i / 16u * KEYS + key + i % 16u]);
        }
        tops[i] = top;
    }
    workgroupBarrier();
    var maxima: array<f32, ROWS>;
    for (var row = 0u; row < ROWS; row++) { // unroll
        maxima[row] = weigh(thread, row, scores[row]);
    }
    workgroupBarrier();

    // From here each invocation has VECTOR columns of every SLICES-th value, and weighs them for every query.
    var outputs: array<array<vec4<f32>, VECTOR / 4u>, ROWS>;
    var totals: array<f32, ROWS>;
    for (var first = 0u; first < KEYS; first += UNROLL * SLICES) { // unroll if EARLY
        if !EARLY {
            for (var u = 0u; u < UNROLL; u++) { // unroll
                values[u] = value_piece(v_first, first_key, thread, first + u * SLICES + slice);
            }
        }
        for (var u = 0u; u < UNROLL; u++) { // unroll
            let key = first + u * SLICES + slice;
            for (var row = 0u; row < ROWS; row++) { // unroll
                let weight = select(0.0, weights[row * KEYS + min(key, KEYS - 1u)], key < KEYS);
                totals[row] += weight;
                for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
                    outputs[row][p] += weight * vec4<f32>(values[u][p]);
                }
            }
        }
    }

    for (var row = 0u; row < ROWS; row++) { // unroll
        write_query(group, thread, row, outputs[row], maxima[row], totals[row]);
    }
}

// Sums the slices' outputs for one query, and hands them on.
fn write_query(group: vec3<u32>, thread: u32, row: u32, own: array<vec4<f32>, VECTOR / 4u>, maximum: f32, own_sum: f32) {
    workgroupBarrier();
    for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
        sums[VECTOR / 4u * thread + p] = own[p];
    }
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
        deliver(group.z, group.x, query.x, query.y, 4u * thread, weighted, maximum, sum);
    }
}

{% include "common/merge.wgsl" %}
