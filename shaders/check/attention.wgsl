//! bindings: q*4, k*4, v*4, carry*4, o*4{{ more_bindings }}
//! include: attention
//! grid: SEQ, HEADS, BATCH
//
// The attention that every other is compared with: a workgroup for each query, in f32. It has no
// online softmax. One pass finds the row's maximum, and a second sums against it.

const QUADS = (VALUE_DIM + 3u) / 4u;
const THREADS = max(QUADS, 32u);
const INSIDE = vec2(1u, 4u);

{% include "common/scores.wgsl" %}

var<workgroup> notes: array<f32, THREADS>;

fn score(group: vec3<u32>, key: u32) -> f32 {
    var sums = vec4<f32>();
    for (var i = 0u; i < (HEAD_DIM + 3u) / 4u; i++) {
        let query = vec4<f32>(q_read4(q_start(group.z, group.y), group.x, 4u * i, INSIDE));
        sums += query * vec4<f32>(k_read4(k_start(group.z, kv_head(group.y)), key, 4u * i, INSIDE));
    }
    return capped(vec4(dot(sums, vec4(1.0)))).x * SCALE_LOG2;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let keys = visible_keys(group.x);
    var maximum = NO_MAXIMUM;
    for (var key = first_visible(group.x) + thread; key < keys; key += THREADS) {
        maximum = max(maximum, score(group, key));
    }
    notes[thread] = maximum;
    workgroupBarrier();
    for (var other = 0u; other < THREADS; other++) {
        maximum = max(maximum, notes[other]);
    }

    // Each invocation weighs one key of a run, then sums four columns over the whole run.
    var total = vec4<f32>();
    var sum = 0.0;
    for (var first = first_visible(group.x); first < keys; first += THREADS) {
        workgroupBarrier();
        if first + thread < keys {
            notes[thread] = exp2(score(group, first + thread) - maximum);
        }
        workgroupBarrier();
        var run = vec4<f32>();
        var run_sum = 0.0;
        if thread < QUADS {
            for (var i = 0u; i < min(THREADS, keys - first); i++) {
                run += notes[i] * vec4<f32>(v_read4(v_start(group.z, kv_head(group.y)), first + i, 4u * thread, INSIDE));
                run_sum += notes[i];
            }
        }
        total += run;
        sum += run_sum;
    }
    finish4(group.z, group.y, group.x, 4u * thread, total, maximum, sum);
}
