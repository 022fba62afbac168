// Scores are kept in units of log2, so that a weight is one exp2.
constexpr float SCALE_LOG2 = SCALE * 1.4426950408889634f;

// Stand-ins for minus infinity, as in `shaders/common/attention.wgsl`.
constexpr float NO_MAXIMUM = -1e30f;
constexpr float MASKED = -1e35f;

constexpr u32 QUADS = (HEAD_DIM + 3) / 4;

// How many keys the query `row` sees.
DEVICE u32 visible_keys(u32 row) {
    long long end = (long long)row + DIAGONAL + 1;
    return !CAUSAL || end > KV_SEQ ? KV_SEQ : end < 0 ? 0u : u32(end);
}

DEVICE u32 kv_head() { return (blockIdx.y + FIRST_HEAD) / GROUP; }

DEVICE void add_scaled(Quad& sum, float factor, Quad term) {
#pragma unroll
    for (u32 e = 0; e < 4; e++) sum.v[e] = fmaf(factor, term.v[e], sum.v[e]);
}

DEVICE void scale(Quad& quad, float factor) {
#pragma unroll
    for (u32 e = 0; e < 4; e++) quad.v[e] *= factor;
}

DEVICE float score_of(q_matrix q, k_matrix k, u32 row, u32 key) {
    Quad sums = {};
    for (u32 i = 0; i < QUADS; i++) {
        Quad x = q.read4<1, 4>(row, 4 * i), y = k.read4<1, 4>(key, 4 * i);
#pragma unroll
        for (u32 e = 0; e < 4; e++) sums.v[e] += x.v[e] * y.v[e];
    }
    return (sums.v[0] + sums.v[1] + sums.v[2] + sums.v[3]) * SCALE_LOG2;
}

// Writes four adjacent outputs, given the row's sums of weight x value and of the weights, where a
// weight is exp2(score - maximum). Elements outside the output are dropped.
DEVICE void finish4(const Args& args, u32 row, u32 col, Quad value, float maximum, float sum) {
    if (row >= SEQ || col >= HEAD_DIM) return;
#ifdef HAS_CARRY
    carry_matrix carry(args, blockIdx.z, blockIdx.y);
    float earlier = carry.at(row, 4 * QUADS), grown = fmaxf(maximum, earlier);
    scale(value, exp2f(maximum - grown));
    add_scaled(value, exp2f(earlier - grown), carry.read4<1, 4>(row, col));
    sum = sum * exp2f(maximum - grown) + carry.at(row, 4 * QUADS + 1) * exp2f(earlier - grown);
    maximum = grown;
#endif
    o_matrix o(args, blockIdx.z, blockIdx.y);
    if (!PARTIAL) scale(value, 1.0f / sum);
    o.write4(row, col, value);
    if (PARTIAL && col == 0) o.write4(row, 4 * QUADS, Quad{maximum, sum, 0.0f, 0.0f});
}
