//! bindings: x, weight, bias, y
//! include: storage
//! grid: ROWS, HEADS, BATCH
//! threads: THREADS
//
// The twin of `shaders/ops/norm.wgsl`: RMSNorm, or LayerNorm where CENTRED. A block takes a row, four columns to a
// thread. It reads the row once for each sum and once to write it, and all but the first come from the cache.

constexpr u32 THREADS = {{ threads }};
constexpr u32 ROWS = {{ output_rows }};
static_assert(THREADS % 8 == 0, "eight threads add the parts up");

DEVICE float row_mean(float part, float* parts, float* eighths) {
    parts[threadIdx.x] = part;
    __syncthreads();
    if (threadIdx.x < 8) {
        float sum = 0.0f;
        EACH(i, THREADS / 8) sum += parts[8 * i + threadIdx.x];
        eighths[threadIdx.x] = sum;
    }
    __syncthreads();
    float total = 0.0f;
    EACH(i, 8) total += eighths[i];
    return total / float(X_COLS);
}

#define OWN_COLUMNS(col) for (u32 col = 4 * threadIdx.x; col < X_COLS; col += 4 * THREADS)

KERNEL run(Args args) {
    __shared__ float parts[THREADS], eighths[8];
    x_matrix x(args, blockIdx.z, blockIdx.y);
    u32 row = blockIdx.x;
    float mean = 0.0f, squares = 0.0f;
    if (CENTRED) {
        OWN_COLUMNS(col) {
            Quad value = x.read4<1, 1>(row, col);
            EACH(e, 4) mean += value.v[e];
        }
        mean = row_mean(mean, parts, eighths);
    }
    OWN_COLUMNS(col) {
        Quad value = x.read4<1, 1>(row, col);
        EACH(e, 4) if (col + e < X_COLS) squares += (value.v[e] - mean) * (value.v[e] - mean);
    }
    float scale = 1.0f / sqrtf(row_mean(squares, parts, eighths) + EPS);
    OWN_COLUMNS(col) {
        Quad value = x.read4<1, 1>(row, col), weight = weight_matrix(args, 0).read4<1, 1>(0, col), bias = {};
#ifdef HAS_BIAS
        bias = bias_matrix(args, 0).read4<1, 1>(0, col);
#endif
        EACH(e, 4) value.v[e] = (value.v[e] - mean) * scale * weight.v[e] + bias.v[e];
        y_matrix(args, blockIdx.z, blockIdx.y).write4(row, col, value);
    }
}
