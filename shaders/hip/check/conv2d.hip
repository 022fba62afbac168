//! bindings: a, b, carry, c
//! include: gemm
//! grid: M / 4, N / 64
//! threads: 256
//
// The convolution that every other is compared with: a thread for each output, which walks the filter directly.

KERNEL run(Args args) {
    u32 row = blockIdx.x * 4 + threadIdx.x / 64, col = blockIdx.y * 64 + threadIdx.x % 64;
    if (row >= M || col >= N) return;
    b_matrix b(args, 0);
    u32 image = (FIRST_PIXEL + row) / (OUT_HEIGHT * OUT_WIDTH), pixel = (FIRST_PIXEL + row) % (OUT_HEIGHT * OUT_WIDTH);
    int top = int(pixel / OUT_WIDTH * STRIDE) - int(BORDER), left = int(pixel % OUT_WIDTH * STRIDE) - int(BORDER);
    float total = 0.0f;
    for (u32 tap = FIRST_TERM / A_COLS; tap * A_COLS < FIRST_TERM + K; tap++) {
        int y = top + int(tap / FILTER), x = left + int(tap % FILTER);
        if (y < 0 || x < 0 || y >= int(HEIGHT) || x >= int(A_ROWS)) continue;
        a_image_row line(args, image, y);
        float sum = 0.0f;
        for (u32 channel = 0; channel < A_COLS; channel++) {
            // Before this piece's first term, the difference wraps around to a large number.
            u32 k = tap * A_COLS + channel - FIRST_TERM;
            if (k < K) sum += line.at(x, channel) * b_at(b, k, col);
        }
        total += sum;
    }
    finish(args, row, col, total);
}
