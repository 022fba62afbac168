//! bindings: x, y
//! include: storage
//! grid: PAIRS / THREADS, HEADS / TOGETHER, BATCH
//! threads: THREADS
//
// The twin of `shaders/ops/rope.wgsl`. A thread turns one pair of columns in TOGETHER heads, which share its angle.

constexpr u32 THREADS = {{ threads }};
constexpr u32 TOGETHER = 8;
constexpr u32 PAIRS = {{ output_rows * (output_cols // 2) }};

{% include "hip/common/rope.hip" %}

KERNEL run(Args args) {
    u32 index = blockIdx.x * BLOCK + threadIdx.x, row = index / HALF, pair = index % HALF;
    if (index >= PAIRS) return;
    Turn by = turn(row, pair);
    for (u32 head = blockIdx.y * TOGETHER; head < lesser((blockIdx.y + 1) * TOGETHER, HEADS); head++) {
        x_matrix x(args, blockIdx.z, head);
        y_matrix y(args, blockIdx.z, head);
        float low = x.at(row, pair), high = x.at(row, pair + HALF);
        y.set(row, pair, low * by.cos - high * by.sin);
        y.set(row, pair + HALF, high * by.cos + low * by.sin);
    }
}
