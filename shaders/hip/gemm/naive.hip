//! bindings: a, b, c_in, carry, c
//! include: gemm
//! grid: N / TILE, M / TILE, BATCH
//! threads: TILE * TILE
//
// The twin of `shaders/gemm/naive.wgsl`: a thread for each element of C, reading straight from memory.

constexpr u32 TILE = {{ tile }};

KERNEL run(Args args) {
    u32 row = blockIdx.y * TILE + threadIdx.x / TILE, col = blockIdx.x * TILE + threadIdx.x % TILE;
    if (row >= M || col >= N) return;
    a_matrix a(args, blockIdx.z);
    b_matrix b(args, blockIdx.z);
    float sum = 0.0f;
    for (u32 k = 0; k < K; k++) sum += a_at(a, row, k) * b_at(b, k, col);
    finish(args, row, col, sum);
}
