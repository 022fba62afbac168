//! bindings: q*4, k*{{ vector }}, v*{{ vector }}, carry*4, o*4
//! include: attention
//! grid: {{ "HEADS, SEQ / ROWS" if causal else "SEQ / ROWS, HEADS" }}, BATCH
//
// Flash attention on the matrix units. A workgroup stages KEYS keys and values at a time. Each of
// its PARTS subgroups keeps PART_ROWS queries and their outputs in cooperative matrices, and takes
// the keys STEP at a time:
//
//   1. scores = Q·Kᵀ, stored to workgroup memory, since a matrix's elements cannot be read;
//   2. each lane turns its share of one row into weights;
//   3. output += weights·V.
//
// Rescaling an output row also means a trip through workgroup memory. So a row's running maximum
// moves only when a weight would pass HEADROOM: the answer is the same, and the trip is rare.
{% import "common/staging.wgsl" as staging %}
{% set threads = parts * subgroup_max %}
{% set blocks = (head_dim + side - 1) // side %}
{% set rounds = (keys * blocks * side // vector + threads - 1) // threads %}
{% set down = part_rows // side %}
{% set across = step // side %}
{% set sharers = [subgroup_min // part_rows, side // 4] | min %}
{% set my_quads = step // 4 // sharers %}

enable wgpu_cooperative_matrix;
// Matrix operations need a uniform subgroup, but naga can only tell a uniform workgroup.
diagnostic(off, derivative_uniformity);

const PARTS = {{ parts }}u;
const PART_ROWS = {{ part_rows }}u;
const KEYS = {{ keys }}u;
const STEP = {{ step }}u;
const SIDE = {{ side }}u;
const PADDING = {{ 16 // (4 * input_bytes) }}u;
// Sums of weights up to this stay far inside f16.
const HEADROOM = 4096.0;

// A pipeline may get any subgroup size that the adapter has. There are enough invocations for the
// largest, and spare subgroups only help to copy. The softmax uses no more lanes than the smallest has.
const THREADS = PARTS * {{ subgroup_max }}u;
const SHARERS = {{ sharers }}u;
const LANES = PART_ROWS * SHARERS;
const ROWS = PARTS * PART_ROWS;
const_assert PART_ROWS % SIDE == 0u && STEP % SIDE == 0u && KEYS % STEP == 0u;
const_assert HEAD_DIM <= {{ blocks }}u * SIDE;

alias Left = coop_mat{{ side }}x{{ side }}<Q_Type, A>;
alias Right = coop_mat{{ side }}x{{ side }}<Q_Type, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

{{ staging.declare("k", keys, blocks * side, vector) }}
{{ staging.declare("v", keys, blocks * side, vector) }}
// A row of scores and one of weights for each query, padded like the tiles.
const SCORE_PITCH = STEP / 4u + 1u;
const WEIGHT_PITCH = STEP / 4u + PADDING;
var<workgroup> scores: array<vec4<f32>, ROWS * SCORE_PITCH>;
var<workgroup> weights: array<vec4<Q_Type>, ROWS * WEIGHT_PITCH>;
// For each part, the last step at which some lane ran out of headroom. Its size is a multiple of
// 16 bytes, or NVIDIA's driver would misalign the arrays after it, and load wrong matrices.
var<workgroup> overflowed: array<atomic<u32>, (PARTS + 3u) / 4u * 4u>;

{{ staging.sync(llvmpipe) }}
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

// Four of a row's scores, masked from key `end` on where `masking`.
fn score4(row: u32, quad: u32, key: u32, end: u32, masking: bool) -> vec4<f32> {
    let score = scores[row * SCORE_PITCH + quad];
    if masking {
        return select(vec4(MASKED), score, key + 4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(end));
    }
    return score;
}

// Writes this lane's weights, and returns their sum. Exponents are capped so that none overflows.
fn weigh(row: u32, sharer: u32, key: u32, end: u32, masking: bool, maximum: f32) -> f32 {
    let first = sharer * {{ my_quads }}u;
{% for n in range(my_quads) %}
    let w{{ n }} = exp2(min(fma(score4(row, first + {{ n }}u, key, end, masking), vec4(SCALE_LOG2), vec4(-maximum)), vec4(15.0)));
{% endfor %}
{% for n in range(my_quads) %}
    weights[row * WEIGHT_PITCH + first + {{ n }}u] = vec4<Q_Type>(w{{ n }});
{% endfor %}
    let total = {% for n in range(my_quads) %}{{ " + " if n else "" }}w{{ n }}{% endfor %};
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

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    // Under a causal mask the last rows have the most work, so those of every head start first.
    // Otherwise a head's workgroups run together, and share its keys in the cache.
    let head = {{ "group.x" if causal else "group.y" }};
    let first_row = ((SEQ - 1u) / ROWS - {{ "group.y" if causal else "group.x" }}) * ROWS;
    let k_first = k_start(group.z, kv_head(head));
    let v_first = v_start(group.z, kv_head(head));
    let has_part = {{ "true" if subgroup_min == subgroup_max else "subgroup < PARTS" }};
    let working = LANES == {{ subgroup_max }}u || lane < LANES;
    let part = subgroup % PARTS * PART_ROWS;
    let row = part + lane % PART_ROWS;
    let sharer = lane / PART_ROWS % SHARERS;
    let end = visible_keys(first_row + row);

{{ staging.fetch("k", rounds, "vec2(0u)", 4, true) -}}
{{ staging.fetch("v", rounds, "vec2(0u)", 4, true) }}
{% for b in range(blocks) %}
   {% for i in range(down) %} var query_{{ i }}_{{ b }} = Left(); var out_{{ i }}_{{ b }} = Sums();{% endfor +%}
{% endfor %}
    if has_part {
        atomicStore(&overflowed[subgroup], 0u);
        // The queries come in through the space for weights.
{% for b in range(blocks) %}
{% for n in range(side // 4 // sharers) %}
        let q_{{ b }}_{{ n }} = q_read4(q_start(group.z, head), first_row + row, {{ b * side }}u + 4u * ({{ n }}u * SHARERS + sharer), vec2(ROWS, SIDE));
{% endfor %}
{% endfor %}
{% for b in range(blocks) %}
        if working {
{% for n in range(side // 4 // sharers) %}
            weights[row * WEIGHT_PITCH + {{ n }}u * SHARERS + sharer] = q_{{ b }}_{{ n }};
{% endfor %}
        }
        sync_part();
{% for i in range(down) %}
        query_{{ i }}_{{ b }} = coopLoadT<Left>(&weights[(part + {{ i * side }}u) * WEIGHT_PITCH], WEIGHT_PITCH);
{% endfor %}
        sync_part();
{% endfor %}
    }

    var maximum = NO_MAXIMUM;
    var sum = 0.0;
    let last = visible_keys(first_row + ROWS - 1u);
    for (var tile = 0u; tile < last; tile += KEYS) {
        workgroupBarrier();
{{ staging.stage("k", rounds, "0u", 8) -}}
{{ staging.stage("v", rounds, "0u", 8) }}
        // The branch also keeps the driver from moving these loads to after the products.
        if tile + KEYS < last {
{{ staging.fetch("k", rounds, "vec2(tile + KEYS, 0u)", 12) -}}
{{ staging.fetch("v", rounds, "vec2(tile + KEYS, 0u)", 12) }}
        }
        workgroupBarrier();
        for (var step = 0u; step < KEYS; step += STEP) {
            let key = tile + step;
            if !has_part {
                break;
            }

            // 1. Scores.
{% for j in range(across) %}
           {% for i in range(down) %} var score_{{ i }}_{{ j }} = Sums();{% endfor +%}
{% endfor %}
{% for b in range(blocks) %}
{% for j in range(across) %}
            let k_{{ b }}_{{ j }} = coopLoad<Right>(&k_tile[step * K_PITCH + ({{ j * side }}u * K_PITCH + {{ b * side // 4 }}u)], K_PITCH);
{% for i in range(down) %}
            score_{{ i }}_{{ j }} = coopMultiplyAdd(query_{{ i }}_{{ b }}, k_{{ b }}_{{ j }}, score_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
{% endfor %}
{% for j in range(across) %}
{% for i in range(down) %}
            { let m = score_{{ i }}_{{ j }}; coopStoreT(m, &scores[(part + {{ i * side }}u) * SCORE_PITCH + {{ j * side // 4 }}u], SCORE_PITCH); }
{% endfor %}
{% endfor %}
            sync_part();

            // 2. Weights, on the bet that the maximum still holds.
            let masking = (CAUSAL || KV_SEQ % KEYS != 0u) && key + STEP > visible_keys(first_row + part);
            var added = 0.0;
            if working {
                if masking {
                    added = weigh(row, sharer, key, end, true, maximum);
                } else {
                    added = weigh(row, sharer, key, end, false, maximum);
                }
                if added > HEADROOM {
                    atomicStore(&overflowed[subgroup], key + 1u);
                }
            }
            sync_part();
            if atomicLoad(&overflowed[subgroup]) == key + 1u {
                var top = vec4(MASKED);
                for (var n = 0u; n < STEP / 4u; n++) {
                    top = max(top, score4(row, n, key, end, true));
                }
                let grown = max(maximum, max(max(top.x, top.y), max(top.z, top.w)) * SCALE_LOG2);
                let shrink = exp2(maximum - grown);
                maximum = grown;
                sum *= shrink;
                if working {
                    added = weigh(row, sharer, key, end, true, maximum);
                }
                sync_part();
                if key > 0u {
{% for b in range(blocks) %}
{% for i in range(down) %}
                    { let m = out_{{ i }}_{{ b }}; coopStoreT(m, &scores[(part + {{ i * side }}u) * SCORE_PITCH], SCORE_PITCH); }
{% endfor %}
                    scale_row(row, sharer, working, shrink);
{% for i in range(down) %}
                    out_{{ i }}_{{ b }} = coopLoadT<Sums>(&scores[(part + {{ i * side }}u) * SCORE_PITCH], SCORE_PITCH);
{% endfor %}
                    sync_part();
{% endfor %}
                }
            }
            sum += added;

            // 3. The weighted values.
{% for j in range(across) %}
{% for i in range(down) %}
            let w_{{ i }}_{{ j }} = coopLoadT<Left>(&weights[(part + {{ i * side }}u) * WEIGHT_PITCH + {{ j * side // 4 }}u], WEIGHT_PITCH);
{% endfor %}
{% for b in range(blocks) %}
            let v_{{ j }}_{{ b }} = coopLoadT<Right>(&v_tile[step * V_PITCH + ({{ j * side }}u * V_PITCH + {{ b * side // 4 }}u)], V_PITCH);
{% for i in range(down) %}
            out_{{ i }}_{{ b }} = coopMultiplyAdd(w_{{ i }}_{{ j }}, v_{{ j }}_{{ b }}, out_{{ i }}_{{ b }});
{% endfor %}
{% endfor %}
{% endfor %}
        }
    }

    if !has_part {
        return;
    }
    let total = row_total(row, sharer, working, sum);
{% for b in range(blocks) %}
    sync_part();
{% for i in range(down) %}
    { let m = out_{{ i }}_{{ b }}; coopStoreT(m, &scores[(part + {{ i * side }}u) * SCORE_PITCH], SCORE_PITCH); }
{% endfor %}
    sync_part();
    if working {
{% for n in range(side // 4 // sharers) %}
        finish4(group.z, head, first_row + row, {{ b * side }}u + 4u * ({{ n }}u * SHARERS + sharer), scores[row * SCORE_PITCH + {{ n }}u * SHARERS + sharer], maximum, total);
{% endfor %}
    }
{% endfor %}
}
