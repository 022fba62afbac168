//! bindings: x, y
//! include: storage
//! grid: ROWS, HEADS, BATCH
//! threads: COLS
//
// The RoPE that every other is compared with: a thread for each element.

constexpr u32 ROWS = {{ output_rows }};
constexpr u32 COLS = {{ output_cols }};

{% include "hip/common/rope.hip" %}

KERNEL run(Args args) {
    x_matrix x(args, blockIdx.z, blockIdx.y);
    u32 row = blockIdx.x, col = threadIdx.x;
    Turn by = turn(row, col % HALF);
    float partner = x.at(row, (col + HALF) % COLS) * (col < HALF ? -1.0f : 1.0f);
    y_matrix(args, blockIdx.z, blockIdx.y).set(row, col, x.at(row, col) * by.cos + partner * by.sin);
}
