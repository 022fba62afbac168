// attention/f32/heads=32,seq=2048,head_dim=64, as an H100 runs it. A test writes this file from the template in shaders/.

//! bindings: q*4, k*4, v*4, carry*4, o*4
//! include: attention
//! grid: SEQ / ROWS, HEADS, BATCH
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

const ROWS = 64u;
const KEYS = 64u;
const THREAD_ROWS = 4u;
const ACROSS = 8u;
const DEPTH = 16u;
const V_KEYS = 8u;

const DOWN = ROWS / THREAD_ROWS;
const THREADS = DOWN * ACROSS;
const V_QUADS = 2u * ACROSS;
const_assert THREAD_ROWS % 4u == 0u && ROWS % (2u * THREAD_ROWS) == 0u && DEPTH % 4u == 0u;
const_assert KEYS % ACROSS == 0u && KEYS % V_KEYS == 0u && VALUE_DIM <= 4u * V_QUADS;

const VALUE_DIM = 64u;
const WINDOWED = false;

// The first key that the query `row` sees.
fn first_visible(row: u32) -> u32 {
    return 0u;
}

// Four dot products of queries and keys, as the softmax takes them before it scales them.
fn capped(dots: vec4<f32>) -> vec4<f32> {
    return dots;
}

// Odd pitches put neighbouring rows in different banks.
const PITCH = (DEPTH / 4u) | 1u;
const WEIGHT_PITCH = (ROWS / 4u) | 1u;
// First Q and K as [row][four columns]; then the weights as [key][four rows].
var<workgroup> wide: array<vec4<f32>, max((ROWS + KEYS) * PITCH, KEYS * WEIGHT_PITCH)>;
// First each invocation's maxima as [across][four rows]; then V as [key][four columns].
var<workgroup> narrow: array<vec4<f32>, max(ACROSS * WEIGHT_PITCH, V_KEYS * V_QUADS)>;

const Q_BLOCK = vec2(ROWS, DEPTH / 4u);

fn q_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> vec4<Q_Type> {
    let at = place(Q_BLOCK, thread, round);
    if !inside(Q_BLOCK, at) {
        return vec4<Q_Type>();
    }
    return q_read4(start, corner.x + at.x, corner.y + 4u * at.y, vec2(ROWS, 4u * Q_BLOCK.y));
}

fn q_stage(thread: u32, round: u32, value: vec4<Q_Type>) {
    let at = place(Q_BLOCK, thread, round);
    if inside(Q_BLOCK, at) {
        wide[at.x * PITCH + at.y] = vec4<f32>(value);
    }
}

const K_BLOCK = vec2(KEYS, DEPTH / 4u);

fn k_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> vec4<K_Type> {
    let at = place(K_BLOCK, thread, round);
    if !inside(K_BLOCK, at) {
        return vec4<K_Type>();
    }
    return k_read4(start, corner.x + at.x, corner.y + 4u * at.y, vec2(KEYS, 4u * K_BLOCK.y));
}

fn k_stage(thread: u32, round: u32, value: vec4<K_Type>) {
    let at = place(K_BLOCK, thread, round);
    if inside(K_BLOCK, at) {
        wide[(ROWS + at.x) * PITCH + at.y] = vec4<f32>(value);
    }
}

const V_BLOCK = vec2(V_KEYS, V_QUADS);

fn v_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> vec4<V_Type> {
    let at = place(V_BLOCK, thread, round);
    if !inside(V_BLOCK, at) {
        return vec4<V_Type>();
    }
    return v_read4(start, corner.x + at.x, corner.y + 4u * at.y, vec2(KEYS, 4u * V_BLOCK.y));
}

fn v_stage(thread: u32, round: u32, value: vec4<V_Type>) {
    let at = place(V_BLOCK, thread, round);
    if inside(V_BLOCK, at) {
        narrow[at.x * V_QUADS + at.y] = vec4<f32>(value);
    }
}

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

// The scores of four rows from `row` on for one key, masked for the rows that do not see it.
fn masked(scores: vec4<f32>, row: u32, key: u32) -> vec4<f32> {
    let first = vec4(first_visible(row), first_visible(row + 1u), first_visible(row + 2u), first_visible(row + 3u));
    let end = vec4(visible_keys(row), visible_keys(row + 1u), visible_keys(row + 2u), visible_keys(row + 3u));
    return select(vec4(MASKED), scores, (vec4(key) >= first) & (vec4(key) < end));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    // Under a causal mask the last rows have the most work, so those of every head start first.
    // Otherwise a head's workgroups run together, and share its keys in the cache.
    let head = group.y;
    let first_row = ((SEQ - 1u) / ROWS - group.x) * ROWS;
    let q_first = q_start(group.z, head);
    let k_first = k_start(group.z, kv_head(head));
    let v_first = v_start(group.z, kv_head(head));
    // Neighbours come in 2 × 2 squares that share their loads.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

    var maximum_0_0 = vec4(NO_MAXIMUM);
    var sum_0_0 = vec4<f32>();
    var out_0_0 = vec4<f32>(); var out_0_1 = vec4<f32>();
    var out_1_0 = vec4<f32>(); var out_1_1 = vec4<f32>();
    var out_2_0 = vec4<f32>(); var out_2_1 = vec4<f32>();
    var out_3_0 = vec4<f32>(); var out_3_1 = vec4<f32>();

    for (var key = first_visible(first_row) / KEYS * KEYS; key < visible_keys(first_row + ROWS - 1u); key += KEYS) {
        // 1. Scores.
        var score_0_0 = vec4<f32>();
        var score_1_0 = vec4<f32>();
        var score_2_0 = vec4<f32>();
        var score_3_0 = vec4<f32>();
        var score_4_0 = vec4<f32>();
        var score_5_0 = vec4<f32>();
        var score_6_0 = vec4<f32>();
        var score_7_0 = vec4<f32>();
        var q_next_0 = q_fetch(q_first, vec2(first_row, 0u), thread, 0u);
        var q_next_1 = q_fetch(q_first, vec2(first_row, 0u), thread, 1u);
        var k_next_0 = k_fetch(k_first, vec2(key, 0u), thread, 0u);
        var k_next_1 = k_fetch(k_first, vec2(key, 0u), thread, 1u);
        for (var col = 0u; col < HEAD_DIM; col += DEPTH) {
            workgroupBarrier();
            q_stage(thread, 0u, q_next_0);
            q_stage(thread, 1u, q_next_1);
            k_stage(thread, 0u, k_next_0);
            k_stage(thread, 1u, k_next_1);
            workgroupBarrier();
            let next = select(0u, col + DEPTH, col + DEPTH < HEAD_DIM);
            q_next_0 = q_fetch(q_first, vec2(first_row, next), thread, 0u);
            q_next_1 = q_fetch(q_first, vec2(first_row, next), thread, 1u);
            k_next_0 = k_fetch(k_first, vec2(key, next), thread, 0u);
            k_next_1 = k_fetch(k_first, vec2(key, next), thread, 1u);
            {
                let q0 = transpose(mat4x4(
                    wide[4u * down * PITCH + ((0u * DOWN + 0u) * PITCH + 0u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 1u) * PITCH + 0u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 2u) * PITCH + 0u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 3u) * PITCH + 0u)],
                ));
                let k0 = wide[across * PITCH + ((ROWS + 0u * ACROSS) * PITCH + 0u)];
                score_0_0 = fma(q0[0], vec4(k0[0]), score_0_0);
                score_0_0 = fma(q0[1], vec4(k0[1]), score_0_0);
                score_0_0 = fma(q0[2], vec4(k0[2]), score_0_0);
                score_0_0 = fma(q0[3], vec4(k0[3]), score_0_0);
                let k1 = wide[across * PITCH + ((ROWS + 1u * ACROSS) * PITCH + 0u)];
                score_1_0 = fma(q0[0], vec4(k1[0]), score_1_0);
                score_1_0 = fma(q0[1], vec4(k1[1]), score_1_0);
                score_1_0 = fma(q0[2], vec4(k1[2]), score_1_0);
                score_1_0 = fma(q0[3], vec4(k1[3]), score_1_0);
                let k2 = wide[across * PITCH + ((ROWS + 2u * ACROSS) * PITCH + 0u)];
                score_2_0 = fma(q0[0], vec4(k2[0]), score_2_0);
                score_2_0 = fma(q0[1], vec4(k2[1]), score_2_0);
                score_2_0 = fma(q0[2], vec4(k2[2]), score_2_0);
                score_2_0 = fma(q0[3], vec4(k2[3]), score_2_0);
                let k3 = wide[across * PITCH + ((ROWS + 3u * ACROSS) * PITCH + 0u)];
                score_3_0 = fma(q0[0], vec4(k3[0]), score_3_0);
                score_3_0 = fma(q0[1], vec4(k3[1]), score_3_0);
                score_3_0 = fma(q0[2], vec4(k3[2]), score_3_0);
                score_3_0 = fma(q0[3], vec4(k3[3]), score_3_0);
                let k4 = wide[across * PITCH + ((ROWS + 4u * ACROSS) * PITCH + 0u)];
                score_4_0 = fma(q0[0], vec4(k4[0]), score_4_0);
                score_4_0 = fma(q0[1], vec4(k4[1]), score_4_0);
                score_4_0 = fma(q0[2], vec4(k4[2]), score_4_0);
                score_4_0 = fma(q0[3], vec4(k4[3]), score_4_0);
                let k5 = wide[across * PITCH + ((ROWS + 5u * ACROSS) * PITCH + 0u)];
                score_5_0 = fma(q0[0], vec4(k5[0]), score_5_0);
                score_5_0 = fma(q0[1], vec4(k5[1]), score_5_0);
                score_5_0 = fma(q0[2], vec4(k5[2]), score_5_0);
                score_5_0 = fma(q0[3], vec4(k5[3]), score_5_0);
                let k6 = wide[across * PITCH + ((ROWS + 6u * ACROSS) * PITCH + 0u)];
                score_6_0 = fma(q0[0], vec4(k6[0]), score_6_0);
                score_6_0 = fma(q0[1], vec4(k6[1]), score_6_0);
                score_6_0 = fma(q0[2], vec4(k6[2]), score_6_0);
                score_6_0 = fma(q0[3], vec4(k6[3]), score_6_0);
                let k7 = wide[across * PITCH + ((ROWS + 7u * ACROSS) * PITCH + 0u)];
                score_7_0 = fma(q0[0], vec4(k7[0]), score_7_0);
                score_7_0 = fma(q0[1], vec4(k7[1]), score_7_0);
                score_7_0 = fma(q0[2], vec4(k7[2]), score_7_0);
                score_7_0 = fma(q0[3], vec4(k7[3]), score_7_0);
            }
            {
                let q0 = transpose(mat4x4(
                    wide[4u * down * PITCH + ((0u * DOWN + 0u) * PITCH + 1u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 1u) * PITCH + 1u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 2u) * PITCH + 1u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 3u) * PITCH + 1u)],
                ));
                let k0 = wide[across * PITCH + ((ROWS + 0u * ACROSS) * PITCH + 1u)];
                score_0_0 = fma(q0[0], vec4(k0[0]), score_0_0);
                score_0_0 = fma(q0[1], vec4(k0[1]), score_0_0);
                score_0_0 = fma(q0[2], vec4(k0[2]), score_0_0);
                score_0_0 = fma(q0[3], vec4(k0[3]), score_0_0);
                let k1 = wide[across * PITCH + ((ROWS + 1u * ACROSS) * PITCH + 1u)];
                score_1_0 = fma(q0[0], vec4(k1[0]), score_1_0);
                score_1_0 = fma(q0[1], vec4(k1[1]), score_1_0);
                score_1_0 = fma(q0[2], vec4(k1[2]), score_1_0);
                score_1_0 = fma(q0[3], vec4(k1[3]), score_1_0);
                let k2 = wide[across * PITCH + ((ROWS + 2u * ACROSS) * PITCH + 1u)];
                score_2_0 = fma(q0[0], vec4(k2[0]), score_2_0);
                score_2_0 = fma(q0[1], vec4(k2[1]), score_2_0);
                score_2_0 = fma(q0[2], vec4(k2[2]), score_2_0);
                score_2_0 = fma(q0[3], vec4(k2[3]), score_2_0);
                let k3 = wide[across * PITCH + ((ROWS + 3u * ACROSS) * PITCH + 1u)];
                score_3_0 = fma(q0[0], vec4(k3[0]), score_3_0);
                score_3_0 = fma(q0[1], vec4(k3[1]), score_3_0);
                score_3_0 = fma(q0[2], vec4(k3[2]), score_3_0);
                score_3_0 = fma(q0[3], vec4(k3[3]), score_3_0);
                let k4 = wide[across * PITCH + ((ROWS + 4u * ACROSS) * PITCH + 1u)];
                score_4_0 = fma(q0[0], vec4(k4[0]), score_4_0);
                score_4_0 = fma(q0[1], vec4(k4[1]), score_4_0);
                score_4_0 = fma(q0[2], vec4(k4[2]), score_4_0);
                score_4_0 = fma(q0[3], vec4(k4[3]), score_4_0);
                let k5 = wide[across * PITCH + ((ROWS + 5u * ACROSS) * PITCH + 1u)];
                score_5_0 = fma(q0[0], vec4(k5[0]), score_5_0);
                score_5_0 = fma(q0[1], vec4(k5[1]), score_5_0);
                score_5_0 = fma(q0[2], vec4(k5[2]), score_5_0);
                score_5_0 = fma(q0[3], vec4(k5[3]), score_5_0);
                let k6 = wide[across * PITCH + ((ROWS + 6u * ACROSS) * PITCH + 1u)];
                score_6_0 = fma(q0[0], vec4(k6[0]), score_6_0);
                score_6_0 = fma(q0[1], vec4(k6[1]), score_6_0);
                score_6_0 = fma(q0[2], vec4(k6[2]), score_6_0);
                score_6_0 = fma(q0[3], vec4(k6[3]), score_6_0);
                let k7 = wide[across * PITCH + ((ROWS + 7u * ACROSS) * PITCH + 1u)];
                score_7_0 = fma(q0[0], vec4(k7[0]), score_7_0);
                score_7_0 = fma(q0[1], vec4(k7[1]), score_7_0);
                score_7_0 = fma(q0[2], vec4(k7[2]), score_7_0);
                score_7_0 = fma(q0[3], vec4(k7[3]), score_7_0);
            }
            {
                let q0 = transpose(mat4x4(
                    wide[4u * down * PITCH + ((0u * DOWN + 0u) * PITCH + 2u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 1u) * PITCH + 2u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 2u) * PITCH + 2u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 3u) * PITCH + 2u)],
                ));
                let k0 = wide[across * PITCH + ((ROWS + 0u * ACROSS) * PITCH + 2u)];
                score_0_0 = fma(q0[0], vec4(k0[0]), score_0_0);
                score_0_0 = fma(q0[1], vec4(k0[1]), score_0_0);
                score_0_0 = fma(q0[2], vec4(k0[2]), score_0_0);
                score_0_0 = fma(q0[3], vec4(k0[3]), score_0_0);
                let k1 = wide[across * PITCH + ((ROWS + 1u * ACROSS) * PITCH + 2u)];
                score_1_0 = fma(q0[0], vec4(k1[0]), score_1_0);
                score_1_0 = fma(q0[1], vec4(k1[1]), score_1_0);
                score_1_0 = fma(q0[2], vec4(k1[2]), score_1_0);
                score_1_0 = fma(q0[3], vec4(k1[3]), score_1_0);
                let k2 = wide[across * PITCH + ((ROWS + 2u * ACROSS) * PITCH + 2u)];
                score_2_0 = fma(q0[0], vec4(k2[0]), score_2_0);
                score_2_0 = fma(q0[1], vec4(k2[1]), score_2_0);
                score_2_0 = fma(q0[2], vec4(k2[2]), score_2_0);
                score_2_0 = fma(q0[3], vec4(k2[3]), score_2_0);
                let k3 = wide[across * PITCH + ((ROWS + 3u * ACROSS) * PITCH + 2u)];
                score_3_0 = fma(q0[0], vec4(k3[0]), score_3_0);
                score_3_0 = fma(q0[1], vec4(k3[1]), score_3_0);
                score_3_0 = fma(q0[2], vec4(k3[2]), score_3_0);
                score_3_0 = fma(q0[3], vec4(k3[3]), score_3_0);
                let k4 = wide[across * PITCH + ((ROWS + 4u * ACROSS) * PITCH + 2u)];
                score_4_0 = fma(q0[0], vec4(k4[0]), score_4_0);
                score_4_0 = fma(q0[1], vec4(k4[1]), score_4_0);
                score_4_0 = fma(q0[2], vec4(k4[2]), score_4_0);
                score_4_0 = fma(q0[3], vec4(k4[3]), score_4_0);
                let k5 = wide[across * PITCH + ((ROWS + 5u * ACROSS) * PITCH + 2u)];
                score_5_0 = fma(q0[0], vec4(k5[0]), score_5_0);
                score_5_0 = fma(q0[1], vec4(k5[1]), score_5_0);
                score_5_0 = fma(q0[2], vec4(k5[2]), score_5_0);
                score_5_0 = fma(q0[3], vec4(k5[3]), score_5_0);
                let k6 = wide[across * PITCH + ((ROWS + 6u * ACROSS) * PITCH + 2u)];
                score_6_0 = fma(q0[0], vec4(k6[0]), score_6_0);
                score_6_0 = fma(q0[1], vec4(k6[1]), score_6_0);
                score_6_0 = fma(q0[2], vec4(k6[2]), score_6_0);
                score_6_0 = fma(q0[3], vec4(k6[3]), score_6_0);
                let k7 = wide[across * PITCH + ((ROWS + 7u * ACROSS) * PITCH + 2u)];
                score_7_0 = fma(q0[0], vec4(k7[0]), score_7_0);
                score_7_0 = fma(q0[1], vec4(k7[1]), score_7_0);
                score_7_0 = fma(q0[2], vec4(k7[2]), score_7_0);
                score_7_0 = fma(q0[3], vec4(k7[3]), score_7_0);
            }
            {
                let q0 = transpose(mat4x4(
                    wide[4u * down * PITCH + ((0u * DOWN + 0u) * PITCH + 3u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 1u) * PITCH + 3u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 2u) * PITCH + 3u)],
                    wide[4u * down * PITCH + ((0u * DOWN + 3u) * PITCH + 3u)],
                ));
                let k0 = wide[across * PITCH + ((ROWS + 0u * ACROSS) * PITCH + 3u)];
                score_0_0 = fma(q0[0], vec4(k0[0]), score_0_0);
                score_0_0 = fma(q0[1], vec4(k0[1]), score_0_0);
                score_0_0 = fma(q0[2], vec4(k0[2]), score_0_0);
                score_0_0 = fma(q0[3], vec4(k0[3]), score_0_0);
                let k1 = wide[across * PITCH + ((ROWS + 1u * ACROSS) * PITCH + 3u)];
                score_1_0 = fma(q0[0], vec4(k1[0]), score_1_0);
                score_1_0 = fma(q0[1], vec4(k1[1]), score_1_0);
                score_1_0 = fma(q0[2], vec4(k1[2]), score_1_0);
                score_1_0 = fma(q0[3], vec4(k1[3]), score_1_0);
                let k2 = wide[across * PITCH + ((ROWS + 2u * ACROSS) * PITCH + 3u)];
                score_2_0 = fma(q0[0], vec4(k2[0]), score_2_0);
                score_2_0 = fma(q0[1], vec4(k2[1]), score_2_0);
                score_2_0 = fma(q0[2], vec4(k2[2]), score_2_0);
                score_2_0 = fma(q0[3], vec4(k2[3]), score_2_0);
                let k3 = wide[across * PITCH + ((ROWS + 3u * ACROSS) * PITCH + 3u)];
                score_3_0 = fma(q0[0], vec4(k3[0]), score_3_0);
                score_3_0 = fma(q0[1], vec4(k3[1]), score_3_0);
                score_3_0 = fma(q0[2], vec4(k3[2]), score_3_0);
                score_3_0 = fma(q0[3], vec4(k3[3]), score_3_0);
                let k4 = wide[across * PITCH + ((ROWS + 4u * ACROSS) * PITCH + 3u)];
                score_4_0 = fma(q0[0], vec4(k4[0]), score_4_0);
                score_4_0 = fma(q0[1], vec4(k4[1]), score_4_0);
                score_4_0 = fma(q0[2], vec4(k4[2]), score_4_0);
                score_4_0 = fma(q0[3], vec4(k4[3]), score_4_0);
                let k5 = wide[across * PITCH + ((ROWS + 5u * ACROSS) * PITCH + 3u)];
                score_5_0 = fma(q0[0], vec4(k5[0]), score_5_0);
                score_5_0 = fma(q0[1], vec4(k5[1]), score_5_0);
                score_5_0 = fma(q0[2], vec4(k5[2]), score_5_0);
                score_5_0 = fma(q0[3], vec4(k5[3]), score_5_0);
                let k6 = wide[across * PITCH + ((ROWS + 6u * ACROSS) * PITCH + 3u)];
                score_6_0 = fma(q0[0], vec4(k6[0]), score_6_0);
                score_6_0 = fma(q0[1], vec4(k6[1]), score_6_0);
                score_6_0 = fma(q0[2], vec4(k6[2]), score_6_0);
                score_6_0 = fma(q0[3], vec4(k6[3]), score_6_0);
                let k7 = wide[across * PITCH + ((ROWS + 7u * ACROSS) * PITCH + 3u)];
                score_7_0 = fma(q0[0], vec4(k7[0]), score_7_0);
                score_7_0 = fma(q0[1], vec4(k7[1]), score_7_0);
                score_7_0 = fma(q0[2], vec4(k7[2]), score_7_0);
                score_7_0 = fma(q0[3], vec4(k7[3]), score_7_0);
            }
        }

        // 2. The softmax. V's first rows arrive meanwhile.
        var v_next_0 = v_fetch(v_first, vec2(key, 0u), thread, 0u);
        if (CAUSAL || KV_SEQ % KEYS != 0u) && (key + KEYS > visible_keys(first_row) || key < first_visible(first_row + ROWS - 1u)) {
            score_0_0 = masked(score_0_0, first_row + 4u * (down + 0u * DOWN), key + across + 0u * ACROSS);
            score_1_0 = masked(score_1_0, first_row + 4u * (down + 0u * DOWN), key + across + 1u * ACROSS);
            score_2_0 = masked(score_2_0, first_row + 4u * (down + 0u * DOWN), key + across + 2u * ACROSS);
            score_3_0 = masked(score_3_0, first_row + 4u * (down + 0u * DOWN), key + across + 3u * ACROSS);
            score_4_0 = masked(score_4_0, first_row + 4u * (down + 0u * DOWN), key + across + 4u * ACROSS);
            score_5_0 = masked(score_5_0, first_row + 4u * (down + 0u * DOWN), key + across + 5u * ACROSS);
            score_6_0 = masked(score_6_0, first_row + 4u * (down + 0u * DOWN), key + across + 6u * ACROSS);
            score_7_0 = masked(score_7_0, first_row + 4u * (down + 0u * DOWN), key + across + 7u * ACROSS);
        }
        var top_0 = score_0_0;
        top_0 = max(top_0, score_1_0);
        top_0 = max(top_0, score_2_0);
        top_0 = max(top_0, score_3_0);
        top_0 = max(top_0, score_4_0);
        top_0 = max(top_0, score_5_0);
        top_0 = max(top_0, score_6_0);
        top_0 = max(top_0, score_7_0);
        narrow[across * WEIGHT_PITCH + down + 0u * DOWN] = top_0;
        workgroupBarrier();
        {
            for (var other = 0u; other < ACROSS; other++) {
                top_0 = max(top_0, narrow[other * WEIGHT_PITCH + down + 0u * DOWN]);
            }
            let grown = max(maximum_0_0, top_0 * SCALE_LOG2);
            let shrink = exp2(maximum_0_0 - grown);
            maximum_0_0 = grown;
            sum_0_0 *= shrink;
 out_0_0 *= shrink[0]; out_0_1 *= shrink[0];
 out_1_0 *= shrink[1]; out_1_1 *= shrink[1];
 out_2_0 *= shrink[2]; out_2_1 *= shrink[2];
 out_3_0 *= shrink[3]; out_3_1 *= shrink[3];
            let weight_0 = exp2(fma(score_0_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_0;
            wide[across * WEIGHT_PITCH + down + (0u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_0;
            let weight_1 = exp2(fma(score_1_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_1;
            wide[across * WEIGHT_PITCH + down + (1u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_1;
            let weight_2 = exp2(fma(score_2_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_2;
            wide[across * WEIGHT_PITCH + down + (2u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_2;
            let weight_3 = exp2(fma(score_3_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_3;
            wide[across * WEIGHT_PITCH + down + (3u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_3;
            let weight_4 = exp2(fma(score_4_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_4;
            wide[across * WEIGHT_PITCH + down + (4u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_4;
            let weight_5 = exp2(fma(score_5_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_5;
            wide[across * WEIGHT_PITCH + down + (5u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_5;
            let weight_6 = exp2(fma(score_6_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_6;
            wide[across * WEIGHT_PITCH + down + (6u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_6;
            let weight_7 = exp2(fma(score_7_0, vec4(SCALE_LOG2), -grown));
            sum_0_0 += weight_7;
            wide[across * WEIGHT_PITCH + down + (7u * ACROSS * WEIGHT_PITCH + 0u * DOWN)] = weight_7;
        }

        // 3. The weighted values.
        for (var part = 0u; part < KEYS; part += V_KEYS) {
            workgroupBarrier();
            v_stage(thread, 0u, v_next_0);
            workgroupBarrier();
            v_next_0 = v_fetch(v_first, vec2(key + (part + V_KEYS) % KEYS, 0u), thread, 0u);
            let weights = min(part, KEYS - V_KEYS) * WEIGHT_PITCH + down;
            {
                let w0 = wide[weights + (0u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (0u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (0u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (1u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (1u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (1u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (2u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (2u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (2u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (3u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (3u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (3u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (4u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (4u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (4u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (5u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (5u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (5u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (6u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (6u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (6u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
            {
                let w0 = wide[weights + (7u * WEIGHT_PITCH + 0u * DOWN)];
                let v0 = narrow[across + (7u * V_QUADS + 0u * ACROSS)];
                let v1 = narrow[across + (7u * V_QUADS + 1u * ACROSS)];
                out_0_0 = fma(vec4(w0[0]), v0, out_0_0);
                out_0_1 = fma(vec4(w0[0]), v1, out_0_1);
                out_1_0 = fma(vec4(w0[1]), v0, out_1_0);
                out_1_1 = fma(vec4(w0[1]), v1, out_1_1);
                out_2_0 = fma(vec4(w0[2]), v0, out_2_0);
                out_2_1 = fma(vec4(w0[2]), v1, out_2_1);
                out_3_0 = fma(vec4(w0[3]), v0, out_3_0);
                out_3_1 = fma(vec4(w0[3]), v1, out_3_1);
            }
        }
    }

    workgroupBarrier();
    narrow[across * WEIGHT_PITCH + down + 0u * DOWN] = sum_0_0;
    workgroupBarrier();
    {
        var sum = vec4<f32>();
        for (var other = 0u; other < ACROSS; other++) {
            sum += narrow[other * WEIGHT_PITCH + down + 0u * DOWN];
        }
        let row = first_row + 4u * (down + 0u * DOWN);
        finish4(group.z, head, row + 0u, 4u * (across + 0u * ACROSS), out_0_0, maximum_0_0[0], sum[0]);
        finish4(group.z, head, row + 0u, 4u * (across + 1u * ACROSS), out_0_1, maximum_0_0[0], sum[0]);
        finish4(group.z, head, row + 1u, 4u * (across + 0u * ACROSS), out_1_0, maximum_0_0[1], sum[1]);
        finish4(group.z, head, row + 1u, 4u * (across + 1u * ACROSS), out_1_1, maximum_0_0[1], sum[1]);
        finish4(group.z, head, row + 2u, 4u * (across + 0u * ACROSS), out_2_0, maximum_0_0[2], sum[2]);
        finish4(group.z, head, row + 2u, 4u * (across + 1u * ACROSS), out_2_1, maximum_0_0[2], sum[2]);
        finish4(group.z, head, row + 3u, 4u * (across + 0u * ACROSS), out_3_0, maximum_0_0[3], sum[3]);
        finish4(group.z, head, row + 3u, 4u * (across + 1u * ACROSS), out_3_1, maximum_0_0[3], sum[3]);
    }
}

// ---- Generated by wgbench for this workload; replaced on every run. ----

const BATCH = 1u;
const HEADS = 32u;
const SEQ = 2048u;
const KV_SEQ = 2048u;
const HEAD_DIM = 64u;
const GROUP = 1u;
const FIRST_HEAD = 0u;
const CAUSAL = false;
const DIAGONAL = 2048i;
const SCALE = 0.125f;
const PARTIAL = false;

// q: f32. Positions count elements.
alias Q_Type = f32;
const Q_OFFSET = 0u;
const Q_BATCH_STRIDE = 0u;
const Q_HEAD_STRIDE = 131072u;
const Q_LD = 64u;
const Q_ROWS = 2048u;
const Q_COLS = 64u;
@group(0) @binding(0) var<storage, read> q: array<vec4<f32>>;

fn q_start(batch: u32, head: u32) -> u32 {
    return Q_OFFSET + batch * Q_BATCH_STRIDE + head * Q_HEAD_STRIDE;
}

fn q_load4(i: u32) -> vec4<f32> {
    return q[i / 4u];
}

fn q_load(i: u32) -> f32 {
    return q_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn q_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    var value = vec4<f32>();
    let i = start + row * Q_LD + col;
    let row_inside = (Q_ROWS % tile.x == 0u) | (row < Q_ROWS);
    let whole = Q_COLS % tile.y == 0u;
    if row_inside & (whole | (col < Q_COLS)) {
        value = q[start / 4u + row * (Q_LD / 4u) + col / 4u];
    }
    return value;
}

// k: f32. Positions count elements.
alias K_Type = f32;
const K_OFFSET = 0u;
const K_BATCH_STRIDE = 0u;
const K_HEAD_STRIDE = 131072u;
const K_LD = 64u;
const K_ROWS = 2048u;
const K_COLS = 64u;
@group(0) @binding(1) var<storage, read> k: array<vec4<f32>>;

fn k_start(batch: u32, head: u32) -> u32 {
    return K_OFFSET + batch * K_BATCH_STRIDE + head * K_HEAD_STRIDE;
}

fn k_load4(i: u32) -> vec4<f32> {
    return k[i / 4u];
}

fn k_load(i: u32) -> f32 {
    return k_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn k_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    var value = vec4<f32>();
    let i = start + row * K_LD + col;
    let row_inside = (K_ROWS % tile.x == 0u) | (row < K_ROWS);
    let whole = K_COLS % tile.y == 0u;
    if row_inside & (whole | (col < K_COLS)) {
        value = k[start / 4u + row * (K_LD / 4u) + col / 4u];
    }
    return value;
}

// v: f32. Positions count elements.
alias V_Type = f32;
const V_OFFSET = 0u;
const V_BATCH_STRIDE = 0u;
const V_HEAD_STRIDE = 131072u;
const V_LD = 64u;
const V_ROWS = 2048u;
const V_COLS = 64u;
@group(0) @binding(2) var<storage, read> v: array<vec4<f32>>;

fn v_start(batch: u32, head: u32) -> u32 {
    return V_OFFSET + batch * V_BATCH_STRIDE + head * V_HEAD_STRIDE;
}

fn v_load4(i: u32) -> vec4<f32> {
    return v[i / 4u];
}

fn v_load(i: u32) -> f32 {
    return v_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn v_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    var value = vec4<f32>();
    let i = start + row * V_LD + col;
    let row_inside = (V_ROWS % tile.x == 0u) | (row < V_ROWS);
    let whole = V_COLS % tile.y == 0u;
    if row_inside & (whole | (col < V_COLS)) {
        value = v[start / 4u + row * (V_LD / 4u) + col / 4u];
    }
    return value;
}

// o: f32. Positions count elements.
alias O_Type = f32;
const O_OFFSET = 0u;
const O_BATCH_STRIDE = 0u;
const O_HEAD_STRIDE = 131072u;
const O_LD = 64u;
const O_ROWS = 2048u;
const O_COLS = 64u;
@group(0) @binding(4) var<storage, read_write> o: array<vec4<f32>>;

fn o_start(batch: u32, head: u32) -> u32 {
    return O_OFFSET + batch * O_BATCH_STRIDE + head * O_HEAD_STRIDE;
}

// Four elements of a row from `col`, a multiple of four. Those outside the matrix are dropped.
fn o_write4(start: u32, row: u32, col: u32, value: vec4<f32>) {
    let i = start + row * O_LD + col;
    if (row < O_ROWS) & (col < O_COLS) {
        o[i / 4u] = vec4<f32>(value);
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
