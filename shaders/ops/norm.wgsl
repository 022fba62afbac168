//! bindings: x*4, weight*4, bias*4, y*4{{ ", residual*4, sum*4" if "sum" in given else "" }}{{ ", factor, scaled*4" if "scaled" in given else "" }}
//! include: storage
//! grid: X_ROWS, HEADS, BATCH
//
// RMSNorm, or LayerNorm where CENTRED. A workgroup takes a row, four columns to an invocation.
// It reads the row once for each sum and once to write it; all but the first come from the cache.
//
// The same launch can write the result plus `residual` to `sum`, and that times `factor` to `scaled`.

const THREADS = {{ threads }}u;
// A sum takes two rounds, of which the first leaves this many.
const LEFT = select(8u, 32u, THREADS % 256u == 0u);
const_assert THREADS % LEFT == 0u;
const STRIDE = vec2(1u, 4u * THREADS);

var<workgroup> parts: array<f32, THREADS>;
var<workgroup> totals: array<f32, LEFT>;

fn row_mean(thread: u32, part: vec4<f32>) -> f32 {
    parts[thread] = dot(part, vec4(1.0));
    workgroupBarrier();
    if thread < LEFT {
        var own = 0.0;
        for (var i = 0u; i < THREADS / LEFT; i++) {
            own += parts[LEFT * i + thread];
        }
        totals[thread] = own;
    }
    workgroupBarrier();
    var total = 0.0;
    for (var i = 0u; i < LEFT; i++) {
        total += totals[i];
    }
    return total / f32(X_COLS);
}

{% if "sum" in given %}
{% with read = "x", written = "y" %}{% include "common/as_stored.wgsl" %}{% endwith %}

{% endif %}
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let start = x_start(group.z, group.y);
    // Fetched now, these arrive while the sums are made.
    let first_weights = weight_read4(WEIGHT_OFFSET, 0u, 4u * thread, STRIDE);
{% if "sum" in given %}
    let first_added = residual_read4(residual_start(group.z, group.y), group.x, 4u * thread, STRIDE);
{% endif %}
    var mean = 0.0;
    if CENTRED {
        var total = vec4<f32>();
        for (var col = 0u; col < X_COLS; col += STRIDE.y) {
            total += vec4<f32>(x_read4(start, group.x, col + 4u * thread, STRIDE));
        }
        mean = row_mean(thread, total);
    }
    var squares = vec4<f32>();
    for (var col = 0u; col < X_COLS; col += STRIDE.y) {
        let value = vec4<f32>(x_read4(start, group.x, col + 4u * thread, STRIDE)) - mean;
        squares += select(vec4(0.0), value * value, col + 4u * thread + vec4(0u, 1u, 2u, 3u) < vec4(X_COLS));
    }
    let scale = inverseSqrt(row_mean(thread, squares) + EPS);
    for (var first = 0u; first < X_COLS; first += STRIDE.y) {
        let col = first + 4u * thread;
        var value = (vec4<f32>(x_read4(start, group.x, col, STRIDE)) - mean) * scale;
        var weights = first_weights;
        if first > 0u {
            weights = weight_read4(WEIGHT_OFFSET, 0u, col, STRIDE);
        }
        value *= vec4<f32>(weights);
{% if centred %}
        value += vec4<f32>(bias_read4(BIAS_OFFSET, 0u, col, STRIDE));
{% endif %}
        y_write4(y_start(group.z, group.y), group.x, col, value);
{% if "sum" in given %}
        var added = first_added;
        if first > 0u {
            added = residual_read4(residual_start(group.z, group.y), group.x, col, STRIDE);
        }
        value = as_stored(value) + vec4<f32>(added);
        sum_write4(sum_start(group.z, group.y), group.x, col, value);
{% endif %}
{% if "scaled" in given %}
        scaled_write4(scaled_start(group.z, group.y), group.x, col, as_stored(value) * f32(factor_load(FACTOR_OFFSET)));
{% endif %}
    }
}
