//! bindings: q*4, k*4, v*4, carry*4, o*4{{ more_bindings }}
//! include: attention
//! grid: SEQ / THREADS, HEADS, BATCH
//
// Fused attention at its simplest: an invocation for each query, which walks the keys one by one
// with an online softmax and reads straight from memory.

const THREADS = {{ threads }}u;
const QUADS = (VALUE_DIM + 3u) / 4u;
const INSIDE = vec2(1u, 4u);

{% include "common/scores.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let row = id.x;
    if row >= SEQ {
        return;
    }
    let q_first = q_start(id.z, id.y);
    let k_first = k_start(id.z, kv_head(id.y));
    let v_first = v_start(id.z, kv_head(id.y));

    var weighted: array<vec4<f32>, QUADS>;
    var maximum = NO_MAXIMUM;
    var sum = 0.0;
    for (var key = first_visible(row); key < visible_keys(row); key++) {
        var score = 0.0;
        for (var i = 0u; i < (HEAD_DIM + 3u) / 4u; i++) {
            let query = vec4<f32>(q_read4(q_first, row, 4u * i, INSIDE));
            score += dot(query, vec4<f32>(k_read4(k_first, key, 4u * i, INSIDE)));
        }
        score = capped(vec4(score)).x * SCALE_LOG2;

        let grown = max(maximum, score);
        let shrink = exp2(maximum - grown);
        let weight = exp2(score - grown);
        maximum = grown;
        sum = sum * shrink + weight;
        for (var i = 0u; i < QUADS; i++) {
            weighted[i] = weighted[i] * shrink + weight * vec4<f32>(v_read4(v_first, key, 4u * i, INSIDE));
        }
    }
    for (var i = 0u; i < QUADS; i++) {
        finish4(id.z, id.y, row, 4u * i, weighted[i], maximum, sum);
    }
}
