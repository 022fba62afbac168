//! bindings: q, k, v, o, position
//! grid: SEQ / THREADS, HEADS, BATCH
//! arithmetic: f32
//
// softmax(Q·Kᵀ · SCALE)·V, in f32 or f16: an invocation for each query, with an online softmax.
// wgbench defines the sizes, and the type and the strides of each operand. In a model, the heads of a token lie side by side.

const THREADS = 64u;

@group(0) @binding(0) var<storage, read> q: array<Q_Type>;
@group(0) @binding(1) var<storage, read> k: array<K_Type>;
@group(0) @binding(2) var<storage, read> v: array<V_Type>;
@group(0) @binding(3) var<storage, read_write> o: array<O_Type>;
// While a model generates, this is the place of the new token. Otherwise it is 0.
@group(0) @binding(4) var<storage, read> position: f32;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= SEQ {
        return;
    }
    let query = Q_OFFSET + id.z * Q_BATCH_STRIDE + id.y * Q_HEAD_STRIDE + id.x * Q_LD;
    let output = O_OFFSET + id.z * O_BATCH_STRIDE + id.y * O_HEAD_STRIDE + id.x * O_LD;
    // GROUP heads of queries share one head of keys and values.
    let keys = K_OFFSET + id.z * K_BATCH_STRIDE + id.y / GROUP * K_HEAD_STRIDE;
    let values = V_OFFSET + id.z * V_BATCH_STRIDE + id.y / GROUP * V_HEAD_STRIDE;
    let visible = select(KV_SEQ, min(KV_SEQ, u32(i32(id.x) + DIAGONAL + i32(position) + 1)), CAUSAL);

    var weighted: array<f32, HEAD_DIM>;
    var maximum = -1e30;
    var sum = 0.0;
    for (var key = 0u; key < visible; key++) {
        var score = 0.0;
        for (var i = 0u; i < HEAD_DIM; i++) {
            score += f32(q[query + i]) * f32(k[keys + key * K_LD + i]);
        }
        let grown = max(maximum, score * SCALE);
        let shrink = exp(maximum - grown);
        let weight = exp(score * SCALE - grown);
        maximum = grown;
        sum = sum * shrink + weight;
        for (var i = 0u; i < HEAD_DIM; i++) {
            weighted[i] = weighted[i] * shrink + weight * f32(v[values + key * V_LD + i]);
        }
    }
    for (var i = 0u; i < HEAD_DIM; i++) {
        o[output + i] = O_Type(weighted[i] / sum);
    }
}
