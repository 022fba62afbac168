//! bindings: x, y
//! include: storage
//! grid: X_COLS / 32, X_ROWS, MATRICES
//
// The numbers that a quantised cache must hold, which every other is compared with: an element at a time.

const MATRICES = BATCH * HEADS;

{% include "common/block_scales.wgsl" %}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let row = x_start(id.z / HEADS, id.z % HEADS) + id.y * X_LD;
    var least = 0.0;
    var most = 0.0;
    for (var i = 0u; i < 32u; i++) {
        let value = f32(x_load(row + id.x / 32u * 32u + i));
        least = min(least, value);
        most = max(most, value);
    }
    let scale = scale_of(least, most).value;
    let code = codes_of(vec4(f32(x_load(row + id.x))), scale).x;
    y_store(y_start(id.z / HEADS, id.z % HEADS) + id.y * Y_LD + id.x, code * scale);
}
