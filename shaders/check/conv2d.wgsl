//! bindings: a, b, carry, c
//! include: gemm
//! grid: M / 4, N / 64
//
// The convolution that every other is compared with: an invocation for each output, which walks
// the filter directly.

@compute @workgroup_size(4, 64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= M || id.y >= N {
        return;
    }
    let image = (FIRST_PIXEL + id.x) / (OUT_HEIGHT * OUT_WIDTH);
    let pixel = (FIRST_PIXEL + id.x) % (OUT_HEIGHT * OUT_WIDTH);
    let corner = vec2<i32>(vec2(pixel / OUT_WIDTH, pixel % OUT_WIDTH) * STRIDE) - i32(BORDER);
    var total = 0.0;
    for (var tap = FIRST_TERM / A_COLS; tap * A_COLS < FIRST_TERM + K; tap++) {
        let at = corner + vec2<i32>(vec2(tap / FILTER, tap % FILTER));
        if all(at >= vec2(0)) && all(vec2<u32>(at) < vec2(HEIGHT, A_ROWS)) {
            let channels = a_start(image, u32(at.x)) + u32(at.y) * A_LD;
            var sum = 0.0;
            for (var term = max(tap * A_COLS, FIRST_TERM); term < min((tap + 1u) * A_COLS, FIRST_TERM + K); term++) {
                sum += f32(a_load(channels + term - tap * A_COLS)) * f32(b_at(0u, term - FIRST_TERM, id.y));
            }
            total += sum;
        }
    }
    finish(0u, id.x, id.y, total);
}
