//! bindings: a, b, c_in, bias, carry, c
//! include: gemm
//! grid: N / SIDE / 4, M / SIDE / 4, BATCH
//! threads: SIDE * SIDE
//
// The GEMM that every other is compared with, as in `shaders/check/gemm.wgsl`: no shared memory,
// 4 x 4 elements a thread, and K summed in short runs to keep its own rounding error small.

constexpr u32 SIDE = 8, RUN = 64;

KERNEL run(Args args) {
    u32 row = blockIdx.y * 4 * SIDE + threadIdx.x / SIDE, col = blockIdx.x * 4 * SIDE + threadIdx.x % SIDE;
    if (row >= M || col >= N) return;
    a_matrix a(args, blockIdx.z);
    b_matrix b(args, blockIdx.z);
    float total[16] = {};
    for (u32 first = 0; first < K; first += RUN) {
        float part[16] = {};
#pragma unroll 1
        for (u32 k = first; k < lesser(first + RUN, K); k++) {
#pragma unroll
            for (u32 i = 0; i < 16; i++) {
                part[i] += a_at(a, lesser(row + i / 4 * SIDE, M - 1), k) * b_at(b, k, lesser(col + i % 4 * SIDE, N - 1));
            }
        }
#pragma unroll
        for (u32 i = 0; i < 16; i++) total[i] += part[i];
    }
#pragma unroll
    for (u32 i = 0; i < 16; i++) finish(args, row + i / 4 * SIDE, col + i % 4 * SIDE, total[i]);
}
