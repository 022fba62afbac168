//! bindings: q, k, v, o
//! grid: SEQ / THREADS, HEADS, BATCH
//! threads: THREADS
//! arithmetic: f32
//
// softmax(Q * K^T * SCALE) * V: a thread for each query, with an online softmax. It runs through HIP or CUDA.
// wgbench defines the sizes, and the type of each operand.

constexpr int THREADS = 64;

extern "C" __global__ void run(const Q_Type* q, const K_Type* k, const V_Type* v, O_Type* o) {
    unsigned row = blockIdx.x * THREADS + threadIdx.x;
    if (row >= SEQ) return;
    // GROUP heads of queries share one head of keys and values.
    u64 head = blockIdx.z * HEADS + blockIdx.y, query = (head * SEQ + row) * HEAD_DIM, keys = head / GROUP * KV_SEQ * HEAD_DIM;
    u64 visible = CAUSAL && row + DIAGONAL + 1 < KV_SEQ ? row + DIAGONAL + 1 : KV_SEQ;

    float weighted[HEAD_DIM] = {}, maximum = -1e30f, sum = 0.0f;
    for (u64 key = keys; key < keys + visible * HEAD_DIM; key += HEAD_DIM) {
        float score = 0.0f;
        for (unsigned i = 0; i < HEAD_DIM; i++) score += q[query + i] * k[key + i];
        float grown = fmaxf(maximum, score * SCALE), shrink = expf(maximum - grown), weight = expf(score * SCALE - grown);
        maximum = grown;
        sum = sum * shrink + weight;
        for (unsigned i = 0; i < HEAD_DIM; i++) weighted[i] = weighted[i] * shrink + weight * v[key + i];
    }
    for (unsigned i = 0; i < HEAD_DIM; i++) o[query + i] = weighted[i] / sum;
}
