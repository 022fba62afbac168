//! bindings: a, b, c_in, carry, c
//! include: gemm
//! grid: N / TILE, M / TILE, BATCH
//! threads: TILE * TILE
//
// The twin of `shaders/gemm/tiled.wgsl`: a thread for each element of C, by way of shared memory.

constexpr u32 TILE = {{ tile }};

KERNEL run(Args args) {
    // As [row][k] and [k][col]. The odd row length spreads a transposed write over the banks.
    __shared__ float a_tile[TILE][TILE + TRANS_A], b_tile[TILE][TILE + TRANS_B];
    a_matrix a(args, blockIdx.z);
    b_matrix b(args, blockIdx.z);
    u32 x = threadIdx.x % TILE, y = threadIdx.x / TILE, row = blockIdx.y * TILE, col = blockIdx.x * TILE;
    // The element that this thread copies. `x` runs along memory, whichever way that is.
    u32 a_row = TRANS_A ? x : y, a_k = TRANS_A ? y : x, b_k = TRANS_B ? x : y, b_col = TRANS_B ? y : x;
    float sum = 0.0f;
    for (u32 k = 0; k < K; k += TILE) {
        a_tile[a_row][a_k] = row + a_row < M && k + a_k < K ? a_at(a, row + a_row, k + a_k) : 0.0f;
        b_tile[b_k][b_col] = k + b_k < K && col + b_col < N ? b_at(b, k + b_k, col + b_col) : 0.0f;
        __syncthreads();
#pragma unroll
        for (u32 i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();
    }
    finish(args, row + y, col + x, sum);
}
