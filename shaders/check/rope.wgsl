//! bindings: x, y, args, weight
//! include: rope
//! grid: X_ROWS, HEADS, BATCH
//
// The RoPE that every other is compared with: an element at a time.

const THREADS = 64u;

fn weighted(row: u32, col: u32) -> f32 {
    return f32(x_load(row + col)){{ " * f32(weight_load(WEIGHT_OFFSET + col))" if "weight" in given else "" }};
}

fn element(row: u32, position: u32, col: u32) -> f32 {
    if col >= 2u * HALF {
        return weighted(row, col);
    }
    let pair = select(col - HALF, col, col < HALF);
    let by = turn(vec4(speeds[pair / 4u][pair % 4u] * position));
    let partner = weighted(row, select(col - HALF, col + HALF, col < HALF));
    return weighted(row, col) * by[0].x + select(partner, -partner, col < HALF) * by[1].x;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = x_start(group.z, group.y) + group.x * X_LD;
    var deviation = 1.0;
{% if "weight" in given %}
    var squares = 0.0;
    for (var col = 0u; col < X_COLS; col++) {
        squares += f32(x_load(row + col)) * f32(x_load(row + col));
    }
    deviation = sqrt(squares / f32(X_COLS) + EPS);
{% endif %}
    for (var col = thread; col < X_COLS; col += THREADS) {
        y_store(y_start(group.z, group.y) + group.x * Y_LD + col, element(row, FIRST_POSITION + group.x, col) / deviation);
    }
}
