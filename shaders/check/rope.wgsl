//! bindings: x, y{{ ", args" if listed is defined and listed > 0 else "" }}{{ ", rest" if "rest" in given else "" }}{{ more_bindings }}
//! include: rope
//! grid: X_ROWS, HEADS, BATCH
//
// The RoPE that every other is compared with: an element at a time.

const THREADS = 64u;

fn element(group: vec3<u32>, col: u32) -> f32 {
{% if "rest" in given %}
    if group.y >= TURNED_HEADS {
        return f32(rest_load(rest_start(group.z, group.y - TURNED_HEADS) + group.x * REST_LD + col));
    }
{% endif %}
    let row = x_start(group.z, group.y) + group.x * X_LD;
    let own = f32(x_load(row + col));
    if col >= 2u * HALF {
        return own;
    }
    let by = turn(group.x, select(col - HALF, col, col < HALF));
    let partner = f32(x_load(row + select(col - HALF, col + HALF, col < HALF)));
    return own * by.x + select(partner, -partner, col < HALF) * by.y;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    for (var col = thread; col < X_COLS; col += THREADS) {
        y_store(y_start(group.z, group.y) + group.x * Y_LD + col, element(group, col));
    }
}
