//! bindings: q*4, k*4, v*4, carry*4, o*4{{ more_bindings }}
//! include: attention
//! grid {{ entry | default("main") }}: {{ "HEADS, SEQ / ROWS" if causal else "SEQ / ROWS, HEADS" }}, BATCH
//
// Flash attention in standard WGSL. A workgroup takes ROWS queries and walks the keys KEYS at a
// time. Each step is two register-blocked products around an online softmax:
//
//   1. scores = Q·Kᵀ, with Q and K streamed through workgroup memory DEPTH columns at a time;
//   2. the invocations of a row agree on its running maximum, and write their weights;
//   3. output += weights·V, with V streamed V_KEYS rows at a time.
//
//                            ┌─ KEYS ─┐
//                      DEPTH │   Kᵀ   │
//              ┌ DEPTH ┐     ├────────┤   ┌────────┐          ┌────────┐
//         ROWS │   Q   │  →  │■ · ■ · │ · │   V    │ V_KEYS   │■ · ■ · │ THREAD_ROWS
//              │       │     │· · · · │   └────────┘       += │· · · · │
//              └───────┘     └ scores ┘                       └ output ┘
//
// An invocation, whose share is marked ■, holds THREAD_ROWS rows. ACROSS of them share those rows, and take every
// ACROSS-th key and every ACROSS-th four columns. No subgroup operation is used.

const ROWS = {{ rows }}u;
const KEYS = {{ keys }}u;
const THREAD_ROWS = {{ thread_rows }}u;
const ACROSS = {{ across }}u;
const DEPTH = {{ depth }}u;
const V_KEYS = {{ v_keys }}u;

const DOWN = ROWS / THREAD_ROWS;
const THREADS = DOWN * ACROSS;
// An invocation's rows in fours, its keys, and its columns of the output in fours.
const ROW_QUADS = THREAD_ROWS / 4u;
const MY_KEYS = KEYS / ACROSS;
const MY_QUADS = (VALUE_DIM + 4u * ACROSS - 1u) / (4u * ACROSS);
const V_QUADS = MY_QUADS * ACROSS;
const DEPTH_QUADS = DEPTH / 4u;
const_assert THREAD_ROWS % 4u == 0u && ROWS % (2u * THREAD_ROWS) == 0u && DEPTH % 4u == 0u;
const_assert KEYS % ACROSS == 0u && KEYS % V_KEYS == 0u;

{% include "common/scores.wgsl" %}

// A line of these arrays has an item for every `down`, or for every `across`. So the products read constant lines at one
// index, which run-time checks clamp once. The odd lengths put neighbouring lines in different banks.
//
// This holds Q, with a line for each of an invocation's rows and four columns. Then it holds the weights, with a line for
// each key and four rows, in parts of V_KEYS keys.
const PART_LINES = V_KEYS * ROW_QUADS;
const PARTS = max(KEYS / V_KEYS, (THREAD_ROWS * DEPTH_QUADS + PART_LINES - 1u) / PART_LINES);
var<workgroup> by_down: array<array<array<vec4<f32>, DOWN | 1u>, PART_LINES>, PARTS>;
// This holds K, with a line for each of an invocation's keys and four columns; then the maxima, with a line for each four
// rows; and then V, with a line for each key and four of an invocation's columns.
const ACROSS_LINES = max(max(MY_KEYS * DEPTH_QUADS, ROWS / 4u), V_KEYS * MY_QUADS);
var<workgroup> by_across: array<array<vec4<f32>, ACROSS | 1u>, ACROSS_LINES>;

// What is staged of each input at a time, in rows and in fours of columns, and the rounds that copying it takes.
const Q_BLOCK = vec2(ROWS, DEPTH_QUADS);
const K_BLOCK = vec2(KEYS, DEPTH_QUADS);
const V_BLOCK = vec2(V_KEYS, V_QUADS);
const Q_ROUNDS = (ROWS * DEPTH / 4u + THREADS - 1u) / THREADS;
const K_ROUNDS = (KEYS * DEPTH / 4u + THREADS - 1u) / THREADS;
const V_ROUNDS = (V_KEYS * V_QUADS + THREADS - 1u) / THREADS;
// Edges need no test where these divide the inputs.
const Q_WHOLE = vec2(ROWS, DEPTH);
const K_WHOLE = vec2(KEYS, DEPTH);
const V_WHOLE = vec2(KEYS, 4u * V_QUADS);

// The row and the four columns of `block` that an invocation copies in `round`.
fn place(block: vec2<u32>, thread: u32, round: u32) -> vec2<u32> {
    if THREADS % block.y == 0u {
        return vec2(thread % THREADS / block.y + round * (THREADS / block.y), thread % block.y);
    }
    return vec2((thread + round * THREADS) / block.y, (thread + round * THREADS) % block.y);
}

fn inside(block: vec2<u32>, at: vec2<u32>) -> bool {
    return (block.x * block.y % THREADS == 0u) | (at.x < block.x);
}

{% for x in ["q", "k", "v"] %}
{% filter for_operand(x) %}
fn x_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> vec4<X_Type> {
    let at = place(X_BLOCK, thread, round);
    if !inside(X_BLOCK, at) {
        return vec4<X_Type>();
    }
    return x_read4(start, corner.x + at.x, corner.y + 4u * at.y, X_WHOLE);
}

{% endfilter %}
{% endfor %}
fn q_stage(thread: u32, round: u32, value: vec4<Q_Type>) {
    let at = place(Q_BLOCK, thread, round);
    if inside(Q_BLOCK, at) {
        let line = (at.x / (4u * DOWN) * 4u + at.x % 4u) * DEPTH_QUADS + at.y;
        by_down[line / PART_LINES][line % PART_LINES][at.x / 4u % DOWN] = vec4<f32>(value);
    }
}

fn k_stage(thread: u32, round: u32, value: vec4<K_Type>) {
    let at = place(K_BLOCK, thread, round);
    if inside(K_BLOCK, at) {
        by_across[at.x / ACROSS * DEPTH_QUADS + at.y][at.x % ACROSS] = vec4<f32>(value);
    }
}

fn v_stage(thread: u32, round: u32, value: vec4<V_Type>) {
    let at = place(V_BLOCK, thread, round);
    if inside(V_BLOCK, at) {
        by_across[at.x * MY_QUADS + at.y / ACROSS][at.y % ACROSS] = vec4<f32>(value);
    }
}

// The scores of four rows from `row` on for one key, masked for the rows that do not see it.
fn masked(scores: vec4<f32>, row: u32, key: u32) -> vec4<f32> {
    let first = vec4(first_visible(row), first_visible(row + 1u), first_visible(row + 2u), first_visible(row + 3u));
    let end = vec4(visible_keys(row), visible_keys(row + 1u), visible_keys(row + 2u), visible_keys(row + 3u));
    return select(vec4(MASKED), scores, (vec4(key) >= first) & (vec4(key) < end));
}

// Under a causal mask the last rows have the most work, so those of every head start first.
// Otherwise a head's workgroups run together, and share its keys in the cache.
const HEADS_FIRST = {{ causal | lower }};

fn head_of(group: vec3<u32>) -> u32 {
    return select(group.y, group.x, HEADS_FIRST);
}

fn attend(group: vec3<u32>, thread: u32) {
    let head = head_of(group);
    let first_row = ((SEQ - 1u) / ROWS - select(group.x, group.y, HEADS_FIRST)) * ROWS;
    let q_first = q_start(group.z, head);
    let k_first = k_start(group.z, kv_head(head));
    let v_first = v_start(group.z, kv_head(head));
    // Neighbours come in 2 × 2 squares that share their loads.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

    // Each vec4 of maxima, of sums and of scores is over four rows. Each of outputs is over four columns.
    var maxima: array<vec4<f32>, ROW_QUADS>;
    var sums: array<vec4<f32>, ROW_QUADS>;
    var outputs: array<array<vec4<f32>, MY_QUADS>, THREAD_ROWS>;
    for (var r = 0u; r < ROW_QUADS; r++) { // unroll
        maxima[r] = vec4(NO_MAXIMUM);
    }

    for (var key = first_visible(first_row) / KEYS * KEYS; key < visible_keys(first_row + ROWS - 1u); key += KEYS) {
        // 1. Scores.
        var scores: array<array<vec4<f32>, ROW_QUADS>, MY_KEYS>;
        var q_next: array<vec4<Q_Type>, Q_ROUNDS>;
        var k_next: array<vec4<K_Type>, K_ROUNDS>;
        for (var round = 0u; round < Q_ROUNDS; round++) { // unroll
            q_next[round] = q_fetch(q_first, vec2(first_row, 0u), thread, round);
        }
        for (var round = 0u; round < K_ROUNDS; round++) { // unroll
            k_next[round] = k_fetch(k_first, vec2(key, 0u), thread, round);
        }
        for (var col = 0u; col < HEAD_DIM; col += DEPTH) {
            workgroupBarrier();
            for (var round = 0u; round < Q_ROUNDS; round++) { // unroll
                q_stage(thread, round, q_next[round]);
            }
            for (var round = 0u; round < K_ROUNDS; round++) { // unroll
                k_stage(thread, round, k_next[round]);
            }
            workgroupBarrier();
            let next = select(0u, col + DEPTH, col + DEPTH < HEAD_DIM);
            for (var round = 0u; round < Q_ROUNDS; round++) { // unroll
                q_next[round] = q_fetch(q_first, vec2(first_row, next), thread, round);
            }
            for (var round = 0u; round < K_ROUNDS; round++) { // unroll
                k_next[round] = k_fetch(k_first, vec2(key, next), thread, round);
            }
            for (var d = 0u; d < DEPTH_QUADS; d++) { // unroll
                var queries: array<mat4x4<f32>, ROW_QUADS>;
                for (var r = 0u; r < ROW_QUADS; r++) { // unroll
                    var rows = mat4x4<f32>();
                    for (var e = 0u; e < 4u; e++) { // unroll
                        const LINE = (4u * r + e) * DEPTH_QUADS + d;
                        rows[e] = by_down[LINE / PART_LINES][LINE % PART_LINES][down];
                    }
                    queries[r] = transpose(rows);
                }
                for (var j = 0u; j < MY_KEYS; j++) { // unroll
                    let terms = by_across[j * DEPTH_QUADS + d][across];
                    for (var e = 0u; e < 4u; e++) { // unroll
                        for (var r = 0u; r < ROW_QUADS; r++) { // unroll
                            scores[j][r] = fma(queries[r][e], vec4(terms[e]), scores[j][r]);
                        }
                    }
                }
            }
        }

        // 2. The softmax. V's first rows arrive meanwhile.
        var v_next: array<vec4<V_Type>, V_ROUNDS>;
        for (var round = 0u; round < V_ROUNDS; round++) { // unroll
            v_next[round] = v_fetch(v_first, vec2(key, 0u), thread, round);
        }
        if CAPPED {
            for (var j = 0u; j < MY_KEYS; j++) { // unroll
                for (var r = 0u; r < ROW_QUADS; r++) { // unroll
                    scores[j][r] = capped(scores[j][r]);
                }
            }
        }
        if (CAUSAL || KV_SEQ % KEYS != 0u) && (key + KEYS > visible_keys(first_row) || key < first_visible(first_row + ROWS - 1u)) {
            for (var r = 0u; r < ROW_QUADS; r++) { // unroll
                for (var j = 0u; j < MY_KEYS; j++) { // unroll
                    scores[j][r] = masked(scores[j][r], first_row + 4u * (down + r * DOWN), key + across + j * ACROSS);
                }
            }
        }
        // The maxima take the place of K, which others may still be reading.
        workgroupBarrier();
        var tops: array<vec4<f32>, ROW_QUADS>;
        for (var r = 0u; r < ROW_QUADS; r++) { // unroll
            tops[r] = scores[0][r];
            for (var j = 1u; j < MY_KEYS; j++) { // unroll
                tops[r] = max(tops[r], scores[j][r]);
            }
            by_across[down + r * DOWN][across] = tops[r];
        }
        workgroupBarrier();
        // Each row's maximum moves on, what it has summed is rescaled, and its weights are written.
        for (var r = 0u; r < ROW_QUADS; r++) { // unroll
            for (var other = 0u; other < ACROSS; other++) {
                tops[r] = max(tops[r], by_across[down + r * DOWN][other]);
            }
            let grown = max(maxima[r], tops[r] * SCALE_LOG2);
            let shrink = exp2(maxima[r] - grown);
            maxima[r] = grown;
            sums[r] *= shrink;
            for (var e = 0u; e < 4u; e++) { // unroll
                for (var n = 0u; n < MY_QUADS; n++) { // unroll
                    outputs[4u * r + e][n] *= shrink[e];
                }
            }
            for (var j = 0u; j < MY_KEYS; j++) { // unroll
                let weight = exp2(fma(scores[j][r], vec4(SCALE_LOG2), -grown));
                sums[r] += weight;
                let own = across + j * ACROSS;
                by_down[own / V_KEYS][own % V_KEYS * ROW_QUADS + r][down] = weight;
            }
        }

        // 3. The weighted values.
        for (var part = 0u; part < KEYS; part += V_KEYS) {
            workgroupBarrier();
            for (var round = 0u; round < V_ROUNDS; round++) { // unroll
                v_stage(thread, round, v_next[round]);
            }
            workgroupBarrier();
            for (var round = 0u; round < V_ROUNDS; round++) { // unroll
                v_next[round] = v_fetch(v_first, vec2(key + (part + V_KEYS) % KEYS, 0u), thread, round);
            }
            for (var j = 0u; j < V_KEYS; j++) { // unroll
                var weights: array<vec4<f32>, ROW_QUADS>;
                var values: array<vec4<f32>, MY_QUADS>;
                for (var r = 0u; r < ROW_QUADS; r++) { // unroll
                    weights[r] = by_down[part / V_KEYS][j * ROW_QUADS + r][down];
                }
                for (var n = 0u; n < MY_QUADS; n++) { // unroll
                    values[n] = by_across[j * MY_QUADS + n][across];
                }
                for (var i = 0u; i < THREAD_ROWS; i++) { // unroll
                    for (var n = 0u; n < MY_QUADS; n++) { // unroll
                        outputs[i][n] = fma(vec4(weights[i / 4u][i % 4u]), values[n], outputs[i][n]);
                    }
                }
            }
        }
    }

    // Each invocation has summed the weights of its own keys only, so a row's invocations add theirs up first.
    workgroupBarrier();
    for (var r = 0u; r < ROW_QUADS; r++) { // unroll
        by_across[down + r * DOWN][across] = sums[r];
    }
    workgroupBarrier();
    for (var r = 0u; r < ROW_QUADS; r++) { // unroll
        var total = vec4<f32>();
        for (var other = 0u; other < ACROSS; other++) {
            total += by_across[down + r * DOWN][other];
        }
        let row = first_row + 4u * (down + r * DOWN);
        for (var e = 0u; e < 4u; e++) { // unroll
            for (var n = 0u; n < MY_QUADS; n++) { // unroll
                finish4(group.z, head, row + e, 4u * (across + n * ACROSS), outputs[4u * r + e][n], maxima[r][e], total[e]);
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    attend(group, thread);
}
