//! bindings: x, other, y
//! include: storage
//! grid: COLS / 256, ROWS, MATRICES
//! threads: 256
//
// The activations that every other is compared with: an element at a time.

constexpr u32 ROWS = {{ output_rows }};
constexpr u32 COLS = {{ output_cols }};
constexpr u32 MATRICES = {{ batch * heads }};

// value / (1 + e^-exponent), from the side on which the power cannot overflow.
DEVICE float gated(float value, float exponent) {
    float small = expf(-fabsf(exponent));
    return value * (exponent >= 0.0f ? 1.0f : small) / (1.0f + small);
}

KERNEL run(Args args) {
    u32 batch = blockIdx.z / HEADS, head = blockIdx.z % HEADS, row = blockIdx.y, col = blockIdx.x * BLOCK + threadIdx.x;
    if (col >= COLS) return;
    float value = x_matrix(args, batch, head).at(row, col);
{% if activation is defined and not is_gate %}
    float result = gated(value, 2.0f * sqrtf(2.0f / 3.14159265359f) * value * (1.0f + 0.044715f * value * value));
{% elif "other" in given %}
    float second = other_matrix(args, batch, head).at(row, col);
    float result = IS_GATE ? gated(value, value) * second : value + second;
{% else %}
    float result = value;
{% endif %}
    y_matrix(args, batch, head).set(row, col, result);
}
