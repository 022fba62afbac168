//! bindings: q*4, k*{{ vector }}, v*{{ vector }}, carry*4, o*4{{ ", partials" if splits > 1 else "" }}{{ more_bindings }}
//! include: attention
//! grid attend: {{ "HEADS / FOLD, LINES / ROWS" if causal else "LINES / ROWS, HEADS / FOLD" }}, PLANES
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

{% include "common/matrices.wgsl" %}

const PARTS = {{ parts }}u;
const PART_ROWS = {{ part_rows }}u;
const KEYS = {{ keys }}u;
const STEP = {{ step }}u;
const FOLD = {{ fold }}u;
const SPLITS = {{ splits }}u;
const SLICES = {{ slices }}u;
// Subgroups that have no queries, and only help to copy.
const HELPERS = {{ helpers }}u;
// Where matrices are emulated, the time to compile the unrolled scores grows with the square of the head's size. A wide
// head's are then a loop, which cannot hold the queries in registers and so fetches them again.
const LOOPED = {{ looped }} == 1;
// Under a causal mask the last rows have the most work, so those of every head start first.
// Otherwise a head's workgroups run together, and share its keys in the cache.
const HEADS_FIRST = {{ causal | lower }};
// The type of the inputs in workgroup memory, and how many vec4 of it make 16 bytes.
alias Input = Q_Type;
const PADDING = 4u / {{ input_bytes }}u;
alias Acc = f32;
// Sums of weights up to this stay far inside f16.
const HEADROOM = 4096.0;

// There are enough invocations for the largest subgroups. The softmax uses no more lanes than the smallest have, and
// SHARERS of those share each row.
const THREADS = (PARTS + HELPERS) * SUBGROUP_MAX;
const SHARERS = min(SUBGROUP_MIN / PART_ROWS, SIDE / 4u);
const LANES = PART_ROWS * SHARERS;
const ROWS = PARTS * PART_ROWS;
const LINES = SEQ * FOLD;
const PLANES = BATCH * SPLITS * SLICES;
const SPAN = (KV_SEQ + SPLITS * KEYS - 1u) / (SPLITS * KEYS) * KEYS;
const QUADS = (VALUE_DIM + 3u) / 4u;
// In matrices: a part's rows, a step's keys, the columns of a query, and those of a slice of the output.
const DOWN = PART_ROWS / SIDE;
const ACROSS = STEP / SIDE;
const BLOCKS = (HEAD_DIM + SIDE - 1u) / SIDE;
const V_BLOCKS = (VALUE_DIM + SLICES * SIDE - 1u) / (SLICES * SIDE);
const_assert PART_ROWS % SIDE == 0u && STEP % SIDE == 0u && KEYS % STEP == 0u;
const_assert GROUP % FOLD == 0u && HEADS % FOLD == 0u;

{% include "common/scores.wgsl" %}

const BUFFERS = 1u;
const K_TILE_ROWS = KEYS;
const K_TILE_COLS = BLOCKS * SIDE;
const K_WHOLE = vec2(KEYS, K_TILE_COLS);
alias K_Held = Input;

const V_TILE_ROWS = KEYS;
const V_TILE_COLS = V_BLOCKS * SIDE;
const V_WHOLE = vec2(KEYS, SLICES * V_TILE_COLS);
alias V_Held = Input;

{% for x in ["k", "v"] %}{% include "common/staging.wgsl" %}{% endfor %}
// A row of scores and one of weights for each query, padded like the tiles. A part's rows are dealt out to its DOWN
// matrices in turn, since then the rows of a matrix of scores start in different banks. Each matrix of weights lies by
// itself, and starts half the banks further on than the last, so that neighbouring lanes do not write to the same ones.
const SCORE_PITCH = STEP / 4u + 1u;
const WEIGHT_PITCH = STEP / 4u + PADDING;
const WEIGHTS_APART = SIDE * WEIGHT_PITCH + select(0u, 4u * PADDING, DOWN > 1u);
var<workgroup> scores: array<vec4<f32>, ROWS * SCORE_PITCH>;
var<workgroup> weights: array<vec4<Q_Type>, PARTS * DOWN * WEIGHTS_APART>;

// Stores a matrix whose first row is `row`.
fn store_sums(sums: Sums, row: u32, col: u32) {
    coopStoreT(sums, &scores[row * SCORE_PITCH + col / 4u], DOWN * SCORE_PITCH);
}

fn weights_of(row: u32) -> u32 {
    return (row / PART_ROWS * DOWN + row % DOWN) * WEIGHTS_APART + row % PART_ROWS / DOWN * WEIGHT_PITCH;
}

// Matrix `i` of the part whose first row is `part`.
fn weight_matrix(part: u32, i: u32, col: u32) -> Left {
    return coopLoadT<Left>(&weights[part / SIDE * WEIGHTS_APART + (i * WEIGHTS_APART + col / 4u)], WEIGHT_PITCH);
}

// Queries come in and outputs go out SIDE columns at a time, and a lane moves this many fours of them.
const MOVES = SIDE / 4u / SHARERS;
alias QueryShare = array<vec4<Q_Type>, MOVES>;

// The row in its part, and the four columns, that a lane moves. Neighbours take the same row, which is adjacent in memory.
fn moved(lane: u32, n: u32) -> vec2<u32> {
    return vec2(n * (PART_ROWS / MOVES) + lane % LANES / (SIDE / 4u), lane % (SIDE / 4u));
}

// Where a workgroup's first row lies in the queries and the outputs.
struct Origin { batch: u32, head: u32, line: u32 }

fn fetch_query(origin: Origin, part: u32, lane: u32, block: u32) -> QueryShare {
    const WHOLE = vec2(select(ANY_PLACE.x, 1u, LINES % ROWS == 0u), SIDE);
    var share: QueryShare;
    for (var n = 0u; n < MOVES; n++) { // unroll
        let line = (origin.line + part) + moved(lane, n).x;
        share[n] = q_read4(q_start(origin.batch, origin.head + line % FOLD), line / FOLD, block * SIDE + 4u * moved(lane, n).y, WHOLE);
    }
    return share;
}

// The queries become matrices by way of the space for weights.
fn stage_query(part: u32, lane: u32, working: bool, share: QueryShare) {
    sync_part();
    if working {
        for (var n = 0u; n < MOVES; n++) { // unroll
            weights[weights_of(part + moved(lane, n).x) + moved(lane, n).y] = share[n];
        }
    }
    sync_part();
}

// The maximum, the sum of the weights and the values' power of two, for each row that a lane moves.
alias States = array<vec4<f32>, MOVES>;

// Makes those from the `own` ones of each lane, whose sums are over its share of the keys.
fn final_states(part: u32, lane: u32, working: bool, own: vec4<f32>) -> States {
    sync_part();
    if working {
        scores[(part + lane % PART_ROWS) * SCORE_PITCH + lane / PART_ROWS % SHARERS] = own;
    }
    sync_part();
    var states: States;
    for (var n = 0u; n < MOVES; n++) { // unroll
        let first = (part + moved(lane, n).x) * SCORE_PITCH;
        states[n] = scores[first];
        for (var other = 1u; other < SHARERS; other++) {
            states[n].y += scores[first + other].y;
        }
    }
    return states;
}

// What a lane needs to turn its row's dot products into scores. It sees `count` keys from `first` on.
struct Query { row: u32, first: u32, count: u32, power: f32 }

// Four of a row's scores from `key` on, less `maximum`. Where `masking`, those of unseen keys are masked.
fn score4(query: Query, quad: u32, key: u32, masking: bool, maximum: f32) -> vec4<f32> {
    let dots = scores[query.row * SCORE_PITCH + quad];
    var score = fma(dots, vec4(query.power * SCALE_LOG2), vec4(-maximum));
    if CAPPED {
        score = capped(dots * query.power) * SCALE_LOG2 - maximum;
    }
    if masking {
        // The difference wraps around for a key before the first.
        return select(vec4(MASKED), score, key + 4u * quad + vec4(0u, 1u, 2u, 3u) - query.first < vec4(query.count));
    }
    return score;
}

// Writes this lane's weights, and returns their sum. Exponents are capped so that none overflows.
fn weigh(query: Query, sharer: u32, key: u32, masking: bool, maximum: f32) -> f32 {
    const MY_QUADS = STEP / 4u / SHARERS;
    let first = sharer * MY_QUADS;
    var own: array<vec4<f32>, MY_QUADS>;
    for (var n = 0u; n < MY_QUADS; n++) { // unroll
        own[n] = exp2(min(score4(query, first + n, key, masking, maximum), vec4(15.0)));
    }
    for (var n = 0u; n < MY_QUADS; n++) { // unroll
        weights[weights_of(query.row) + first + n] = vec4<Q_Type>(own[n]);
    }
    var total = own[0];
    for (var n = 1u; n < MY_QUADS; n++) { // unroll
        total += own[n];
    }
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

// Writes this lane's share of SIDE columns of the part's outputs. `line` is summed in another order than in `fetch_query`,
// or NVIDIA's compiler would keep that one in registers all along.
fn write_outputs(origin: Origin, split: u32, col: u32, part: u32, lane: u32, states: States) {
    for (var n = 0u; n < MOVES; n++) { // unroll
        let at = moved(lane, n) + vec2(part, 0u);
        let line = origin.line + at.x;
        let weighted = scores[at.x * SCORE_PITCH + at.y] * states[n].z;
        deliver(origin.batch, split, origin.head + line % FOLD, line / FOLD, col + 4u * at.y, weighted, states[n].x, states[n].y);
    }
}

@compute @workgroup_size(THREADS)
fn attend(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let first_head = select(group.y, group.x, HEADS_FIRST) * FOLD;
    let first_line = ((LINES - 1u) / ROWS - select(group.x, group.y, HEADS_FIRST)) * ROWS;
    let batch = group.z / (SPLITS * SLICES);
    let first_col = group.z / SPLITS % SLICES * V_TILE_COLS;
    let k_first = k_start(batch, kv_head(first_head));
    let v_first = v_start(batch, kv_head(first_head));

    let part = subgroup % PARTS * PART_ROWS;
    let is_worker = THREADS == PARTS * SUBGROUP_MIN || subgroup < PARTS;
    let has_part = is_worker && (LINES % ROWS == 0u || first_line + part < LINES);
    let working = LANES == SUBGROUP_MAX || lane < LANES;
    let row = part + lane % PART_ROWS;
    let sharer = lane / PART_ROWS % SHARERS;
    let origin = Origin(batch, first_head, first_line);
    let position = (first_line + row) / FOLD;

    // The keys that this workgroup walks, and those that all of this part's queries see.
    let begin = max(group.z % SPLITS * SPAN, first_visible(first_line / FOLD) / KEYS * KEYS);
    let end = min((group.z % SPLITS + 1u) * SPAN, visible_keys((first_line + ROWS - 1u) / FOLD));
    let seen_by_all = vec2(first_visible((first_line + part + PART_ROWS - 1u) / FOLD), visible_keys((first_line + part) / FOLD));
    let part_end = min(end, visible_keys((first_line + part + PART_ROWS - 1u) / FOLD));

    var query = Query(row, first_visible(position), visible_keys(position) - first_visible(position), 1.0);
    var v_power = 1.0;
{% if "q_powers" in given %}
    // Each head of each input was divided by a power of two, to fit f16.
    let head = first_head + (first_line + row) % FOLD;
    query.power = q_powers_load(q_powers_start(batch, head)) * k_powers_load(k_powers_start(batch, kv_head(head)));
    v_power = v_powers_load(v_powers_start(batch, kv_head(head)));
{% endif %}

    let first_tile = min(begin, (KV_SEQ - 1u) / KEYS * KEYS);
    var k_next: array<K_Piece, K_ROUNDS>;
    var v_next: array<V_Piece, V_ROUNDS>;
    for (var round = 0u; round < K_ROUNDS; round++) { // unroll
        k_next[round] = k_fetch(k_first, vec2(first_tile, 0u), thread, round);
    }
    for (var round = 0u; round < V_ROUNDS; round++) { // unroll
        v_next[round] = v_fetch(v_first, vec2(first_tile, first_col), thread, round);
    }

    // The part's queries and outputs stay in registers until the end.
    var queries: array<array<Left, DOWN>, BLOCKS>;
    var outputs: array<array<Sums, DOWN>, V_BLOCKS>;
    if !LOOPED {
        if has_part {
            var shares: array<QueryShare, BLOCKS>;
            for (var block = 0u; block < BLOCKS; block++) { // unroll
                shares[block] = fetch_query(origin, part, lane, block);
            }
            for (var block = 0u; block < BLOCKS; block++) { // unroll
                stage_query(part, lane, working, shares[block]);
                for (var i = 0u; i < DOWN; i++) { // unroll
                    queries[block][i] = weight_matrix(part, i, 0u);
                }
            }
        }
    }

    var maximum = NO_MAXIMUM;
    var sum = 0.0;
    for (var tile = begin; tile < end; tile += KEYS) {
        workgroupBarrier();
        for (var round = 0u; round < K_ROUNDS; round++) { // unroll
            k_stage(0u, thread, round, k_next[round]);
        }
        for (var round = 0u; round < V_ROUNDS; round++) { // unroll
            v_stage(0u, thread, round, v_next[round]);
        }
        // The branch also keeps the driver from moving these loads to after the products.
        if tile + KEYS < end {
            for (var round = 0u; round < K_ROUNDS; round++) { // unroll
                k_next[round] = k_fetch(k_first, vec2(tile + KEYS, 0u), thread, round);
            }
            for (var round = 0u; round < V_ROUNDS; round++) { // unroll
                v_next[round] = v_fetch(v_first, vec2(tile + KEYS, first_col), thread, round);
            }
        }
        workgroupBarrier();
        for (var step = 0u; step < KEYS; step += STEP) {
            let key = tile + step;
            if !has_part || ((CAUSAL || KV_SEQ % KEYS != 0u) && key >= part_end) {
                break;
            }

            // 1. Scores.
            var dots: array<array<Sums, DOWN>, ACROSS>;
            for (var block = 0u; block < BLOCKS; block++) { // unroll if !LOOPED
                if LOOPED {
                    stage_query(part, lane, working, fetch_query(origin, part, lane, block));
                }
                for (var j = 0u; j < ACROSS; j++) { // unroll
                    let keys = coopLoad<Right>(&k_tile[step * K_PITCH + (j * SIDE * K_PITCH + block * (SIDE / 4u))], K_PITCH);
                    for (var i = 0u; i < DOWN; i++) { // unroll
                        if LOOPED {
                            dots[j][i] = coopMultiplyAdd(weight_matrix(part, i, 0u), keys, dots[j][i]);
                        } else {
                            dots[j][i] = coopMultiplyAdd(queries[block][i], keys, dots[j][i]);
                        }
                    }
                }
            }
            for (var j = 0u; j < ACROSS; j++) { // unroll
                for (var i = 0u; i < DOWN; i++) { // unroll
                    store_sums(dots[j][i], part + i, j * SIDE);
                }
            }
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
                    // The outputs so far shrink too, by way of the space for scores.
                    for (var block = 0u; block < V_BLOCKS; block++) { // unroll
                        for (var i = 0u; i < DOWN; i++) { // unroll
                            store_sums(outputs[block][i], part + i, 0u);
                        }
                        scale_row(row, sharer, working, shrink);
                        for (var i = 0u; i < DOWN; i++) { // unroll
                            outputs[block][i] = coopLoadT<Sums>(&scores[(part + i) * SCORE_PITCH], DOWN * SCORE_PITCH);
                        }
                        sync_part();
                    }
                }
            }
            sum += added;

            // 3. The weighted values.
            for (var j = 0u; j < ACROSS; j++) { // unroll
                var left: array<Left, DOWN>;
                for (var i = 0u; i < DOWN; i++) { // unroll
                    left[i] = weight_matrix(part, i, j * SIDE);
                }
                for (var block = 0u; block < V_BLOCKS; block++) { // unroll
                    let values = coopLoadT<Right>(&v_tile[step * V_PITCH + (j * SIDE * V_PITCH + block * (SIDE / 4u))], V_PITCH);
                    for (var i = 0u; i < DOWN; i++) { // unroll
                        outputs[block][i] = coopMultiplyAdd(left[i], values, outputs[block][i]);
                    }
                }
            }
        }
    }

    if !has_part {
        return;
    }
    let states = final_states(part, lane, working, vec4(maximum, sum, v_power, 0.0));
    for (var block = 0u; block < V_BLOCKS; block++) { // unroll
        sync_part();
        for (var i = 0u; i < DOWN; i++) { // unroll
            store_sums(outputs[block][i], part + i, 0u);
        }
        sync_part();
        if working {
            write_outputs(origin, group.z % SPLITS, first_col + block * SIDE, part, lane, states);
        }
    }
}

{% include "common/merge.wgsl" %}
