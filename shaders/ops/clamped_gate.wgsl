//! bindings: x*4, picks, biases*4, y*4
//! include: storage
//! grid: QUADS / THREADS
//
// gpt-oss's gate, with each expert's bias. An invocation turns four pairs of a gate and a value into four outputs.

const THREADS = {{ threads }}u;
const ROW_QUADS = (Y_COLS + 3u) / 4u;
const QUADS = Y_ROWS * ROW_QUADS;

fn with_bias(row: u32, expert: u32, col: u32) -> vec4<f32> {
    return vec4<f32>(x_read4(X_OFFSET, row, col, vec2(1u, 8u))) + vec4<f32>(biases_read4(BIASES_OFFSET, expert, col, ANY_PLACE));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= QUADS {
        return;
    }
    let row = id.x / ROW_QUADS;
    let col = id.x % ROW_QUADS * 4u;
    let expert = u32(picks_load(PICKS_OFFSET + row * PICKS_LD));
    let low = with_bias(row, expert, 2u * col);
    let high = with_bias(row, expert, 2u * col + 4u);
    let gates = min(vec4(low.xz, high.xz), vec4(LIMIT));
    let values = clamp(vec4(low.yw, high.yw), vec4(-LIMIT), vec4(LIMIT));
    y_write4(Y_OFFSET, row, col, gates * (values + 1.0) / (1.0 + exp(min(-SLOPE * gates, vec4(80.0)))));
}
