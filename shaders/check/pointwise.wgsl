//! bindings: x, other, y
//! include: storage
//! grid: X_COLS / 256, X_ROWS, MATRICES
//
// The activations that every other is compared with: an element at a time.

const MATRICES = BATCH * HEADS;

// value / (1 + e^−exponent), from the side on which the power cannot overflow.
fn gated(value: f32, exponent: f32) -> f32 {
    let small = exp(-abs(exponent));
    return value * select(small, 1.0, exponent >= 0.0) / (1.0 + small);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= X_COLS {
        return;
    }
    let batch = id.z / HEADS;
    let head = id.z % HEADS;
    let value = f32(x_load(x_start(batch, head) + id.y * X_LD + id.x));
{% if gelu %}
    let result = gated(value, 2.0 * sqrt(2.0 / 3.14159265359) * value * (1.0 + 0.044715 * value * value));
{% else %}
    let second = f32(other_load(other_start(batch, head) + id.y * OTHER_LD + id.x));
    let result = select(value + second, gated(value, value) * second, GATED_SILU);
{% endif %}
    y_store(y_start(batch, head) + id.y * Y_LD + id.x, result);
}
