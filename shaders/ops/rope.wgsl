//! bindings: x, y{{ ", args" if listed is defined and listed > 0 else "" }}{{ ", rest" if "rest" in given else "" }}{{ more_bindings }}
//! include: rope
//! grid: PAIRS / THREADS, HEADS / TOGETHER, BATCH
//
// Rotary position embedding. An invocation turns one pair of columns in TOGETHER heads, which share its angle.
// Columns past the last pair that turns, and the heads of `rest`, are copied two at a time.

const THREADS = {{ threads }}u;
// With few rows, more invocations finish sooner.
const TOGETHER = select(1u, 8u, BATCH * X_ROWS >= 64u);
const ROW_PAIRS = (X_COLS + 1u) / 2u;
const PAIRS = X_ROWS * ROW_PAIRS;

fn fetch(batch: u32, head: u32, row: u32, cols: vec2<u32>, by: vec2<f32>) -> vec2<f32> {
{% if "rest" in given %}
    if head >= TURNED_HEADS {
        let at = rest_start(batch, head - TURNED_HEADS) + row * REST_LD + cols;
        return vec2(f32(rest_load(at.x)), f32(rest_load(at.y)));
    }
{% endif %}
    let at = x_start(batch, head) + row * X_LD + cols;
    return f32(x_load(at.x)) * by + f32(x_load(at.y)) * vec2(-by.y, by.x);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= PAIRS {
        return;
    }
    let row = id.x / ROW_PAIRS;
    let pair = id.x % ROW_PAIRS;
    var cols = min(2u * pair + vec2(0u, 1u), vec2(X_COLS - 1u));
    var by = vec2(1.0, 0.0);
    if pair < HALF {
        cols = vec2(pair, pair + HALF);
        by = turn(row, pair);
    }
{% if "position" in given %}
    let y_row = row + min(u32(position_load(POSITION_OFFSET)), Y_ROWS - X_ROWS);
{% else %}
    let y_row = row;
{% endif %}
    for (var i = 0u; i < TOGETHER; i++) {
        let head = id.y * TOGETHER + i;
        if HEADS % TOGETHER == 0u || head < HEADS {
            let values = fetch(id.z, head, row, cols, by);
            let at = y_start(id.z, head) + y_row * Y_LD + cols;
            y_store(at.x, values.x);
            y_store(at.y, values.y);
        }
    }
}
