//! bindings: q, k, v, carry, o
//! include: attention
//! grid: SEQ, HEADS, BATCH
//! threads: 64
//
// The attention that every other is compared with, as in `shaders/check/attention.wgsl`: a block for
// each query, and no online softmax. One pass finds the row's maximum, and a second sums against it.

static_assert(QUADS <= BLOCK, "a thread sums four columns");

KERNEL run(Args args) {
    __shared__ float notes[BLOCK];
    q_matrix q(args, blockIdx.z, blockIdx.y);
    k_matrix k(args, blockIdx.z, kv_head());
    v_matrix v(args, blockIdx.z, kv_head());
    u32 row = blockIdx.x, thread = threadIdx.x, keys = visible_keys(row);
    float maximum = NO_MAXIMUM;
    for (u32 key = thread; key < keys; key += BLOCK) maximum = fmaxf(maximum, score_of(q, k, row, key));
    notes[thread] = maximum;
    __syncthreads();
    for (u32 other = 0; other < BLOCK; other++) maximum = fmaxf(maximum, notes[other]);

    Quad total = {};
    float sum = 0.0f;
    for (u32 first = 0; first < keys; first += BLOCK) {
        __syncthreads();
        if (first + thread < keys) notes[thread] = exp2f(score_of(q, k, row, first + thread) - maximum);
        __syncthreads();
        Quad part = {};
        float part_sum = 0.0f;
        for (u32 i = 0; thread < QUADS && i < lesser(BLOCK, keys - first); i++) {
            add_scaled(part, notes[i], v.read4<1, 4>(first + i, 4 * thread));
            part_sum += notes[i];
        }
        add_scaled(total, 1.0f, part);
        sum += part_sum;
    }
    finish4(args, row, 4 * thread, total, maximum, sum);
}
