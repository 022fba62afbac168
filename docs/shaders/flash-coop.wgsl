// attention/f16/heads=32,seq=2048,head_dim=64, as an H100 runs it. A test writes this file from the template in shaders/.

//! bindings: q*4, k*8, v*8, carry*4, o*4
//! include: attention
//! grid attend: LINES / ROWS, HEADS / FOLD, PLANES
//
// Flash attention on the matrix units. A workgroup stages KEYS keys and values at a time. Each of its PARTS
// subgroups keeps PART_ROWS queries and their outputs in cooperative matrices, and takes the keys STEP at a time:
//
//                           ┌ STEP ┐
//                           │  Kᵀ  │
//               ┌───────┐   ├──────┤      ┌──────┐   ┌───────┐    ┌────────┐
//     PART_ROWS │   Q   │ → │scores│  →   │weight│ · │   V   │ += │ output │
//               └───────┘   └──────┘      └──────┘   └───────┘    └────────┘
//
//   1. The scores are stored to workgroup memory, since a matrix's elements cannot be read.
//   2. Each lane turns its share of one row into weights.
//   3. The weights are loaded as matrices, and multiply the values.
//
// Rescaling an output row also means a trip through workgroup memory. So a row's running maximum
// moves only when a weight would pass HEADROOM: the answer is the same, and the trip is rare.
//
// The FOLD heads that read one KV head share a workgroup, each position's heads in adjacent rows. When that
// still leaves too few workgroups, as in decoding, SPLITS of them share the keys. A head that is too wide for
// the registers is computed in SLICES of its columns.

enable f16;
enable wgpu_cooperative_matrix;
// Matrix operations need a uniform subgroup, but naga can only tell a uniform workgroup.
diagnostic(off, derivative_uniformity);

const PARTS = 8u;
const PART_ROWS = 32u;
const KEYS = 32u;
const STEP = 16u;
const FOLD = 1u;
const SPLITS = 1u;
const SLICES = 1u;
const SIDE = 16u;
const PADDING = 2u;
// Sums of weights up to this stay far inside f16.
const HEADROOM = 4096.0;

// A pipeline may get any subgroup size that the adapter has. There are enough invocations for the
// largest, and spare subgroups only help to copy. The softmax uses no more lanes than the smallest has.
const THREADS = 256u;
const SHARERS = 1u;
const LANES = PART_ROWS * SHARERS;
const ROWS = PARTS * PART_ROWS;
const LINES = SEQ * FOLD;
const PLANES = BATCH * SPLITS * SLICES;
const SPAN = (KV_SEQ + SPLITS * KEYS - 1u) / (SPLITS * KEYS) * KEYS;
const QUADS = (VALUE_DIM + 3u) / 4u;
const_assert PART_ROWS % SIDE == 0u && STEP % SIDE == 0u && KEYS % STEP == 0u;
const_assert HEAD_DIM <= 4u * SIDE && GROUP % FOLD == 0u && HEADS % FOLD == 0u;

alias Left = coop_mat16x16<Q_Type, A>;
alias Right = coop_mat16x16<Q_Type, B>;
alias Sums = coop_mat16x16<f32, C>;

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

// A block of k, as stored. Sixteen bytes of padding put each row in different banks.
const K_BLOCK = vec2(32u, 64u);
const K_PITCH = K_BLOCK.y / 4u + PADDING;
const K_SIZE = K_BLOCK.x * K_PITCH;
const K_PIECES = K_BLOCK.x * K_BLOCK.y / 8u;
alias K_Piece = mat2x4<K_Type>;
var<workgroup> k_tile: array<vec4<K_Type>, K_SIZE * 1u>;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn k_place(thread: u32, round: u32) -> vec2<u32> {
    const ACROSS = K_BLOCK.y / 8u;
    // Eight neighbours write two short rows at once. Rows four apart share no bank; adjacent ones do.
    if ACROSS == 4u && THREADS % 32u == 0u && K_BLOCK.x % 8u == 0u {
        let row = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
        return vec2(row + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    if THREADS % ACROSS == 0u {
        return vec2(thread / ACROSS + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    let piece = thread + round * THREADS;
    return vec2(piece / ACROSS, piece % ACROSS * 8u);
}

fn k_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> K_Piece {
    if K_PIECES % THREADS != 0u && thread + round * THREADS >= K_PIECES {
        return K_Piece();
    }
    let at = corner + k_place(thread, round);
    return k_read8(start, at.x, at.y, K_BLOCK);
}

fn k_stage(buffer: u32, thread: u32, round: u32, piece: mat2x4<K_Type>) {
    if K_PIECES % THREADS == 0u || thread + round * THREADS < K_PIECES {
        let place = k_place(thread, round);
        let i = buffer * K_SIZE + place.x * K_PITCH + place.y / 4u;
        k_tile[i] = piece[0];
        k_tile[i + 1u] = piece[1];
    }
}

// A block of v, as stored. Sixteen bytes of padding put each row in different banks.
const V_BLOCK = vec2(32u, 64u);
const V_PITCH = V_BLOCK.y / 4u + PADDING;
const V_SIZE = V_BLOCK.x * V_PITCH;
const V_PIECES = V_BLOCK.x * V_BLOCK.y / 8u;
alias V_Piece = mat2x4<V_Type>;
var<workgroup> v_tile: array<vec4<V_Type>, V_SIZE * 1u>;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn v_place(thread: u32, round: u32) -> vec2<u32> {
    const ACROSS = V_BLOCK.y / 8u;
    // Eight neighbours write two short rows at once. Rows four apart share no bank; adjacent ones do.
    if ACROSS == 4u && THREADS % 32u == 0u && V_BLOCK.x % 8u == 0u {
        let row = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
        return vec2(row + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    if THREADS % ACROSS == 0u {
        return vec2(thread / ACROSS + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    let piece = thread + round * THREADS;
    return vec2(piece / ACROSS, piece % ACROSS * 8u);
}

fn v_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> V_Piece {
    if V_PIECES % THREADS != 0u && thread + round * THREADS >= V_PIECES {
        return V_Piece();
    }
    let at = corner + v_place(thread, round);
    return v_read8(start, at.x, at.y, vec2(KEYS, SLICES * V_BLOCK.y));
}

fn v_stage(buffer: u32, thread: u32, round: u32, piece: mat2x4<V_Type>) {
    if V_PIECES % THREADS == 0u || thread + round * THREADS < V_PIECES {
        let place = v_place(thread, round);
        let i = buffer * V_SIZE + place.x * V_PITCH + place.y / 4u;
        v_tile[i] = piece[0];
        v_tile[i + 1u] = piece[1];
    }
}

// A row of scores and one of weights for each query, padded like the tiles.
const SCORE_PITCH = STEP / 4u + 1u;
const WEIGHT_PITCH = STEP / 4u + PADDING;
var<workgroup> scores: array<vec4<f32>, ROWS * SCORE_PITCH>;
var<workgroup> weights: array<vec4<Q_Type>, ROWS * WEIGHT_PITCH>;

fn sync_part() {
    subgroupBarrier();
}

fn store_sums(sums: Sums, row: u32, col: u32) {
    coopStoreT(sums, &scores[row * SCORE_PITCH + col / 4u], SCORE_PITCH);
}

fn weight_matrix(row: u32, col: u32) -> Left {
    return coopLoadT<Left>(&weights[row * WEIGHT_PITCH + col / 4u], WEIGHT_PITCH);
}

// A lane's share of SIDE columns of its query.
alias QueryShare = array<vec4<Q_Type>, SIDE / 4u / SHARERS>;

fn fetch_query(start: u32, position: u32, sharer: u32, block: u32) -> QueryShare {
    const WHOLE = vec2(select(ANY_PLACE.x, 1u, LINES % ROWS == 0u), SIDE);
    return array(
        q_read4(start, position, block * SIDE + 4u * (0u * SHARERS + sharer), WHOLE),
        q_read4(start, position, block * SIDE + 4u * (1u * SHARERS + sharer), WHOLE),
        q_read4(start, position, block * SIDE + 4u * (2u * SHARERS + sharer), WHOLE),
        q_read4(start, position, block * SIDE + 4u * (3u * SHARERS + sharer), WHOLE),
    );
}

fn stage_query(row: u32, sharer: u32, working: bool, share: QueryShare) {
    sync_part();
    if working {
        weights[row * WEIGHT_PITCH + 0u * SHARERS + sharer] = share[0];
        weights[row * WEIGHT_PITCH + 1u * SHARERS + sharer] = share[1];
        weights[row * WEIGHT_PITCH + 2u * SHARERS + sharer] = share[2];
        weights[row * WEIGHT_PITCH + 3u * SHARERS + sharer] = share[3];
    }
    sync_part();
}

// The sum of `value` over the lanes that share a row.
fn row_total(row: u32, sharer: u32, working: bool, value: f32) -> f32 {
    sync_part();
    if working {
        scores[row * SCORE_PITCH + sharer] = vec4(value);
    }
    sync_part();
    var total = 0.0;
    for (var other = 0u; other < SHARERS; other++) {
        total += scores[row * SCORE_PITCH + other].x;
    }
    return total;
}

// What a lane needs to turn its row's dot products into scores. It sees `count` keys from `first` on.
struct Query { row: u32, first: u32, count: u32, power: f32 }

// Four of a row's scores from `key` on, less `maximum`. Where `masking`, those of unseen keys are masked.
fn score4(query: Query, quad: u32, key: u32, masking: bool, maximum: f32) -> vec4<f32> {
    let dots = scores[query.row * SCORE_PITCH + quad];
    let score = fma(dots, vec4(query.power * SCALE_LOG2), vec4(-maximum));
    if masking {
        // The difference wraps around for a key before the first.
        return select(vec4(MASKED), score, key + 4u * quad + vec4(0u, 1u, 2u, 3u) - query.first < vec4(query.count));
    }
    return score;
}

// Writes this lane's weights, and returns their sum. Exponents are capped so that none overflows.
fn weigh(query: Query, sharer: u32, key: u32, masking: bool, maximum: f32) -> f32 {
    let first = sharer * 4u;
    let w0 = exp2(min(score4(query, first + 0u, key, masking, maximum), vec4(15.0)));
    let w1 = exp2(min(score4(query, first + 1u, key, masking, maximum), vec4(15.0)));
    let w2 = exp2(min(score4(query, first + 2u, key, masking, maximum), vec4(15.0)));
    let w3 = exp2(min(score4(query, first + 3u, key, masking, maximum), vec4(15.0)));
    weights[query.row * WEIGHT_PITCH + first + 0u] = vec4<Q_Type>(w0);
    weights[query.row * WEIGHT_PITCH + first + 1u] = vec4<Q_Type>(w1);
    weights[query.row * WEIGHT_PITCH + first + 2u] = vec4<Q_Type>(w2);
    weights[query.row * WEIGHT_PITCH + first + 3u] = vec4<Q_Type>(w3);
    let total = w0 + w1 + w2 + w3;
    return (total.x + total.y) + (total.z + total.w);
}

fn scale_row(row: u32, sharer: u32, working: bool, factor: f32) {
    sync_part();
    if working {
        for (var quad = 0u; quad < SIDE / 4u / SHARERS; quad++) {
            scores[row * SCORE_PITCH + quad * SHARERS + sharer] *= factor;
        }
    }
    sync_part();
}

// Writes this lane's share of SIDE outputs. `state` is the row's maximum, its sum, and the values' power of two.
fn write_row(plane: u32, head: u32, position: u32, col: u32, row: u32, sharer: u32, state: vec3<f32>) {
    for (var n = 0u; n < SIDE / 4u / SHARERS; n++) {
        let quad = n * SHARERS + sharer;
        let weighted = scores[row * SCORE_PITCH + quad] * state.z;
        finish4(plane / SLICES, head, position, col + 4u * quad, weighted, state.x, state.y);
    }
}

@compute @workgroup_size(THREADS)
fn attend(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    // Under a causal mask the last rows have the most work, so those of every head start first.
    // Otherwise a head's workgroups run together, and share its keys in the cache.
    let first_head = group.y * FOLD;
    let first_line = ((LINES - 1u) / ROWS - group.x) * ROWS;
    let batch = group.z / (SPLITS * SLICES);
    let first_col = group.z / SPLITS % SLICES * V_BLOCK.y;
    let k_first = k_start(batch, kv_head(first_head));
    let v_first = v_start(batch, kv_head(first_head));

    let part = subgroup % PARTS * PART_ROWS;
    let has_part = true && (LINES % ROWS == 0u || first_line + part < LINES);
    let working = LANES == 32u || lane < LANES;
    let row = part + lane % PART_ROWS;
    let sharer = lane / PART_ROWS % SHARERS;
    let head = first_head + (first_line + row) % FOLD;
    let position = (first_line + row) / FOLD;

    // The keys that this workgroup walks, and those that all of this part's queries see.
    let begin = max(group.z % SPLITS * SPAN, first_visible(first_line / FOLD) / KEYS * KEYS);
    let end = min((group.z % SPLITS + 1u) * SPAN, visible_keys((first_line + ROWS - 1u) / FOLD));
    let seen_by_all = vec2(first_visible((first_line + part + PART_ROWS - 1u) / FOLD), visible_keys((first_line + part) / FOLD));
    let part_end = min(end, visible_keys((first_line + part + PART_ROWS - 1u) / FOLD));

    var query = Query(row, first_visible(position), visible_keys(position) - first_visible(position), 1.0);
    var v_power = 1.0;

    let first_tile = min(begin, (KV_SEQ - 1u) / KEYS * KEYS);
    var k_next_0 = k_fetch(k_first, vec2(first_tile, 0u), thread, 0u);
    var v_next_0 = v_fetch(v_first, vec2(first_tile, first_col), thread, 0u);

    var query_0_0 = Left(); var query_0_1 = Left();
    var query_1_0 = Left(); var query_1_1 = Left();
    var query_2_0 = Left(); var query_2_1 = Left();
    var query_3_0 = Left(); var query_3_1 = Left();
    var out_0_0 = Sums(); var out_0_1 = Sums();
    var out_1_0 = Sums(); var out_1_1 = Sums();
    var out_2_0 = Sums(); var out_2_1 = Sums();
    var out_3_0 = Sums(); var out_3_1 = Sums();
    if has_part {
        let q0 = fetch_query(q_start(batch, head), position, sharer, 0u);
        let q1 = fetch_query(q_start(batch, head), position, sharer, 1u);
        let q2 = fetch_query(q_start(batch, head), position, sharer, 2u);
        let q3 = fetch_query(q_start(batch, head), position, sharer, 3u);
        stage_query(row, sharer, working, q0);
        query_0_0 = weight_matrix(part + 0u, 0u);
        query_0_1 = weight_matrix(part + 16u, 0u);
        stage_query(row, sharer, working, q1);
        query_1_0 = weight_matrix(part + 0u, 0u);
        query_1_1 = weight_matrix(part + 16u, 0u);
        stage_query(row, sharer, working, q2);
        query_2_0 = weight_matrix(part + 0u, 0u);
        query_2_1 = weight_matrix(part + 16u, 0u);
        stage_query(row, sharer, working, q3);
        query_3_0 = weight_matrix(part + 0u, 0u);
        query_3_1 = weight_matrix(part + 16u, 0u);
    }

    var maximum = NO_MAXIMUM;
    var sum = 0.0;
    for (var tile = begin; tile < end; tile += KEYS) {
        workgroupBarrier();
        k_stage(0u, thread, 0u, k_next_0);
        v_stage(0u, thread, 0u, v_next_0);

        // The branch also keeps the driver from moving these loads to after the products.
        if tile + KEYS < end {
            k_next_0 = k_fetch(k_first, vec2(tile + KEYS, 0u), thread, 0u);
            v_next_0 = v_fetch(v_first, vec2(tile + KEYS, first_col), thread, 0u);
        }
        workgroupBarrier();
        for (var step = 0u; step < KEYS; step += STEP) {
            let key = tile + step;
            if !has_part || ((CAUSAL || KV_SEQ % KEYS != 0u) && key >= part_end) {
                break;
            }

            // 1. Scores.
            var score_0_0 = Sums(); var score_0_1 = Sums();
            let k_0_0 = coopLoad<Right>(&k_tile[step * K_PITCH + (0u * K_PITCH + 0u)], K_PITCH);
            score_0_0 = coopMultiplyAdd(query_0_0, k_0_0, score_0_0);
            score_0_1 = coopMultiplyAdd(query_0_1, k_0_0, score_0_1);
            let k_1_0 = coopLoad<Right>(&k_tile[step * K_PITCH + (0u * K_PITCH + 4u)], K_PITCH);
            score_0_0 = coopMultiplyAdd(query_1_0, k_1_0, score_0_0);
            score_0_1 = coopMultiplyAdd(query_1_1, k_1_0, score_0_1);
            let k_2_0 = coopLoad<Right>(&k_tile[step * K_PITCH + (0u * K_PITCH + 8u)], K_PITCH);
            score_0_0 = coopMultiplyAdd(query_2_0, k_2_0, score_0_0);
            score_0_1 = coopMultiplyAdd(query_2_1, k_2_0, score_0_1);
            let k_3_0 = coopLoad<Right>(&k_tile[step * K_PITCH + (0u * K_PITCH + 12u)], K_PITCH);
            score_0_0 = coopMultiplyAdd(query_3_0, k_3_0, score_0_0);
            score_0_1 = coopMultiplyAdd(query_3_1, k_3_0, score_0_1);
            store_sums(score_0_0, part + 0u, 0u);
            store_sums(score_0_1, part + 16u, 0u);
            sync_part();

            // 2. Weights, on the bet that the maximum still holds.
            let masking = (CAUSAL || KV_SEQ % KEYS != 0u) && (key + STEP > seen_by_all.y || key < seen_by_all.x);
            var added = 0.0;
            if working {
                if masking {
                    added = weigh(query, sharer, key, true, maximum);
                } else {
                    added = weigh(query, sharer, key, false, maximum);
                }
            }
            sync_part();
            if subgroupAny(added > HEADROOM) {
                var top = vec4(maximum);
                for (var n = 0u; n < STEP / 4u; n++) {
                    top = max(top, score4(query, n, key, true, 0.0));
                }
                let grown = max(max(top.x, top.y), max(top.z, top.w));
                let shrink = exp2(maximum - grown);
                maximum = grown;
                sum *= shrink;
                if working {
                    added = weigh(query, sharer, key, true, maximum);
                }
                sync_part();
                if key > begin {
                    store_sums(out_0_0, part + 0u, 0u);
                    store_sums(out_0_1, part + 16u, 0u);
                    scale_row(row, sharer, working, shrink);
                    out_0_0 = coopLoadT<Sums>(&scores[(part + 0u) * SCORE_PITCH], SCORE_PITCH);
                    out_0_1 = coopLoadT<Sums>(&scores[(part + 16u) * SCORE_PITCH], SCORE_PITCH);
                    sync_part();
                    store_sums(out_1_0, part + 0u, 0u);
                    store_sums(out_1_1, part + 16u, 0u);
                    scale_row(row, sharer, working, shrink);
                    out_1_0 = coopLoadT<Sums>(&scores[(part + 0u) * SCORE_PITCH], SCORE_PITCH);
                    out_1_1 = coopLoadT<Sums>(&scores[(part + 16u) * SCORE_PITCH], SCORE_PITCH);
                    sync_part();
                    store_sums(out_2_0, part + 0u, 0u);
                    store_sums(out_2_1, part + 16u, 0u);
                    scale_row(row, sharer, working, shrink);
                    out_2_0 = coopLoadT<Sums>(&scores[(part + 0u) * SCORE_PITCH], SCORE_PITCH);
                    out_2_1 = coopLoadT<Sums>(&scores[(part + 16u) * SCORE_PITCH], SCORE_PITCH);
                    sync_part();
                    store_sums(out_3_0, part + 0u, 0u);
                    store_sums(out_3_1, part + 16u, 0u);
                    scale_row(row, sharer, working, shrink);
                    out_3_0 = coopLoadT<Sums>(&scores[(part + 0u) * SCORE_PITCH], SCORE_PITCH);
                    out_3_1 = coopLoadT<Sums>(&scores[(part + 16u) * SCORE_PITCH], SCORE_PITCH);
                    sync_part();
                }
            }
            sum += added;

            // 3. The weighted values.
            let w_0_0 = weight_matrix(part + 0u, 0u);
            let w_0_1 = weight_matrix(part + 16u, 0u);
            let v_0_0 = coopLoadT<Right>(&v_tile[step * V_PITCH + (0u * V_PITCH + 0u)], V_PITCH);
            out_0_0 = coopMultiplyAdd(w_0_0, v_0_0, out_0_0);
            out_0_1 = coopMultiplyAdd(w_0_1, v_0_0, out_0_1);
            let v_0_1 = coopLoadT<Right>(&v_tile[step * V_PITCH + (0u * V_PITCH + 4u)], V_PITCH);
            out_1_0 = coopMultiplyAdd(w_0_0, v_0_1, out_1_0);
            out_1_1 = coopMultiplyAdd(w_0_1, v_0_1, out_1_1);
            let v_0_2 = coopLoadT<Right>(&v_tile[step * V_PITCH + (0u * V_PITCH + 8u)], V_PITCH);
            out_2_0 = coopMultiplyAdd(w_0_0, v_0_2, out_2_0);
            out_2_1 = coopMultiplyAdd(w_0_1, v_0_2, out_2_1);
            let v_0_3 = coopLoadT<Right>(&v_tile[step * V_PITCH + (0u * V_PITCH + 12u)], V_PITCH);
            out_3_0 = coopMultiplyAdd(w_0_0, v_0_3, out_3_0);
            out_3_1 = coopMultiplyAdd(w_0_1, v_0_3, out_3_1);
}
    }

    if !has_part {
        return;
    }
    let total = row_total(row, sharer, working, sum);
    sync_part();
    store_sums(out_0_0, part + 0u, 0u);
    store_sums(out_0_1, part + 16u, 0u);
    sync_part();
    if working {
        write_row(group.z, head, position, first_col + 0u, row, sharer, vec3(maximum, total, v_power));
    }
    sync_part();
    store_sums(out_1_0, part + 0u, 0u);
    store_sums(out_1_1, part + 16u, 0u);
    sync_part();
    if working {
        write_row(group.z, head, position, first_col + 16u, row, sharer, vec3(maximum, total, v_power));
    }
    sync_part();
    store_sums(out_2_0, part + 0u, 0u);
    store_sums(out_2_1, part + 16u, 0u);
    sync_part();
    if working {
        write_row(group.z, head, position, first_col + 32u, row, sharer, vec3(maximum, total, v_power));
    }
    sync_part();
    store_sums(out_3_0, part + 0u, 0u);
    store_sums(out_3_1, part + 16u, 0u);
    sync_part();
    if working {
        write_row(group.z, head, position, first_col + 48u, row, sharer, vec3(maximum, total, v_power));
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

// q: f16. Positions count elements.
alias Q_Type = f16;
const Q_OFFSET = 0u;
const Q_BATCH_STRIDE = 0u;
const Q_HEAD_STRIDE = 131072u;
const Q_LD = 64u;
const Q_ROWS = 2048u;
const Q_COLS = 64u;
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
const K_HEAD_STRIDE = 131072u;
const K_LD = 64u;
const K_ROWS = 2048u;
const K_COLS = 64u;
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
const V_HEAD_STRIDE = 131072u;
const V_LD = 64u;
const V_ROWS = 2048u;
const V_COLS = 64u;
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
const O_HEAD_STRIDE = 131072u;
const O_LD = 64u;
const O_ROWS = 2048u;
const O_COLS = 64u;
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
