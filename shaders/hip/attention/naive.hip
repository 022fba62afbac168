//! bindings: q, k, v, carry, o
//! include: attention
//! grid: SEQ / THREADS, HEADS, BATCH
//! threads: THREADS
//
// The twin of `shaders/attention/naive.wgsl`: a thread for each query, with an online softmax.

constexpr u32 THREADS = {{ threads }};

KERNEL run(Args args) {
    u32 row = blockIdx.x * BLOCK + threadIdx.x;
    if (row >= SEQ) return;
    q_matrix q(args, blockIdx.z, blockIdx.y);
    k_matrix k(args, blockIdx.z, kv_head());
    v_matrix v(args, blockIdx.z, kv_head());
    Quad weighted[QUADS] = {};
    float maximum = NO_MAXIMUM, sum = 0.0f;
    for (u32 key = 0; key < visible_keys(row); key++) {
        float score = score_of(q, k, row, key), grown = fmaxf(maximum, score);
        float shrink = exp2f(maximum - grown), weight = exp2f(score - grown);
        maximum = grown;
        sum = sum * shrink + weight;
        for (u32 i = 0; i < QUADS; i++) {
            scale(weighted[i], shrink);
            add_scaled(weighted[i], weight, v.read4<1, 4>(key, 4 * i));
        }
    }
    for (u32 i = 0; i < QUADS; i++) finish4(args, row, 4 * i, weighted[i], maximum, sum);
}
