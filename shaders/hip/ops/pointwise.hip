//! bindings: x, other, y
//! include: storage
//! grid: MATRIX_QUADS / THREADS, HEADS, BATCH
//! threads: THREADS
//
// The twin of `shaders/ops/pointwise.wgsl`: an activation, a sum or a copy, four elements to a thread.

constexpr u32 THREADS = {{ threads }};
constexpr u32 ROW_QUADS = {{ (output_cols + 3) // 4 }};
constexpr u32 MATRIX_QUADS = {{ [output_rows * ((output_cols + 3) // 4), 4294967295] | min }};

DEVICE float sigmoid(float value) { return 1.0f / (1.0f + expf(fminf(-value, 80.0f))); }

KERNEL run(Args args) {
    u32 index = blockIdx.x * BLOCK + threadIdx.x, row = index / ROW_QUADS, col = index % ROW_QUADS * 4;
    if (index >= MATRIX_QUADS) return;
    Quad x = x_matrix(args, blockIdx.z, blockIdx.y).read4<1, 1>(row, col);
{% if activation is defined and not is_gate %}
    // (1 + tanh t) / 2 is sigmoid 2t.
    EACH(e, 4) x.v[e] *= sigmoid(1.5957691216f * (x.v[e] + 0.044715f * x.v[e] * x.v[e] * x.v[e]));
{% elif "other" in given %}
    Quad other = other_matrix(args, blockIdx.z, blockIdx.y).read4<1, 1>(row, col);
    EACH(e, 4) x.v[e] = IS_GATE ? x.v[e] * sigmoid(x.v[e]) * other.v[e] : x.v[e] + other.v[e];
{% endif %}
    y_matrix(args, blockIdx.z, blockIdx.y).write4(row, col, x);
}
