//! bindings: x*4, y*4, args, k*4, v*4, keys*4, values*4, o*4, position{{ ", weight*4, k_weight*4" if "weight" in given else "" }}
//! include: rope
//! grid: HEADS, BATCH
//
// All of a layer's attention for one new token, where the cache is short and launches are what costs. It takes the
// query `x` and the key `k` through their norms and RoPE, writes the key and the value `v` to the caches `keys` and
// `values`, and attends. A workgroup takes one query head.
//
//     1. the new query, key and value          2. scores               3. weights and values      4. the output
//        an invocation for four columns          four invocations        an invocation for four      the slices
//                                                for each key            columns of EACH values      are merged
//
// Steps 2 and 3 repeat for every KEYS keys. Nothing reads the caches at the place that the first head of each group
// writes: the new key and value come from workgroup memory.

const SLICES = {{ slices }}u;
const QUADS = X_COLS / 4u;
const THREADS = SLICES * QUADS;
const KEYS = THREADS / 4u;
const EACH = QUADS / 4u;
const INSIDE = vec2(1u, 4u);
const_assert X_COLS % 16u == 0u && HALF % 4u == 0u && SLICES >= 3u;

// Scores are kept in units of log2, so that a weight is one exp2. These stand in for −∞, which WGSL does not promise.
const SCALE_LOG2 = SCALE * 1.4426950408889634;
const NO_MAXIMUM = -1e30f;
const MASKED = -1e35f;

// The query, the key and the value.
var<workgroup> fresh: array<vec4<f32>, 3u * QUADS>;
var<workgroup> squares: array<f32, 3u * QUADS>;
var<workgroup> quarters: array<f32, 4u * KEYS>;
var<workgroup> outputs: array<vec4<f32>, THREADS>;
var<workgroup> states: array<vec2<f32>, SLICES>;

// Four columns of the query, the key or the value, `which`, before any norm. It loads all three, since a driver waits for
// a load at the end of its branch, and so would wait for one after another.
fn raw(group: vec3<u32>, which: u32, col: u32) -> vec4<f32> {
    let query = x_read4(x_start(group.y, group.x), 0u, col, INSIDE);
    let key = k_read4(k_start(group.y, group.x / GROUP), 0u, col, INSIDE);
    let value = v_read4(v_start(group.y, group.x / GROUP), 0u, col, INSIDE);
    return vec4<f32>(select(select(value, key, which == 1u), query, which == 0u));
}

fn norm_weights(which: u32, col: u32) -> vec4<f32> {
{% if "weight" in given %}
    let of_query = vec4<f32>(weight_read4(WEIGHT_OFFSET, 0u, col, INSIDE));
    return select(vec4<f32>(k_weight_read4(K_WEIGHT_OFFSET, 0u, col, INSIDE)), of_query, which == 0u);
{% else %}
    return vec4(1.0);
{% endif %}
}

// What step 1 reads for four columns. RoPE turns them toward `partners`, which already have their norm's weights.
struct Inputs { own: vec4<f32>, weights: vec4<f32>, partners: vec4<f32>, speeds: vec4<u32> }

fn fetch_inputs(group: vec3<u32>, which: u32, col: u32) -> Inputs {
    // Columns that RoPE leaves alone fetch the first pairs, and do not use them.
    let turned = select(0u, col, col < 2u * HALF);
    let partner = select(turned - HALF, turned + HALF, turned < HALF);
    let partners = raw(group, which, partner) * norm_weights(which, partner);
    return Inputs(raw(group, which, col), norm_weights(which, col), partners, speeds[min(turned, partner) / 4u]);
}

// Step 1. It leaves the three in `fresh` as they are stored, and stores them.
fn prepare(group: vec3<u32>, thread: u32, place: u32, inputs: Inputs) {
    const HAS_NORM = {{ ("weight" in given) | lower }};
    let which = thread / QUADS;
    let col = thread % QUADS * 4u;
    var value = inputs.own;
    if which < 3u {
        squares[thread] = dot(value, value);
    }
    if which < 2u {
        value *= inputs.weights;
        if col < 2u * HALF {
            let by = turn(inputs.speeds * first_position());
            value = value * by[0] + inputs.partners * select(by[1], -by[1], col < HALF);
        }
    }
    if HAS_NORM {
        workgroupBarrier();
        if which < 2u {
            var total = 0.0;
            for (var quad = 0u; quad < QUADS; quad++) {
                total += squares[which * QUADS + quad];
            }
            value *= inverseSqrt(total / f32(X_COLS) + EPS);
        }
    }
    if which < 3u {
        fresh[thread] = {{ "quantizeToF16(value)" if input_bytes == 2 else "value" }};
        if which == 0u {
            y_write4(y_start(group.y, group.x), 0u, col, fresh[thread]);
        } else if group.x % GROUP == 0u && which == 1u {
            keys_write4(keys_start(group.y, group.x / GROUP), place, col, fresh[thread]);
        } else if group.x % GROUP == 0u {
            values_write4(values_start(group.y, group.x / GROUP), place, col, fresh[thread]);
        }
    }
}

// The row of the caches to read for `key`. One that is new, or not there yet, gets a row that is not being written.
fn row_of(key: u32, place: u32, seen: u32) -> u32 {
    return select(key, u32(place == 0u), key == place || key >= seen);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    // A cache that keeps only a window is a ring.
    let place = first_position() % KEYS_ROWS;
    let seen = min(first_position() + 1u, KEYS_ROWS);
    let slice = thread / QUADS;
    let quad = thread % QUADS;
    let keys_first = keys_start(group.y, group.x / GROUP) / 4u + thread % 4u;
    let values_first = values_start(group.y, group.x / GROUP) / 4u + quad;

    // These loads do not depend on the position, so they travel with it, and not behind those of the caches.
    var inputs = Inputs();
    if slice < 3u {
        inputs = fetch_inputs(group, slice, 4u * quad);
    }

    var weighted = vec4<f32>();
    var maximum = NO_MAXIMUM;
    var sum = 0.0;
    for (var first = 0u; first < seen; first += KEYS) {
        // The caches take longest to arrive, so step 1 runs while they are on their way.
        var own_key: array<vec4<KEYS_Type>, EACH>;
        var own_values: array<vec4<VALUES_Type>, EACH>;
        for (var i = 0u; i < EACH; i++) { // unroll
            own_key[i] = keys[keys_first + row_of(first + thread / 4u, place, seen) * (KEYS_LD / 4u) + 4u * i];
        }
        for (var i = 0u; i < EACH; i++) { // unroll
            own_values[i] = values[values_first + row_of(first + slice * EACH + i, place, seen) * (VALUES_LD / 4u)];
        }
        if first == 0u {
            prepare(group, thread, place, inputs);
        }
        workgroupBarrier();

        var dots = vec4<f32>();
        for (var i = 0u; i < EACH; i++) { // unroll
            var key = vec4<f32>(own_key[i]);
            if first + thread / 4u == place {
                key = fresh[QUADS + 4u * i + thread % 4u];
            }
            dots = fma(fresh[4u * i + thread % 4u], key, dots);
        }
        quarters[thread] = dot(dots, vec4(SCALE_LOG2));
        workgroupBarrier();

        var scores: array<f32, EACH>;
        let earlier = maximum;
        for (var i = 0u; i < EACH; i++) { // unroll
            let at = 4u * (slice * EACH + i);
            let score = (quarters[at] + quarters[at + 1u]) + (quarters[at + 2u] + quarters[at + 3u]);
            scores[i] = select(MASKED, score, first + slice * EACH + i < seen);
            maximum = max(maximum, scores[i]);
        }
        weighted *= exp2(earlier - maximum);
        sum *= exp2(earlier - maximum);
        for (var i = 0u; i < EACH; i++) { // unroll
            let key = first + slice * EACH + i;
            let weight = exp2(scores[i] - maximum);
            weighted += weight * select(vec4<f32>(own_values[i]), fresh[2u * QUADS + quad], key == place || key >= seen);
            sum += weight;
        }
    }

    outputs[thread] = weighted;
    if quad == 0u {
        states[slice] = vec2(maximum, sum);
    }
    workgroupBarrier();
    if slice == 0u {
        for (var other = 1u; other < SLICES; other++) {
            maximum = max(maximum, states[other].x);
        }
        weighted = vec4<f32>();
        sum = 0.0;
        for (var other = 0u; other < SLICES; other++) {
            let weight = exp2(states[other].x - maximum);
            weighted += weight * outputs[other * QUADS + quad];
            sum += weight * states[other].y;
        }
        o_write4(o_start(group.y, group.x), 0u, 4u * quad, weighted / sum);
    }
}
