//! bindings: x, history, weight, y
//! include: storage
//! grid: Y_COLS / 64, Y_ROWS, BATCH
//
// The short convolution that every other is compared with: an element at a time.

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= Y_COLS {
        return;
    }
    let position = FIRST_POSITION + id.y;
    var sum = 0.0;
    for (var back = 0u; back <= min(HISTORY_ROWS, position); back++) {
        var value: f32;
        if back <= id.y {
            value = f32(x_load(x_start(id.z, 0u) + (id.y - back) * X_LD + id.x));
        } else {
            value = f32(history_load(history_start(id.z, 0u) + (position - back) % HISTORY_ROWS * HISTORY_LD + id.x));
        }
        sum += value * f32(weight_load(WEIGHT_OFFSET + id.x * WEIGHT_LD + HISTORY_ROWS - back));
    }
    y_store(y_start(id.z, 0u) + id.y * Y_LD + id.x, sum / (1.0 + exp(min(-sum, 80.0))));
}
