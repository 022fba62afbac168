//! bindings: x, y
//! include: storage
//! grid: Y_COLS / 64, Y_ROWS, MATRICES
//
// The values that quantised activations must stand for: an element at a time, by a search that divides nothing.

const MATRICES = BATCH * HEADS;

fn value_at(first: u32, col: u32) -> f32 {
    return select(0.0, f32(x_load(first + min(col, X_COLS - 1u))), col < X_COLS);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let first = x_start(id.z / HEADS, id.z % HEADS) + id.y * X_LD;
    var largest = 0.0;
    for (var n = 0u; n < 32u; n++) {
        largest = max(largest, abs(value_at(first, id.x / 32u * 32u + n)));
    }
    let scale = bitcast<f32>((bitcast<u32>(largest * 0x1.020408p-7f) + 0xffffu) & 0xffff0000u);
    let value = value_at(first, id.x);
    var code = 0.0;
    for (var step = 64.0; step >= 1.0; step *= 0.5) {
        code += select(0.0, step, (code + step - 0.5) * scale <= abs(value));
    }
    y_store(y_start(id.z / HEADS, id.z % HEADS) + id.y * Y_LD + id.x, sign(value) * code * scale);
}
