//! bindings: q*4, k*4, v, decays, strengths, rates, state, y
//! include: storage
//! grid: Y_COLS / 32, HEADS, BATCH
//
// The delta rule that every other is compared with: an invocation takes one column of the state through every token.

{% include "common/delta_rule.wgsl" %}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= Y_COLS {
        return;
    }
    var column: array<vec4<f32>, KEY_QUADS>;
    for (var row = 0u; row < KEY_DIM; row++) { // unroll
        column[row / 4u][row % 4u] = state_load(state_start(id.z, id.y) + row * STATE_LD + id.x);
    }
    let outputs = y_start(id.z, id.y) + id.x;
    for (var token = 0u; token < SEQ; token++) {
        let gates = gates_of(id.z, id.y, token);
        var squares = vec2(LENGTH_EPS);
        var recalled = 0.0;
        for (var quad = 0u; quad < KEY_QUADS; quad++) { // unroll
            let key = key4(id.z, id.y, token, quad);
            column[quad] *= gates.x;
            squares.x += dot(key, key);
            recalled += dot(key, column[quad]);
        }
        let length = sqrt(squares.x);
        let update = gates.y * (f32(v_load(v_start(id.z, id.y) + token * V_LD + id.x)) - recalled / length);
        var output = 0.0;
        for (var quad = 0u; quad < KEY_QUADS; quad++) { // unroll
            let query = query4(id.z, id.y, token, quad);
            column[quad] += key4(id.z, id.y, token, quad) * (update / length);
            squares.y += dot(query, query);
            output += dot(query, column[quad]);
        }
        y_store(outputs + token * Y_LD, output / sqrt(squares.y) * QUERY_SCALE);
    }
    for (var row = 0u; row < KEY_DIM; row++) { // unroll
        y_store(outputs + (SEQ + row) * Y_LD, column[row / 4u][row % 4u]);
    }
}
