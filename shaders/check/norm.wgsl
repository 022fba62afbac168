//! bindings: x, weight, bias, y
//! include: storage
//! grid: X_ROWS, HEADS, BATCH
//
// The norm that every other is compared with: a workgroup for each row, an element at a time.

const THREADS = 64u;

var<workgroup> parts: array<f32, THREADS>;

// The mean over the row of x − centre, or of its square.
fn moment(row: u32, thread: u32, centre: f32, squared: bool) -> f32 {
    var part = 0.0;
    for (var col = thread; col < X_COLS; col += THREADS) {
        let value = f32(x_load(row + col)) - centre;
        part += select(value, value * value, squared);
    }
    workgroupBarrier();
    parts[thread] = part;
    workgroupBarrier();
    var total = 0.0;
    for (var i = 0u; i < THREADS; i++) {
        total += parts[i];
    }
    return total / f32(X_COLS);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = x_start(group.z, group.y) + group.x * X_LD;
    let mean = {{ "moment(row, thread, 0.0, false)" if centred else "0.0" }};
    let deviation = sqrt(moment(row, thread, mean, true) + EPS);
    for (var col = thread; col < X_COLS; col += THREADS) {
        let value = (f32(x_load(row + col)) - mean) / deviation * f32(weight_load(WEIGHT_OFFSET + col));
        y_store(y_start(group.z, group.y) + group.x * Y_LD + col, value{{ " + f32(bias_load(BIAS_OFFSET + col))" if centred else "" }});
    }
}
