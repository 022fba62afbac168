//! bindings: q*4, k*4, v*4, carry*4, o*4{{ more_bindings }}
//! include: attention
//! grid: {{ "HEADS, SEQ / ROWS" if causal else "SEQ / ROWS, HEADS" }}, BATCH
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
{% import "common/unroll.wgsl" as unroll %}
{% set threads = rows // thread_rows * across %}
{% set row_quads = thread_rows // 4 %}
{% set my_keys = keys // across %}
{% set my_quads = ((v_head_dim | default(head_dim)) + 4 * across - 1) // (4 * across) %}
{% set q_rounds = (rows * depth // 4 + threads - 1) // threads %}
{% set k_rounds = (keys * depth // 4 + threads - 1) // threads %}
{% set v_rounds = (v_keys * my_quads * across + threads - 1) // threads %}
{#- Loads this invocation's share of a block of `x` into variables, which the `first` fetch declares. -#}
{% macro fetch(x, rounds, corner, first=false) %}
{% for n in range(rounds) %}
        {{ "var " if first else "    " }}{{ x }}_next_{{ n }} = {{ x }}_fetch({{ x }}_first, {{ corner }}, thread, {{ n }}u);
{% endfor %}
{% endmacro %}
{#- Stores those variables into workgroup memory. -#}
{% macro stage(x, rounds) %}
{% for n in range(rounds) %}
            {{ x }}_stage(thread, {{ n }}u, {{ x }}_next_{{ n }});
{% endfor %}
{% endmacro %}
{#- Adds the staged DEPTH columns to the scores. Each vec4 of scores is over four rows. -#}
{% macro multiply_keys() %}
{% for d in range(depth // 4) %}
            {
{% for r in range(row_quads) %}
                let q{{ r }} = transpose(mat4x4(
{% for e in range(4) %}
                    wide[4u * down * PITCH + (({{ 4 * r }}u * DOWN + {{ e }}u) * PITCH + {{ d }}u)],
{% endfor %}
                ));
{% endfor %}
{% for j in range(my_keys) %}
                let k{{ j }} = wide[across * PITCH + ((ROWS + {{ j }}u * ACROSS) * PITCH + {{ d }}u)];
{% for e in range(4) %}
{% for r in range(row_quads) %}
                score_{{ j }}_{{ r }} = fma(q{{ r }}[{{ e }}], vec4(k{{ j }}[{{ e }}]), score_{{ j }}_{{ r }});
{% endfor %}
{% endfor %}
{% endfor %}
            }
{% endfor %}
{% endmacro %}
{% macro cap_and_mask() %}
{% for j in range(my_keys if soft_cap is defined else 0) %}
       {% for r in range(row_quads) %} score_{{ j }}_{{ r }} = capped(score_{{ j }}_{{ r }});{% endfor +%}
{% endfor %}
        if (CAUSAL || KV_SEQ % KEYS != 0u) && (key + KEYS > visible_keys(first_row) || key < first_visible(first_row + ROWS - 1u)) {
{% for r in range(row_quads) %}
{% for j in range(my_keys) %}
            score_{{ j }}_{{ r }} = masked(score_{{ j }}_{{ r }}, first_row + 4u * (down + {{ r }}u * DOWN), key + across + {{ j }}u * ACROSS);
{% endfor %}
{% endfor %}
        }
{% endmacro %}
{#- Moves each row's maximum on, rescales what it has summed, and writes its weights. -#}
{% macro weigh() %}
{% for r in range(row_quads) %}
        var top_{{ r }} = score_0_{{ r }};
{% for j in range(1, my_keys) %}
        top_{{ r }} = max(top_{{ r }}, score_{{ j }}_{{ r }});
{% endfor %}
        narrow[across * WEIGHT_PITCH + down + {{ r }}u * DOWN] = top_{{ r }};
{% endfor %}
        workgroupBarrier();
{% for r in range(row_quads) %}
        {
            for (var other = 0u; other < ACROSS; other++) {
                top_{{ r }} = max(top_{{ r }}, narrow[other * WEIGHT_PITCH + down + {{ r }}u * DOWN]);
            }
            let grown = max(maximum_0_{{ r }}, top_{{ r }} * SCALE_LOG2);
            let shrink = exp2(maximum_0_{{ r }} - grown);
            maximum_0_{{ r }} = grown;
            sum_0_{{ r }} *= shrink;
{% for e in range(4) %}
           {% for c in range(my_quads) %} out_{{ 4 * r + e }}_{{ c }} *= shrink[{{ e }}];{% endfor +%}
{% endfor %}
{% for j in range(my_keys) %}
            let weight_{{ j }} = exp2(fma(score_{{ j }}_{{ r }}, vec4(SCALE_LOG2), -grown));
            sum_0_{{ r }} += weight_{{ j }};
            wide[across * WEIGHT_PITCH + down + ({{ j }}u * ACROSS * WEIGHT_PITCH + {{ r }}u * DOWN)] = weight_{{ j }};
{% endfor %}
        }
{% endfor %}
{% endmacro %}
{% macro multiply_values() %}
{% for n in range(v_keys) %}
            {
{% for r in range(row_quads) %}
                let w{{ r }} = wide[weights + ({{ n }}u * WEIGHT_PITCH + {{ r }}u * DOWN)];
{% endfor %}
{% for c in range(my_quads) %}
                let v{{ c }} = narrow[across + ({{ n }}u * V_QUADS + {{ c }}u * ACROSS)];
{% endfor %}
{% for i in range(thread_rows) %}
{% for c in range(my_quads) %}
                out_{{ i }}_{{ c }} = fma(vec4(w{{ i // 4 }}[{{ i % 4 }}]), v{{ c }}, out_{{ i }}_{{ c }});
{% endfor %}
{% endfor %}
            }
{% endfor %}
{% endmacro %}
{#- Each invocation has summed the weights of its own keys only, so a row's invocations add theirs up first. -#}
{% macro write_outputs() %}
{% for r in range(row_quads) %}
    narrow[across * WEIGHT_PITCH + down + {{ r }}u * DOWN] = sum_0_{{ r }};
{% endfor %}
    workgroupBarrier();
{% for r in range(row_quads) %}
    {
        var sum = vec4<f32>();
        for (var other = 0u; other < ACROSS; other++) {
            sum += narrow[other * WEIGHT_PITCH + down + {{ r }}u * DOWN];
        }
        let row = first_row + 4u * (down + {{ r }}u * DOWN);
{% for e in range(4) %}
{% for c in range(my_quads) %}
        finish4(group.z, head, row + {{ e }}u, 4u * (across + {{ c }}u * ACROSS), out_{{ 4 * r + e }}_{{ c }}, maximum_0_{{ r }}[{{ e }}], sum[{{ e }}]);
{% endfor %}
{% endfor %}
    }
{% endfor %}
{% endmacro %}

const ROWS = {{ rows }}u;
const KEYS = {{ keys }}u;
const THREAD_ROWS = {{ thread_rows }}u;
const ACROSS = {{ across }}u;
const DEPTH = {{ depth }}u;
const V_KEYS = {{ v_keys }}u;

const DOWN = ROWS / THREAD_ROWS;
const THREADS = DOWN * ACROSS;
const V_QUADS = {{ my_quads }}u * ACROSS;
const_assert THREAD_ROWS % 4u == 0u && ROWS % (2u * THREAD_ROWS) == 0u && DEPTH % 4u == 0u;
const_assert KEYS % ACROSS == 0u && KEYS % V_KEYS == 0u && VALUE_DIM <= 4u * V_QUADS;

{% include "common/scores.wgsl" %}

// Odd pitches put neighbouring rows in different banks.
const PITCH = (DEPTH / 4u) | 1u;
const WEIGHT_PITCH = (ROWS / 4u) | 1u;
// First Q and K as [row][four columns]; then the weights as [key][four rows].
var<workgroup> wide: array<vec4<f32>, max((ROWS + KEYS) * PITCH, KEYS * WEIGHT_PITCH)>;
// First each invocation's maxima as [across][four rows]; then V as [key][four columns].
var<workgroup> narrow: array<vec4<f32>, max(ACROSS * WEIGHT_PITCH, V_KEYS * V_QUADS)>;
{% for x, height, quads, tile, place in [
    ("q", "ROWS", "DEPTH / 4u", "ROWS", "wide[at.x * PITCH + at.y]"),
    ("k", "KEYS", "DEPTH / 4u", "KEYS", "wide[(ROWS + at.x) * PITCH + at.y]"),
    ("v", "V_KEYS", "V_QUADS", "KEYS", "narrow[at.x * V_QUADS + at.y]"),
] %}
{% set X = x | upper %}

const {{ X }}_BLOCK = vec2({{ height }}, {{ quads }});

fn {{ x }}_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> vec4<{{ X }}_Type> {
    let at = place({{ X }}_BLOCK, thread, round);
    if !inside({{ X }}_BLOCK, at) {
        return vec4<{{ X }}_Type>();
    }
    return {{ x }}_read4(start, corner.x + at.x, corner.y + 4u * at.y, vec2({{ tile }}, 4u * {{ X }}_BLOCK.y));
}

fn {{ x }}_stage(thread: u32, round: u32, value: vec4<{{ X }}_Type>) {
    let at = place({{ X }}_BLOCK, thread, round);
    if inside({{ X }}_BLOCK, at) {
        {{ place }} = vec4<f32>(value);
    }
}
{% endfor %}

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
    let head = {{ "group.x" if causal else "group.y" }};
    let first_row = ((SEQ - 1u) / ROWS - {{ "group.y" if causal else "group.x" }}) * ROWS;
    let q_first = q_start(group.z, head);
    let k_first = k_start(group.z, kv_head(head));
    let v_first = v_start(group.z, kv_head(head));
    // Neighbours come in 2 × 2 squares that share their loads.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

{% if "q_powers" in given %}
    // The matrix units have computed the output already, apart from the heads that did not fit f16.
    let k_power = min(k_powers_load(k_powers_start(group.z, kv_head(head))), v_powers_load(v_powers_start(group.z, kv_head(head))));
    if min(q_powers_load(q_powers_start(group.z, head)), k_power) > 0.0 {
        return;
    }

{% endif %}
{{ unroll.variables("maximum", 1, row_quads, "vec4(NO_MAXIMUM)") -}}
{{ unroll.variables("sum", 1, row_quads, "vec4<f32>()") -}}
{{ unroll.variables("out", thread_rows, my_quads, "vec4<f32>()") }}
    for (var key = first_visible(first_row) / KEYS * KEYS; key < visible_keys(first_row + ROWS - 1u); key += KEYS) {
        // 1. Scores.
{{ unroll.variables("score", my_keys, row_quads, "vec4<f32>()", 8) -}}
{{ fetch("q", q_rounds, "vec2(first_row, 0u)", true) -}}
{{ fetch("k", k_rounds, "vec2(key, 0u)", true) | chomp }}
        for (var col = 0u; col < HEAD_DIM; col += DEPTH) {
            workgroupBarrier();
{{ stage("q", q_rounds) -}}
{{ stage("k", k_rounds) | chomp }}
            workgroupBarrier();
            let next = select(0u, col + DEPTH, col + DEPTH < HEAD_DIM);
{{ fetch("q", q_rounds, "vec2(first_row, next)") -}}
{{ fetch("k", k_rounds, "vec2(key, next)") -}}
{{ multiply_keys() | chomp }}
        }

        // 2. The softmax. V's first rows arrive meanwhile.
{{ fetch("v", v_rounds, "vec2(key, 0u)", true) -}}
{{ cap_and_mask() -}}
{{ weigh() }}
        // 3. The weighted values.
        for (var part = 0u; part < KEYS; part += V_KEYS) {
            workgroupBarrier();
{{ stage("v", v_rounds) | chomp }}
            workgroupBarrier();
{{ fetch("v", v_rounds, "vec2(key + (part + V_KEYS) % KEYS, 0u)") | chomp }}
            let weights = min(part, KEYS - V_KEYS) * WEIGHT_PITCH + down;
{{ multiply_values() | chomp }}
        }
    }

    workgroupBarrier();
{{ write_outputs() -}}
}
