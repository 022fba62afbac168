//! bindings: x*4, history*4, weight*4, y*4{{ more_bindings }}
//! include: storage
//! grid: QUADS / THREADS, 1, BATCH
//
// Mixes each column of a token with that of the tokens just before it, four columns to an invocation.

const THREADS = {{ threads }}u;
const ROW_QUADS = (Y_COLS + 3u) / 4u;
const QUADS = Y_ROWS * ROW_QUADS;
const KEPT = HISTORY_ROWS;
const INSIDE = vec2(1u, 4u);

{% include "common/activations.wgsl" %}

// Four columns of the token that lies `back` before `row`.
fn earlier(batch: u32, row: u32, col: u32, back: u32) -> vec4<f32> {
    let position = {{ "u32(position_load(POSITION_OFFSET))" if "position" in given else "FIRST_POSITION" }} + row;
    if row >= back {
        return vec4<f32>(x_read4(x_start(batch, 0u), row - back, col, INSIDE));
    } else if position >= back {
        return vec4<f32>(history_read4(history_start(batch, 0u), (position - back) % KEPT, col, INSIDE));
    }
    return vec4<f32>();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= QUADS {
        return;
    }
    let row = id.x / ROW_QUADS;
    let col = id.x % ROW_QUADS * 4u;
    var sum = vec4<f32>();
    for (var tap = 0u; tap < KEPT + 1u; tap++) { // unroll
        var weights = vec4<f32>();
        for (var e = 0u; e < 4u; e++) { // unroll
            weights[e] = f32(weight_read4(WEIGHT_OFFSET, col + e, tap / 4u * 4u, vec2(4u))[tap % 4u]);
        }
        sum += weights * earlier(id.z, row, col, KEPT - tap);
    }
    y_write4(y_start(id.z, 0u), row, col, activate(sum));
}
