//! bindings: x, y
//! include: rope
//! grid: PAIRS / THREADS, HEADS / TOGETHER, BATCH
//
// Rotary position embedding. An invocation turns one pair of columns in TOGETHER heads, which
// share its angle.

const THREADS = {{ threads }}u;
const TOGETHER = 8u;
const PAIRS = X_ROWS * HALF;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= PAIRS {
        return;
    }
    let row = id.x / HALF;
    let pair = id.x % HALF;
    let by = turn(row, pair);
    for (var i = 0u; i < TOGETHER; i++) {
        let head = id.y * TOGETHER + i;
        if HEADS % TOGETHER == 0u || head < HEADS {
            let source = x_start(id.z, head) + row * X_LD + pair;
            let turned = f32(x_load(source)) * by + f32(x_load(source + HALF)) * vec2(-by.y, by.x);
            let place = y_start(id.z, head) + row * Y_LD + pair;
            y_store(place, turned.x);
            y_store(place + HALF, turned.y);
        }
    }
}
