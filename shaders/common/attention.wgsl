// Scores are kept in units of log2, so that a weight is one exp2.
const SCALE_LOG2 = SCALE * 1.4426950408889634;

// Stand-ins for −∞, which WGSL does not promise to have. A masked score stays far below the
// starting maximum even once scaled, so its weight is 0 also in a row that has seen no key yet.
const NO_MAXIMUM = -1e30f;
const MASKED = -1e35f;

// How many keys the query `row` sees.
fn visible_keys(row: u32) -> u32 {
    if CAUSAL {
        return u32(clamp(i32(row) + DIAGONAL{{ " + i32(position_load(POSITION_OFFSET))" if "position" in bound else "" }} + 1, 0, i32(KV_SEQ)));
    } else {
        return KV_SEQ;
    }
}

fn kv_head(head: u32) -> u32 {
    return (head + FIRST_HEAD) / GROUP;
}

// Writes four adjacent outputs, given the row's sums of weight × value and of the weights, where a
// weight is exp2(score − maximum). Elements outside the output are dropped.
fn finish4(batch: u32, head: u32, row: u32, col: u32, weighted: vec4<f32>, maximum: f32, sum: f32) {
    if row >= SEQ || col >= {{ "V_HEAD_DIM" if v_head_dim is defined else "HEAD_DIM" }} {
        return;
    }
    var value = weighted;
    var state = vec2(maximum, sum);
{% if "carry" in bound %}
    let earlier = carry_read4(carry_start(batch, head), row, CARRY_COLS - 4u, ANY_PLACE);
    state.x = max(maximum, earlier.x);
    let scale = exp2(vec2(maximum, earlier.x) - state.x);
    state.y = sum * scale.x + earlier.y * scale.y;
    value = weighted * scale.x + carry_read4(carry_start(batch, head), row, col, ANY_PLACE) * scale.y;
{% endif %}
{% if "sinks" in bound %}
    let sink = f32(sinks_load(sinks_start(0u, head))) * 1.4426950408889634;
    let shares = exp2(vec2(state.x, sink) - max(state.x, sink));
    state.y = state.y * shares.x + shares.y;
    value *= shares.x;
{% endif %}
{% if partial %}
    o_write4(o_start(batch, head), row, col, value);
    if col == 0u {
        o_write4(o_start(batch, head), row, O_COLS - 4u, vec4(state, 0.0, 0.0));
    }
{% else %}
    o_write4(o_start(batch, head), row, col, value * (1.0 / state.y));
{% endif %}
}
