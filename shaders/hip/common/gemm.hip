// Element (row, k) of op(A), and (k, col) of op(B).
DEVICE float a_at(a_matrix a, u32 row, u32 k) { return TRANS_A ? a.at(k, row) : a.at(row, k); }
DEVICE float b_at(b_matrix b, u32 k, u32 col) { return TRANS_B ? b.at(col, k) : b.at(k, col); }

DEVICE float epilogue(const Args& args, u32 row, u32 col, float sum) {
#ifdef HAS_CARRY
    sum += carry_matrix(args, blockIdx.z).at(row, col);
#endif
    sum *= ALPHA;
#ifdef HAS_BIAS
    sum += bias_matrix(args, 0).at(0, col);
#endif
#ifdef HAS_C_IN
    sum += BETA * c_in_matrix(args, blockIdx.z).at(row, col);
#endif
    return sum;
}

// Turns a sum into an element of C, and writes it if it lies inside.
DEVICE void finish(const Args& args, u32 row, u32 col, float sum) {
    if (row < M && col < N) c_matrix(args, blockIdx.z).set(row, col, epilogue(args, row, col, sum));
}

// Likewise for four adjacent sums.
DEVICE void finish4(const Args& args, u32 row, u32 col, Quad sums) {
#pragma unroll
    for (u32 e = 0; e < 4; e++) {
        if (row < M && col + e < N) sums.v[e] = epilogue(args, row, col + e, sums.v[e]);
    }
    c_matrix(args, blockIdx.z).write4(row, col, sums);
}
