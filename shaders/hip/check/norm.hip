//! bindings: x, weight, bias, y
//! include: storage
//! grid: ROWS, HEADS, BATCH
//! threads: 64
//
// The norm that every other is compared with: a block for each row, an element at a time.

constexpr u32 ROWS = {{ output_rows }};

// The mean over the block's row of x - centre, or of its square.
DEVICE float moment(x_matrix x, float centre, bool squared, float* parts) {
    float part = 0.0f, total = 0.0f;
    for (u32 col = threadIdx.x; col < X_COLS; col += BLOCK) {
        float value = x.at(blockIdx.x, col) - centre;
        part += squared ? value * value : value;
    }
    __syncthreads();
    parts[threadIdx.x] = part;
    __syncthreads();
    for (u32 i = 0; i < BLOCK; i++) total += parts[i];
    return total / float(X_COLS);
}

KERNEL run(Args args) {
    __shared__ float parts[BLOCK];
    x_matrix x(args, blockIdx.z, blockIdx.y);
    float mean = CENTRED ? moment(x, 0.0f, false, parts) : 0.0f, deviation = sqrtf(moment(x, mean, true, parts) + EPS);
    for (u32 col = threadIdx.x; col < X_COLS; col += BLOCK) {
        float value = (x.at(blockIdx.x, col) - mean) / deviation * weight_matrix(args, 0).at(0, col);
#ifdef HAS_BIAS
        value += bias_matrix(args, 0).at(0, col);
#endif
        y_matrix(args, blockIdx.z, blockIdx.y).set(blockIdx.x, col, value);
    }
}
