//! bindings: x*4, y*4, v*4, values*4, position
//! include: storage
//! grid: MATRIX_QUADS / THREADS, HEADS, BATCH
//
// Copies a layer's new keys `x` to their cache `y`, and its new values `v` to theirs, where no RoPE turns the keys.
// An invocation takes four columns of each.

const THREADS = {{ threads }}u;
const ROW_QUADS = (X_COLS + 3u) / 4u;
const MATRIX_QUADS = X_ROWS * ROW_QUADS;
const INSIDE = vec2(1u, 4u);

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= MATRIX_QUADS {
        return;
    }
    let row = id.x / ROW_QUADS;
    let col = id.x % ROW_QUADS * 4u;
    // A cache is written at the position, and from its start again when it is full.
    let place = row + {{ "u32(position_load(POSITION_OFFSET)) % Y_ROWS" if "position" in given else "0u" }};
    y_write4(y_start(id.z, id.y), place, col, vec4<f32>(x_read4(x_start(id.z, id.y), row, col, INSIDE)));
    values_write4(values_start(id.z, id.y), place, col, vec4<f32>(v_read4(v_start(id.z, id.y), row, col, INSIDE)));
}
