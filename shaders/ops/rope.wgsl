//! bindings: x*4, y*4, args{{ ", weight*4" if "weight" in given else "" }}{{ more_bindings }}{{ ", k*4, keys*4, v*4, values*4" if "k" in given else "" }}{{ ", k_weight*4" if "k_weight" in given else "" }}
//! include: rope
//! grid: QUADS / THREADS, 1, BATCH
//
// Rotary position embedding, after an RMSNorm of each head if there is a `weight`. An invocation writes four columns
// of TOGETHER heads, which share their angles. Columns past the last pair that turns are copied.
//
// One launch can take a whole layer: the queries `x` go to `y`, the keys `k` turn on their way into the cache `keys`,
// and the values `v` are copied to the cache `values`. Their heads are numbered in that order.

const CACHED_HEADS = {{ "KV_HEADS" if "k" in given else "0u" }};
const ALL_HEADS = HEADS + 2u * CACHED_HEADS;
// With few rows, more invocations finish sooner.
const TOGETHER = select(1u, 4u, BATCH * X_ROWS >= 64u);
const GROUPS = (ALL_HEADS + TOGETHER - 1u) / TOGETHER;
const ROW_QUADS = (X_COLS + 3u) / 4u;
// A workgroup has whole heads, unless one is wider than it may be.
const WIDTH = {{ threads }}u;
const SHARES_NORM = ROW_QUADS <= WIDTH;
const THREADS = select(WIDTH, WIDTH / ROW_QUADS * ROW_QUADS, SHARES_NORM);
const QUADS = X_ROWS * GROUPS * ROW_QUADS;
const INSIDE = vec2(1u, 4u);

// Four columns of a head, from a multiple of four.
fn columns_of(batch: u32, head: u32, row: u32, col: u32) -> vec4<f32> {
{% if "k" in given %}
    if head >= HEADS + KV_HEADS {
        return vec4<f32>(v_read4(v_start(batch, head - HEADS - KV_HEADS), row, col, INSIDE));
    }
    if head >= HEADS {
        return vec4<f32>(k_read4(k_start(batch, head - HEADS), row, col, INSIDE));
    }
{% endif %}
    return vec4<f32>(x_read4(x_start(batch, head), row, col, INSIDE));
}

// The same, times the weights of the head's norm.
fn weighted(batch: u32, head: u32, row: u32, col: u32) -> vec4<f32> {
    var weights = vec4(1.0);
{% if "weight" in given %}
    weights = vec4<f32>(weight_read4(WEIGHT_OFFSET, 0u, col, INSIDE));
{% endif %}
{% if "k_weight" in given %}
    weights = select(weights, vec4<f32>(k_weight_read4(K_WEIGHT_OFFSET, 0u, col, INSIDE)), head >= HEADS);
{% endif %}
    return columns_of(batch, head, row, col) * weights;
}

var<workgroup> squares: array<vec4<f32>, THREADS>;

// The sums of the squares of four columns of TOGETHER heads.
fn squares_of(batch: u32, first_head: u32, row: u32, col: u32) -> vec4<f32> {
    var sums = vec4<f32>();
    for (var n = 0u; n < TOGETHER; n++) { // unroll
        let value = columns_of(batch, min(first_head + n, ALL_HEADS - 1u), row, col);
        sums[n] = dot(value, value);
    }
    return sums;
}

// What the norm multiplies each of those heads by.
fn norm_scales(thread: u32, batch: u32, first_head: u32, row: u32, col: u32) -> vec4<f32> {
{% if "weight" in given %}
    var sums = vec4<f32>();
    if SHARES_NORM {
        squares[thread] = squares_of(batch, first_head, row, col);
        workgroupBarrier();
        for (var quad = 0u; quad < ROW_QUADS; quad++) {
            sums += squares[thread - col / 4u + quad];
        }
    } else {
        for (var quad = 0u; quad < ROW_QUADS; quad++) {
            sums += squares_of(batch, first_head, row, 4u * quad);
        }
    }
    return inverseSqrt(sums / f32(X_COLS) + EPS);
{% else %}
    return vec4(1.0);
{% endif %}
}

// A cache is written at the position, and from its start again when it is full.
fn store(batch: u32, head: u32, row: u32, col: u32, value: vec4<f32>) {
{% if "k" in given %}
    let place = select(row, first_position() % KEYS_ROWS, KEYS_ROWS > X_ROWS);
    if head >= HEADS + KV_HEADS {
        values_write4(values_start(batch, head - HEADS - KV_HEADS), place, col, value);
        return;
    }
    if head >= HEADS {
        keys_write4(keys_start(batch, head - HEADS), place, col, value);
        return;
    }
{% endif %}
    y_write4(y_start(batch, head), select(row, first_position() % Y_ROWS, Y_ROWS > X_ROWS), col, value);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = min(id.x / (GROUPS * ROW_QUADS), X_ROWS - 1u);
    let first_head = id.x / ROW_QUADS % GROUPS * TOGETHER;
    let col = id.x % ROW_QUADS * 4u;
    let scales = norm_scales(thread, id.z, first_head, row, col);
    if id.x >= QUADS {
        return;
    }
    let cols = col + vec4(0u, 1u, 2u, 3u);
    let is_low = cols < vec4(HALF);
    let turns = cols < vec4(2u * HALF);
    let partners = select(cols, select(cols - HALF, cols + HALF, is_low), turns);
    let pairs = select(vec4(0u), min(cols, partners), turns);
    var own_speeds = speeds[pairs.x / 4u];
    for (var e = 0u; e < select(4u, 0u, HALF % 4u == 0u); e++) {
        own_speeds[e] = speeds[pairs[e] / 4u][pairs[e] % 4u];
    }
    let by = turn(own_speeds * (first_position() + row));
    let cosines = select(vec4(1.0), by[0], turns);
    let sines = select(vec4(0.0), select(by[1], -by[1], is_low), turns);

    for (var head = first_head; head < min(first_head + TOGETHER, ALL_HEADS); head++) {
        var value = columns_of(id.z, head, row, col);
        if head < HEADS + CACHED_HEADS {
            var others = weighted(id.z, head, row, partners.x / 4u * 4u);
            for (var e = 0u; e < select(4u, 0u, HALF % 4u == 0u); e++) {
                others[e] = weighted(id.z, head, row, partners[e] / 4u * 4u)[partners[e] % 4u];
            }
            value = (weighted(id.z, head, row, col) * cosines + others * sines) * scales[head - first_head];
        }
        store(id.z, head, row, col, value);
    }
}
