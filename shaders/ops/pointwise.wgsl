//! bindings: x*4, other*4, y*4
//! include: storage
//! grid: MATRIX_QUADS / THREADS, HEADS, BATCH
//
// An activation or a sum, four elements to an invocation.

const THREADS = {{ threads }}u;
const ROW_QUADS = (X_COLS + 3u) / 4u;
const MATRIX_QUADS = X_ROWS * ROW_QUADS;
const INSIDE = vec2(1u, 4u);

// The exponent is capped, since WGSL does not promise to divide by infinity.
fn sigmoid(value: vec4<f32>) -> vec4<f32> {
    return 1.0 / (1.0 + exp(min(-value, vec4(80.0))));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= MATRIX_QUADS {
        return;
    }
    let row = id.x / ROW_QUADS;
    let col = id.x % ROW_QUADS * 4u;
    let value = vec4<f32>(x_read4(x_start(id.z, id.y), row, col, INSIDE));
{% if gelu %}
    // (1 + tanh t) / 2 is sigmoid 2t.
    let result = value * sigmoid(1.5957691216 * (value + 0.044715 * value * value * value));
{% else %}
    let second = vec4<f32>(other_read4(other_start(id.z, id.y), row, col, INSIDE));
    let result = {{ "value * sigmoid(value) * second" if gated_silu else "value + second" }};
{% endif %}
    y_write4(y_start(id.z, id.y), row, col, result);
}
