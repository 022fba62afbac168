//! bindings: x, y
//! include: rope
//! grid: X_ROWS, HEADS, BATCH
//
// The RoPE that every other is compared with: an invocation for each element.

@compute @workgroup_size(X_COLS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) col: u32) {
    let row = x_start(group.z, group.y) + group.x * X_LD;
    let by = turn(group.x, col % HALF);
    let partner = f32(x_load(row + (col + HALF) % X_COLS)) * select(1.0, -1.0, col < HALF);
    y_store(y_start(group.z, group.y) + group.x * Y_LD + col, f32(x_load(row + col)) * by.x + partner * by.y);
}
