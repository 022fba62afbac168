//! bindings: a, b, c
//! grid: N / TILE, M / TILE
//! threads: TILE, TILE
//! arithmetic: f32
//
// C = A * B, by way of shared memory: a thread for each element of C. It runs through HIP or CUDA.
// wgbench defines M, N and K, and the type of each operand.

constexpr int TILE = 16;

extern "C" __global__ void run(const A_Type* a, const B_Type* b, C_Type* c) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    unsigned x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sum = 0.0f;
    for (unsigned k = 0; k < K; k += TILE) {
        // Past an edge a tile holds zeros. Every thread must still reach the barriers.
        a_tile[y][x] = row < M && k + x < K ? float(a[row * K + k + x]) : 0.0f;
        b_tile[y][x] = k + y < K && col < N ? float(b[(k + y) * N + col]) : 0.0f;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();
    }
    if (row < M && col < N) c[row * N + col] = sum;
}
