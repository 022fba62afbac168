// attention/f16/heads=32,seq=1,kv_seq=2048,head_dim=128, as an H100 runs it. A test writes this file from the template in shaders/.

//! bindings: q*4, k*8, v*8, carry*4, o*4, partials
//! include: attention
//! grid attend: KV_SEQ / KEYS, LINE_BLOCKS, BATCH
//! grid merge: SEQ, HEADS, BATCH
//! scratch: partials = PARTIAL_BYTES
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

enable f16;
const ROWS = 1u;
const KEYS = 256u;
const THREADS = KEYS;
// A key is read by four neighbours; a value by PIECES, which leaves SLICES along the keys.
const VECTOR = 8u;
const PIECES = 16u;
const SLICES = THREADS / PIECES;
const QUADS = (VALUE_DIM + 3u) / 4u;
const PADDED_QUADS = 32u;
const_assert KEYS % 16u == 0u && SLICES > 0u && VALUE_DIM <= PIECES * VECTOR && QUADS <= THREADS;

// The queries of one KV head are its lines: each position of each head in its group.
const LINES = min(GROUP, HEADS + FIRST_HEAD) * SEQ;
const BLOCKS = (LINES + ROWS - 1u) / ROWS;
const LINE_BLOCKS = BLOCKS * ((HEADS + FIRST_HEAD + GROUP - 1u) / GROUP);
const SPLITS = (KV_SEQ + KEYS - 1u) / KEYS;

const VALUE_DIM = 128u;
const WINDOWED = false;

// The first key that the query `row` sees.
fn first_visible(row: u32) -> u32 {
    return 0u;
}

// Four dot products of queries and keys, as the softmax takes them before it scales them.
fn capped(dots: vec4<f32>) -> vec4<f32> {
    return dots;
}

var<workgroup> queries: array<vec4<f32>, ROWS * PADDED_QUADS>;
var<workgroup> dots: array<f32, 4u * KEYS>;
var<workgroup> weights: array<f32, ROWS * KEYS>;
var<workgroup> tops: array<f32, ROWS * 16u>;
var<workgroup> sums: array<vec4<f32>, THREADS * 2u>;

// The head and the position of a workgroup's query; the head is HEADS or more if there is none.
fn query_of(block: u32, row: u32) -> vec2<u32> {
    let line = block % BLOCKS * ROWS + row;
    return vec2(select(HEADS, block / BLOCKS * GROUP + line / SEQ - FIRST_HEAD, line < LINES), line % SEQ);
}

// The key to read in place of `key`. Those outside a window, or past the end of a growing cache, get no weight, so
// one that is in the cache already does as well.
fn needed(key: u32) -> u32 {
    return key;
}

fn key_col(thread: u32, piece: u32) -> u32 {
    return (4u * piece + thread % 4u) * VECTOR;
}

// A piece of this invocation's quarter of one of its four keys.
fn key_piece(start: u32, first_key: u32, thread: u32, which: u32, piece: u32) -> mat2x4<K_Type> {
    return k_read8(start, needed(first_key + which * (KEYS / 4u) + thread / 4u), key_col(thread, piece), vec2(KEYS, 4u * VECTOR));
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
    let k0_0 = key_piece(k_first, first_key, thread, 0u, 0u);
    let k0_1 = key_piece(k_first, first_key, thread, 1u, 0u);
    let k0_2 = key_piece(k_first, first_key, thread, 2u, 0u);
    let k0_3 = key_piece(k_first, first_key, thread, 3u, 0u);
    let k1_0 = key_piece(k_first, first_key, thread, 0u, 1u);
    let k1_1 = key_piece(k_first, first_key, thread, 1u, 1u);
    let k1_2 = key_piece(k_first, first_key, thread, 2u, 1u);
    let k1_3 = key_piece(k_first, first_key, thread, 3u, 1u);
    let k2_0 = key_piece(k_first, first_key, thread, 0u, 2u);
    let k2_1 = key_piece(k_first, first_key, thread, 1u, 2u);
    let k2_2 = key_piece(k_first, first_key, thread, 2u, 2u);
    let k2_3 = key_piece(k_first, first_key, thread, 3u, 2u);
    let k3_0 = key_piece(k_first, first_key, thread, 0u, 3u);
    let k3_1 = key_piece(k_first, first_key, thread, 1u, 3u);
    let k3_2 = key_piece(k_first, first_key, thread, 2u, 3u);
    let k3_3 = key_piece(k_first, first_key, thread, 3u, 3u);
    for (var i = thread; i < ROWS * PADDED_QUADS; i += THREADS) {
        let query = query_of(group.y, i / PADDED_QUADS);
        queries[i] = vec4<f32>();
        if query.x < HEADS {
            queries[i] = vec4<f32>(q_read4(q_start(group.z, query.x), query.y, i % PADDED_QUADS * 4u, ANY_PLACE));
        }
    }
    workgroupBarrier();

    var dot_0_0 = vec4<f32>();
    let keys0_0 = mat4x4(vec4<f32>(k0_0[0]), vec4<f32>(k0_1[0]), vec4<f32>(k0_2[0]), vec4<f32>(k0_3[0]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 0u) / 4u + 0u] * keys0_0;
    let keys0_1 = mat4x4(vec4<f32>(k0_0[1]), vec4<f32>(k0_1[1]), vec4<f32>(k0_2[1]), vec4<f32>(k0_3[1]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 0u) / 4u + 1u] * keys0_1;
    let keys1_0 = mat4x4(vec4<f32>(k1_0[0]), vec4<f32>(k1_1[0]), vec4<f32>(k1_2[0]), vec4<f32>(k1_3[0]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 1u) / 4u + 0u] * keys1_0;
    let keys1_1 = mat4x4(vec4<f32>(k1_0[1]), vec4<f32>(k1_1[1]), vec4<f32>(k1_2[1]), vec4<f32>(k1_3[1]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 1u) / 4u + 1u] * keys1_1;
    let keys2_0 = mat4x4(vec4<f32>(k2_0[0]), vec4<f32>(k2_1[0]), vec4<f32>(k2_2[0]), vec4<f32>(k2_3[0]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 2u) / 4u + 0u] * keys2_0;
    let keys2_1 = mat4x4(vec4<f32>(k2_0[1]), vec4<f32>(k2_1[1]), vec4<f32>(k2_2[1]), vec4<f32>(k2_3[1]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 2u) / 4u + 1u] * keys2_1;
    let keys3_0 = mat4x4(vec4<f32>(k3_0[0]), vec4<f32>(k3_1[0]), vec4<f32>(k3_2[0]), vec4<f32>(k3_3[0]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 3u) / 4u + 0u] * keys3_0;
    let keys3_1 = mat4x4(vec4<f32>(k3_0[1]), vec4<f32>(k3_1[1]), vec4<f32>(k3_2[1]), vec4<f32>(k3_3[1]), );
    dot_0_0 += queries[0u * PADDED_QUADS + key_col(thread, 3u) / 4u + 1u] * keys3_1;
    let key0 = 0u + 0u * SLICES + slice;
    let v0 = v_read8(v_first, needed(first_key + min(key0, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key1 = 0u + 1u * SLICES + slice;
    let v1 = v_read8(v_first, needed(first_key + min(key1, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key2 = 0u + 2u * SLICES + slice;
    let v2 = v_read8(v_first, needed(first_key + min(key2, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key3 = 0u + 3u * SLICES + slice;
    let v3 = v_read8(v_first, needed(first_key + min(key3, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key4 = 0u + 4u * SLICES + slice;
    let v4 = v_read8(v_first, needed(first_key + min(key4, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key5 = 0u + 5u * SLICES + slice;
    let v5 = v_read8(v_first, needed(first_key + min(key5, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key6 = 0u + 6u * SLICES + slice;
    let v6 = v_read8(v_first, needed(first_key + min(key6, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key7 = 0u + 7u * SLICES + slice;
    let v7 = v_read8(v_first, needed(first_key + min(key7, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key8 = 0u + 8u * SLICES + slice;
    let v8 = v_read8(v_first, needed(first_key + min(key8, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key9 = 0u + 9u * SLICES + slice;
    let v9 = v_read8(v_first, needed(first_key + min(key9, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key10 = 0u + 10u * SLICES + slice;
    let v10 = v_read8(v_first, needed(first_key + min(key10, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key11 = 0u + 11u * SLICES + slice;
    let v11 = v_read8(v_first, needed(first_key + min(key11, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key12 = 0u + 12u * SLICES + slice;
    let v12 = v_read8(v_first, needed(first_key + min(key12, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key13 = 0u + 13u * SLICES + slice;
    let v13 = v_read8(v_first, needed(first_key + min(key13, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key14 = 0u + 14u * SLICES + slice;
    let v14 = v_read8(v_first, needed(first_key + min(key14, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));
    let key15 = 0u + 15u * SLICES + slice;
    let v15 = v_read8(v_first, needed(first_key + min(key15, KEYS - 1u)), thread % PIECES * VECTOR, vec2(KEYS, VECTOR));

    // From here each invocation has one key.
    let score_0 = score_of(group, thread, 0u, dot_0_0);
    workgroupBarrier();
    for (var i = thread; i < ROWS * 16u; i += THREADS) {
        var top = NO_MAXIMUM;
        for (var key = 0u; key < KEYS; key += 16u) {
            top = max(top, weights[i / 16u * KEYS + key + i % 16u]);
        }
        tops[i] = top;
    }
    workgroupBarrier();
    let maximum_0 = weigh(thread, 0u, score_0);
    workgroupBarrier();

    // From here each invocation has VECTOR columns of every SLICES-th value.
    var out_0_0 = vec4<f32>(); var out_0_1 = vec4<f32>();
    var sum_0_0 = 0.0;
    let w0_0 = select(0.0, weights[0u * KEYS + min(key0, KEYS - 1u)], key0 < KEYS);
    sum_0_0 += w0_0;
    out_0_0 += w0_0 * vec4<f32>(v0[0]);
    out_0_1 += w0_0 * vec4<f32>(v0[1]);
    let w1_0 = select(0.0, weights[0u * KEYS + min(key1, KEYS - 1u)], key1 < KEYS);
    sum_0_0 += w1_0;
    out_0_0 += w1_0 * vec4<f32>(v1[0]);
    out_0_1 += w1_0 * vec4<f32>(v1[1]);
    let w2_0 = select(0.0, weights[0u * KEYS + min(key2, KEYS - 1u)], key2 < KEYS);
    sum_0_0 += w2_0;
    out_0_0 += w2_0 * vec4<f32>(v2[0]);
    out_0_1 += w2_0 * vec4<f32>(v2[1]);
    let w3_0 = select(0.0, weights[0u * KEYS + min(key3, KEYS - 1u)], key3 < KEYS);
    sum_0_0 += w3_0;
    out_0_0 += w3_0 * vec4<f32>(v3[0]);
    out_0_1 += w3_0 * vec4<f32>(v3[1]);
    let w4_0 = select(0.0, weights[0u * KEYS + min(key4, KEYS - 1u)], key4 < KEYS);
    sum_0_0 += w4_0;
    out_0_0 += w4_0 * vec4<f32>(v4[0]);
    out_0_1 += w4_0 * vec4<f32>(v4[1]);
    let w5_0 = select(0.0, weights[0u * KEYS + min(key5, KEYS - 1u)], key5 < KEYS);
    sum_0_0 += w5_0;
    out_0_0 += w5_0 * vec4<f32>(v5[0]);
    out_0_1 += w5_0 * vec4<f32>(v5[1]);
    let w6_0 = select(0.0, weights[0u * KEYS + min(key6, KEYS - 1u)], key6 < KEYS);
    sum_0_0 += w6_0;
    out_0_0 += w6_0 * vec4<f32>(v6[0]);
    out_0_1 += w6_0 * vec4<f32>(v6[1]);
    let w7_0 = select(0.0, weights[0u * KEYS + min(key7, KEYS - 1u)], key7 < KEYS);
    sum_0_0 += w7_0;
    out_0_0 += w7_0 * vec4<f32>(v7[0]);
    out_0_1 += w7_0 * vec4<f32>(v7[1]);
    let w8_0 = select(0.0, weights[0u * KEYS + min(key8, KEYS - 1u)], key8 < KEYS);
    sum_0_0 += w8_0;
    out_0_0 += w8_0 * vec4<f32>(v8[0]);
    out_0_1 += w8_0 * vec4<f32>(v8[1]);
    let w9_0 = select(0.0, weights[0u * KEYS + min(key9, KEYS - 1u)], key9 < KEYS);
    sum_0_0 += w9_0;
    out_0_0 += w9_0 * vec4<f32>(v9[0]);
    out_0_1 += w9_0 * vec4<f32>(v9[1]);
    let w10_0 = select(0.0, weights[0u * KEYS + min(key10, KEYS - 1u)], key10 < KEYS);
    sum_0_0 += w10_0;
    out_0_0 += w10_0 * vec4<f32>(v10[0]);
    out_0_1 += w10_0 * vec4<f32>(v10[1]);
    let w11_0 = select(0.0, weights[0u * KEYS + min(key11, KEYS - 1u)], key11 < KEYS);
    sum_0_0 += w11_0;
    out_0_0 += w11_0 * vec4<f32>(v11[0]);
    out_0_1 += w11_0 * vec4<f32>(v11[1]);
    let w12_0 = select(0.0, weights[0u * KEYS + min(key12, KEYS - 1u)], key12 < KEYS);
    sum_0_0 += w12_0;
    out_0_0 += w12_0 * vec4<f32>(v12[0]);
    out_0_1 += w12_0 * vec4<f32>(v12[1]);
    let w13_0 = select(0.0, weights[0u * KEYS + min(key13, KEYS - 1u)], key13 < KEYS);
    sum_0_0 += w13_0;
    out_0_0 += w13_0 * vec4<f32>(v13[0]);
    out_0_1 += w13_0 * vec4<f32>(v13[1]);
    let w14_0 = select(0.0, weights[0u * KEYS + min(key14, KEYS - 1u)], key14 < KEYS);
    sum_0_0 += w14_0;
    out_0_0 += w14_0 * vec4<f32>(v14[0]);
    out_0_1 += w14_0 * vec4<f32>(v14[1]);
    let w15_0 = select(0.0, weights[0u * KEYS + min(key15, KEYS - 1u)], key15 < KEYS);
    sum_0_0 += w15_0;
    out_0_0 += w15_0 * vec4<f32>(v15[0]);
    out_0_1 += w15_0 * vec4<f32>(v15[1]);

    write_query(group, thread, 0u, array(out_0_0, out_0_1, ), maximum_0, sum_0_0);
}

// Sums the slices' outputs for one query, and hands them on.
fn write_query(group: vec3<u32>, thread: u32, row: u32, own: array<vec4<f32>, VECTOR / 4u>, maximum: f32, own_sum: f32) {
    workgroupBarrier();
    sums[VECTOR / 4u * thread + 0u] = own[0];
    sums[VECTOR / 4u * thread + 1u] = own[1];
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

// For each query and split: the weighted values, then the maximum and the sum of the weights.
const PARTIAL_BYTES = BATCH * HEADS * SEQ * SPLITS * (QUADS + 1u) * 16u;
@group(0) @binding(5) var<storage, read_write> partials: array<vec4<f32>>;

fn partial_of(batch: u32, head: u32, row: u32, split: u32) -> u32 {
    return (((batch * HEADS + head) * SEQ + row) * SPLITS + split) * (QUADS + 1u);
}

// Leaves four adjacent weighted values of one split for `merge`.
fn deliver(batch: u32, split: u32, head: u32, row: u32, col: u32, weighted: vec4<f32>, maximum: f32, sum: f32) {
    if row < SEQ && col < VALUE_DIM {
        let place = partial_of(batch, head, row, split);
        partials[place + col / 4u] = weighted;
        if col == 0u {
            partials[place + QUADS] = vec4(maximum, sum, 0.0, 0.0);
        }
    }
}

struct Partial { weighted: vec4<f32>, state: vec2<f32> }

fn combine(one: Partial, other: Partial) -> Partial {
    let maximum = max(one.state.x, other.state.x);
    let scale = exp2(vec2(one.state.x, other.state.x) - maximum);
    let sum = one.state.y * scale.x + other.state.y * scale.y;
    return Partial(one.weighted * scale.x + other.weighted * scale.y, vec2(maximum, sum));
}

// A workgroup merges one query. Each four columns have MERGERS invocations, which share the splits.
const MERGERS = 8u;
var<workgroup> merged: array<Partial, MERGERS * QUADS>;

@compute @workgroup_size(QUADS, MERGERS)
fn merge(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    var own = Partial(vec4<f32>(), vec2(NO_MAXIMUM, 0.0));
    for (var round = 0u; round < (SPLITS + MERGERS - 1u) / MERGERS; round++) {
        let split = round * MERGERS + local.y;
        let place = partial_of(group.z, group.y, group.x, min(split, SPLITS - 1u));
        let counts = select(0.0, 1.0, split < SPLITS);
        own = combine(own, Partial(partials[place + local.x] * counts, partials[place + QUADS].xy * vec2(1.0, counts)));
    }
    merged[local.y * QUADS + local.x] = own;
    workgroupBarrier();
    if local.y == 0u {
        for (var other = 1u; other < MERGERS; other++) {
            own = combine(own, merged[other * QUADS + local.x]);
        }
        finish4(group.z, group.y, group.x, 4u * local.x, own.weighted, own.state.x, own.state.y);
    }
}

// ---- Generated by wgbench for this workload; replaced on every run. ----

const BATCH = 1u;
const HEADS = 32u;
const SEQ = 1u;
const KV_SEQ = 2048u;
const HEAD_DIM = 128u;
const GROUP = 1u;
const FIRST_HEAD = 0u;
const CAUSAL = false;
const DIAGONAL = 2048i;
const SCALE = 0.088388346f;
const PARTIAL = false;

// q: f16. Positions count elements.
alias Q_Type = f16;
const Q_OFFSET = 0u;
const Q_BATCH_STRIDE = 0u;
const Q_HEAD_STRIDE = 128u;
const Q_LD = 128u;
const Q_ROWS = 1u;
const Q_COLS = 128u;
@group(0) @binding(0) var<storage, read> q: array<vec4<f16>>;

fn q_start(batch: u32, head: u32) -> u32 {
    return Q_OFFSET + batch * Q_BATCH_STRIDE + head * Q_HEAD_STRIDE;
}

fn q_load4(i: u32) -> vec4<f16> {
    return q[i / 4u];
}

fn q_load(i: u32) -> f16 {
    return q_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn q_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f16> {
    var value = vec4<f16>();
    let i = start + row * Q_LD + col;
    let row_inside = (Q_ROWS % tile.x == 0u) | (row < Q_ROWS);
    let whole = Q_COLS % tile.y == 0u;
    if row_inside & (whole | (col < Q_COLS)) {
        value = q[start / 4u + row * (Q_LD / 4u) + col / 4u];
    }
    return value;
}

// k: f16. Positions count elements.
alias K_Type = f16;
const K_OFFSET = 0u;
const K_BATCH_STRIDE = 0u;
const K_HEAD_STRIDE = 262144u;
const K_LD = 128u;
const K_ROWS = 2048u;
const K_COLS = 128u;
@group(0) @binding(1) var<storage, read> k: array<vec4<u32>>;

fn k_start(batch: u32, head: u32) -> u32 {
    return K_OFFSET + batch * K_BATCH_STRIDE + head * K_HEAD_STRIDE;
}

fn k_unpack(pair: u32) -> vec2<f16> {
    return bitcast<vec2<f16>>(pair);
}

fn k_load4(i: u32) -> vec4<f16> {
    let pairs = select(k[i / 8u].xy, k[i / 8u].zw, i % 8u != 0u);
    return vec4(k_unpack(pairs.x), k_unpack(pairs.y));
}

fn k_load(i: u32) -> f16 {
    return k_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn k_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f16> {
    var value = vec4<f16>();
    let i = start + row * K_LD + col;
    let row_inside = (K_ROWS % tile.x == 0u) | (row < K_ROWS);
    let whole = K_COLS % tile.y == 0u;
    if row_inside & (whole | (col < K_COLS)) {
        value = k_load4(i);
    }
    return value;
}

// Eight elements from a multiple of eight, as they are stored.
fn k_pairs8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<u32> {
    var pairs = vec4<u32>();
    if ((K_ROWS % tile.x == 0u) | (row < K_ROWS)) & ((K_COLS % tile.y == 0u) | (col < K_COLS)) {
        pairs = k[start / 8u + row * (K_LD / 8u) + col / 8u];
    }
    return pairs;
}

// Like `k_read4`, for eight elements from a multiple of eight. It is one load where they are 16 aligned bytes.
fn k_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<f16> {
    let pairs = k_pairs8(start, row, col, tile);
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
}

// v: f16. Positions count elements.
alias V_Type = f16;
const V_OFFSET = 0u;
const V_BATCH_STRIDE = 0u;
const V_HEAD_STRIDE = 262144u;
const V_LD = 128u;
const V_ROWS = 2048u;
const V_COLS = 128u;
@group(0) @binding(2) var<storage, read> v: array<vec4<u32>>;

fn v_start(batch: u32, head: u32) -> u32 {
    return V_OFFSET + batch * V_BATCH_STRIDE + head * V_HEAD_STRIDE;
}

fn v_unpack(pair: u32) -> vec2<f16> {
    return bitcast<vec2<f16>>(pair);
}

fn v_load4(i: u32) -> vec4<f16> {
    let pairs = select(v[i / 8u].xy, v[i / 8u].zw, i % 8u != 0u);
    return vec4(v_unpack(pairs.x), v_unpack(pairs.y));
}

fn v_load(i: u32) -> f16 {
    return v_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn v_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f16> {
    var value = vec4<f16>();
    let i = start + row * V_LD + col;
    let row_inside = (V_ROWS % tile.x == 0u) | (row < V_ROWS);
    let whole = V_COLS % tile.y == 0u;
    if row_inside & (whole | (col < V_COLS)) {
        value = v_load4(i);
    }
    return value;
}

// Eight elements from a multiple of eight, as they are stored.
fn v_pairs8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<u32> {
    var pairs = vec4<u32>();
    if ((V_ROWS % tile.x == 0u) | (row < V_ROWS)) & ((V_COLS % tile.y == 0u) | (col < V_COLS)) {
        pairs = v[start / 8u + row * (V_LD / 8u) + col / 8u];
    }
    return pairs;
}

// Like `v_read4`, for eight elements from a multiple of eight. It is one load where they are 16 aligned bytes.
fn v_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<f16> {
    let pairs = v_pairs8(start, row, col, tile);
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
}

// o: f16. Positions count elements.
alias O_Type = f16;
const O_OFFSET = 0u;
const O_BATCH_STRIDE = 0u;
const O_HEAD_STRIDE = 128u;
const O_LD = 128u;
const O_ROWS = 1u;
const O_COLS = 128u;
@group(0) @binding(4) var<storage, read_write> o: array<vec4<f16>>;

fn o_start(batch: u32, head: u32) -> u32 {
    return O_OFFSET + batch * O_BATCH_STRIDE + head * O_HEAD_STRIDE;
}

// Four elements of a row from `col`, a multiple of four. Those outside the matrix are dropped.
fn o_write4(start: u32, row: u32, col: u32, value: vec4<f32>) {
    let i = start + row * O_LD + col;
    if (row < O_ROWS) & (col < O_COLS) {
        o[i / 4u] = vec4<f16>(value);
    }
}

// Scores are kept in units of log2, so that a weight is one exp2.
const SCALE_LOG2 = SCALE * 1.4426950408889634;

// Stand-ins for −∞, which WGSL does not promise to have. A masked score stays far below the
// starting maximum even once scaled, so its weight is 0 also in a row that has seen no key yet.
const NO_MAXIMUM = -1e30f;
const MASKED = -1e35f;

// How many keys the query `row` sees.
fn visible_keys(row: u32) -> u32 {
    if CAUSAL {
        return u32(clamp(i32(row) + DIAGONAL + 1, 0, i32(KV_SEQ)));
    }
    return KV_SEQ;
}

fn kv_head(head: u32) -> u32 {
    return (head + FIRST_HEAD) / GROUP;
}

// Writes four adjacent outputs, given the row's sums of weight × value and of the weights, where a
// weight is exp2(score − maximum). Elements outside the output are dropped.
fn finish4(batch: u32, head: u32, row: u32, col: u32, weighted: vec4<f32>, maximum: f32, sum: f32) {
    if row >= SEQ || col >= HEAD_DIM {
        return;
    }
    var value = weighted;
    var state = vec2(maximum, sum);
    o_write4(o_start(batch, head), row, col, value * (1.0 / state.y));
}

// A tile that divides no matrix, for reads that must test every edge.
const ANY_PLACE = vec2(0x80000000u);

// ---- End of the generated part. ----
