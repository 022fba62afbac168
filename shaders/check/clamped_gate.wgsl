//! bindings: x, picks, biases, y
//! include: storage
//! grid: Y_COLS / 64, Y_ROWS
//
// The clamped gate that every other is compared with: an element at a time.

fn with_bias(row: u32, col: u32) -> f32 {
    let expert = min(u32(picks_load(PICKS_OFFSET + row * PICKS_LD)), BIASES_ROWS - 1u);
    return f32(x_load(X_OFFSET + row * X_LD + col)) + f32(biases_load(BIASES_OFFSET + expert * BIASES_LD + col));
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= Y_COLS {
        return;
    }
    let gate = min(with_bias(id.y, 2u * id.x), LIMIT);
    let small = exp(-abs(SLOPE * gate));
    let opening = select(small, 1.0, gate >= 0.0) / (1.0 + small);
    y_store(Y_OFFSET + id.y * Y_LD + id.x, gate * opening * (clamp(with_bias(id.y, 2u * id.x + 1u), -LIMIT, LIMIT) + 1.0));
}
