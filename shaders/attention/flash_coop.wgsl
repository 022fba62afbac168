//! bindings: q*4, k*{{ vector }}, v*{{ vector }}, carry*4, o*4{{ ", partials" if splits > 1 else "" }}{{ more_bindings }}
//! include: attention
//! grid attend: {{ "HEADS / FOLD, LINES / ROWS" if causal else "LINES / ROWS, HEADS / FOLD" }}, PLANES
{% if splits > 1 %}
//! grid merge: SEQ, HEADS, BATCH
//! scratch: partials = PARTIAL_BYTES
{% endif %}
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
{% import "common/staging.wgsl" as staging %}
{% import "common/unroll.wgsl" as unroll %}
{% set threads = (parts + helpers) * subgroup_max %}
{% set blocks = (head_dim + side - 1) // side %}
{% set v_blocks = ((v_head_dim | default(head_dim)) + slices * side - 1) // (slices * side) %}
{% set k_rounds = (keys * blocks * side // vector + threads - 1) // threads %}
{% set v_rounds = (keys * v_blocks * side // vector + threads - 1) // threads %}
{% set down = part_rows // side %}
{% set across = step // side %}
{% set sharers = [subgroup_min // part_rows, side // 4] | min %}
{% set my_quads = step // 4 // sharers %}
{% macro fetch_tiles(key, indent, first=false) %}
{{ staging.fetch("k", k_rounds, "vec2(" ~ key ~ ", 0u)", indent, first) -}}
{{ staging.fetch("v", v_rounds, "vec2(" ~ key ~ ", first_col)", indent, first) -}}
{% endmacro %}
{#- The queries become matrices by way of the space for weights. -#}
{% macro load_queries() %}
{% for b in range(blocks) %}
        let q{{ b }} = fetch_query(q_start(batch, head), position, sharer, {{ b }}u);
{% endfor %}
{% for b in range(blocks) %}
        stage_query(row, sharer, working, q{{ b }});
{% for i in range(down) %}
        query_{{ b }}_{{ i }} = weight_matrix(part + {{ i * side }}u, 0u);
{% endfor %}
{% endfor %}
{% endmacro %}
{% macro multiply_keys() %}
{{ unroll.variables("score", across, down, "Sums()", 12) -}}
{% for b in range(blocks) %}
{% for j in range(across) %}
            let k_{{ b }}_{{ j }} = coopLoad<Right>(&k_tile[step * K_PITCH + ({{ j * side }}u * K_PITCH + {{ b * side // 4 }}u)], K_PITCH);
{% for i in range(down) %}
            score_{{ j }}_{{ i }} = coopMultiplyAdd(query_{{ b }}_{{ i }}, k_{{ b }}_{{ j }}, score_{{ j }}_{{ i }});
{% endfor %}
{% endfor %}
{% endfor %}
{% endmacro %}
{#- The same as a loop, which cannot hold the queries in registers and so fetches them again. Where matrices are
    emulated, the time to compile the unrolled form grows with the square of the head's size. -#}
{% macro multiply_keys_in_a_loop() %}
{{ unroll.variables("score", across, down, "Sums()", 12) | chomp }}
            for (var block = 0u; block < {{ blocks }}u; block++) {
                stage_query(row, sharer, working, fetch_query(q_start(batch, head), position, sharer, block));
{% for j in range(across) %}
                let k_{{ j }} = coopLoad<Right>(&k_tile[(step + {{ j * side }}u) * K_PITCH + block * (SIDE / 4u)], K_PITCH);
{% for i in range(down) %}
                score_{{ j }}_{{ i }} = coopMultiplyAdd(weight_matrix(part + {{ i * side }}u, 0u), k_{{ j }}, score_{{ j }}_{{ i }});
{% endfor %}
{% endfor %}
            }
{% endmacro %}
{% macro store_scores() %}
{% for j in range(across) %}
{% for i in range(down) %}
            store_sums(score_{{ j }}_{{ i }}, part + {{ i * side }}u, {{ j * side }}u);
{% endfor %}
{% endfor %}
{% endmacro %}
{% macro multiply_values() %}
{% for j in range(across) %}
{% for i in range(down) %}
            let w_{{ j }}_{{ i }} = weight_matrix(part + {{ i * side }}u, {{ j * side }}u);
{% endfor %}
{% for b in range(v_blocks) %}
            let v_{{ j }}_{{ b }} = coopLoadT<Right>(&v_tile[step * V_PITCH + ({{ j * side }}u * V_PITCH + {{ b * side // 4 }}u)], V_PITCH);
{% for i in range(down) %}
            out_{{ b }}_{{ i }} = coopMultiplyAdd(w_{{ j }}_{{ i }}, v_{{ j }}_{{ b }}, out_{{ b }}_{{ i }});
{% endfor %}
{% endfor %}
{% endfor %}
{% endmacro %}
{#- Puts the `b`-th SIDE columns of the output where the scores were. -#}
{% macro store_outputs(b, indent) %}
{% for i in range(down) %}
{{ " " * indent }}store_sums(out_{{ b }}_{{ i }}, part + {{ i * side }}u, 0u);
{% endfor %}
{% endmacro %}
{% macro rescale_outputs() %}
{% for b in range(v_blocks) %}
{{ store_outputs(b, 20) -}}
{{ " " * 20 }}scale_row(row, sharer, working, shrink);
{% for i in range(down) %}
                    out_{{ b }}_{{ i }} = coopLoadT<Sums>(&scores[(part + {{ i * side }}u) * SCORE_PITCH], SCORE_PITCH);
{% endfor %}
                    sync_part();
{% endfor %}
{% endmacro %}
{% macro write_outputs() %}
{% for b in range(v_blocks) %}
    sync_part();
{{ store_outputs(b, 4) -}}
{{ " " * 4 }}sync_part();
    if working {
        write_row(group.z, head, position, first_col + {{ b * side }}u, row, sharer, vec3(maximum, total, v_power));
    }
{% endfor %}
{% endmacro %}

enable wgpu_cooperative_matrix;
// Matrix operations need a uniform subgroup, but naga can only tell a uniform workgroup.
diagnostic(off, derivative_uniformity);

const PARTS = {{ parts }}u;
const PART_ROWS = {{ part_rows }}u;
const KEYS = {{ keys }}u;
const STEP = {{ step }}u;
const FOLD = {{ fold }}u;
const SPLITS = {{ splits }}u;
const SLICES = {{ slices }}u;
const SIDE = {{ side }}u;
const PADDING = {{ 16 // (4 * input_bytes) }}u;
// Sums of weights up to this stay far inside f16.
const HEADROOM = 4096.0;

// A pipeline may get any subgroup size that the adapter has. There are enough invocations for the
// largest, and spare subgroups only help to copy. The softmax uses no more lanes than the smallest has.
const THREADS = {{ threads }}u;
const SHARERS = {{ sharers }}u;
const LANES = PART_ROWS * SHARERS;
const ROWS = PARTS * PART_ROWS;
const LINES = SEQ * FOLD;
const PLANES = BATCH * SPLITS * SLICES;
const SPAN = (KV_SEQ + SPLITS * KEYS - 1u) / (SPLITS * KEYS) * KEYS;
const QUADS = (VALUE_DIM + 3u) / 4u;
const_assert PART_ROWS % SIDE == 0u && STEP % SIDE == 0u && KEYS % STEP == 0u;
const_assert HEAD_DIM <= {{ blocks }}u * SIDE && GROUP % FOLD == 0u && HEADS % FOLD == 0u;

alias Left = coop_mat{{ side }}x{{ side }}<Q_Type, A>;
alias Right = coop_mat{{ side }}x{{ side }}<Q_Type, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

{% include "common/scores.wgsl" %}

{{ staging.declare("k", keys, blocks * side, vector) }}
{{ staging.declare("v", keys, v_blocks * side, vector, 1, none, "vec2(KEYS, SLICES * V_BLOCK.y)") }}
// A row of scores and one of weights for each query, padded like the tiles.
const SCORE_PITCH = STEP / 4u + 1u;
const WEIGHT_PITCH = STEP / 4u + PADDING;
var<workgroup> scores: array<vec4<f32>, ROWS * SCORE_PITCH>;
var<workgroup> weights: array<vec4<Q_Type>, ROWS * WEIGHT_PITCH>;

{{ staging.sync(llvmpipe) }}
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
{% for n in range(side // 4 // sharers) %}
        q_read4(start, position, block * SIDE + 4u * ({{ n }}u * SHARERS + sharer), WHOLE),
{% endfor %}
    );
}

fn stage_query(row: u32, sharer: u32, working: bool, share: QueryShare) {
    sync_part();
    if working {
{% for n in range(side // 4 // sharers) %}
        weights[row * WEIGHT_PITCH + {{ n }}u * SHARERS + sharer] = share[{{ n }}];
{% endfor %}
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
{% if soft_cap is defined %}
    let score = capped(dots * query.power) * SCALE_LOG2 - maximum;
{% else %}
    let score = fma(dots, vec4(query.power * SCALE_LOG2), vec4(-maximum));
{% endif %}
    if masking {
        // The difference wraps around for a key before the first.
        return select(vec4(MASKED), score, key + 4u * quad + vec4(0u, 1u, 2u, 3u) - query.first < vec4(query.count));
    }
    return score;
}

// Writes this lane's weights, and returns their sum. Exponents are capped so that none overflows.
fn weigh(query: Query, sharer: u32, key: u32, masking: bool, maximum: f32) -> f32 {
    let first = sharer * {{ my_quads }}u;
{% for n in range(my_quads) %}
    let w{{ n }} = exp2(min(score4(query, first + {{ n }}u, key, masking, maximum), vec4(15.0)));
{% endfor %}
{% for n in range(my_quads) %}
    weights[query.row * WEIGHT_PITCH + first + {{ n }}u] = vec4<Q_Type>(w{{ n }});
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

// Writes this lane's share of SIDE outputs. `state` is the row's maximum, its sum, and the values' power of two.
fn write_row(plane: u32, head: u32, position: u32, col: u32, row: u32, sharer: u32, state: vec3<f32>) {
    for (var n = 0u; n < SIDE / 4u / SHARERS; n++) {
        let quad = n * SHARERS + sharer;
        let weighted = scores[row * SCORE_PITCH + quad] * state.z;
{% if splits > 1 %}
        deliver(plane / (SPLITS * SLICES), plane % SPLITS, head, position, col + 4u * quad, weighted, state.x, state.y);
{% else %}
        finish4(plane / SLICES, head, position, col + 4u * quad, weighted, state.x, state.y);
{% endif %}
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
    let first_head = {{ "group.x" if causal else "group.y" }} * FOLD;
    let first_line = ((LINES - 1u) / ROWS - {{ "group.y" if causal else "group.x" }}) * ROWS;
    let batch = group.z / (SPLITS * SLICES);
    let first_col = group.z / SPLITS % SLICES * V_BLOCK.y;
    let k_first = k_start(batch, kv_head(first_head));
    let v_first = v_start(batch, kv_head(first_head));

    let part = subgroup % PARTS * PART_ROWS;
    let has_part = {{ "true" if subgroup_min == subgroup_max and not helpers else "(subgroup < PARTS)" }} && (LINES % ROWS == 0u || first_line + part < LINES);
    let working = LANES == {{ subgroup_max }}u || lane < LANES;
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
{% if "q_powers" in given %}
    // Each head of each input was divided by a power of two, to fit f16.
    query.power = q_powers_load(q_powers_start(batch, head)) * k_powers_load(k_powers_start(batch, kv_head(head)));
    v_power = v_powers_load(v_powers_start(batch, kv_head(head)));
{% endif %}

    let first_tile = min(begin, (KV_SEQ - 1u) / KEYS * KEYS);
{{ fetch_tiles("first_tile", 4, true) }}
{{ "" if looped else unroll.variables("query", blocks, down, "Left()") -}}
{{ unroll.variables("out", v_blocks, down, "Sums()") | chomp }}
{% if not looped %}
    if has_part {
{{ load_queries() | chomp }}
    }
{% endif %}

    var maximum = NO_MAXIMUM;
    var sum = 0.0;
    for (var tile = begin; tile < end; tile += KEYS) {
        workgroupBarrier();
{{ staging.stage("k", k_rounds, "0u", 8) -}}
{{ staging.stage("v", v_rounds, "0u", 8) }}
        // The branch also keeps the driver from moving these loads to after the products.
        if tile + KEYS < end {
{{ fetch_tiles("tile + KEYS", 12) | chomp }}
        }
        workgroupBarrier();
        for (var step = 0u; step < KEYS; step += STEP) {
            let key = tile + step;
            if !has_part || ((CAUSAL || KV_SEQ % KEYS != 0u) && key >= part_end) {
                break;
            }

            // 1. Scores.
{{ multiply_keys_in_a_loop() if looped else multiply_keys() -}}
{{ store_scores() | chomp }}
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
{{ rescale_outputs() | chomp }}
                }
            }
            sum += added;

            // 3. The weighted values.
{{ multiply_values() -}}
        }
    }

    if !has_part {
        return;
    }
    let total = row_total(row, sharer, working, sum);
{{ write_outputs() -}}
}
{% if splits > 1 %}

{% include "common/merge.wgsl" %}
{% endif %}
