//! bindings: a, b, c_in, bias, carry, c
//! include: gemm
//! grid: N / TILE, M / TILE, BATCH
//! threads: TILE * TILE
//
// Copies `c_in` to C, for a library that can only update C in place.

constexpr u32 TILE = 16;

KERNEL run(Args args) {
    u32 row = blockIdx.y * TILE + threadIdx.x / TILE, col = blockIdx.x * TILE + threadIdx.x % TILE;
    if (row < M && col < N) c_matrix(args, blockIdx.z).set(row, col, c_in_matrix(args, blockIdx.z).at(row, col));
}
