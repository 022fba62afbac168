//! bindings: x*4, other*4, factor, y*4
//! include: storage
//! grid: MATRIX_QUADS / THREADS, HEADS, BATCH
//
// An activation, a sum, a scaling or a copy, four elements to an invocation.

const THREADS = {{ threads }}u;
const ROW_QUADS = (X_COLS + 3u) / 4u;
const MATRIX_QUADS = X_ROWS * ROW_QUADS;
const INSIDE = vec2(1u, 4u);

{% if activation is defined %}
{% include "common/activations.wgsl" %}
{% endif %}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= MATRIX_QUADS {
        return;
    }
    let row = id.x / ROW_QUADS;
    let col = id.x % ROW_QUADS * 4u;
    var value = vec4<f32>(x_read4(x_start(id.z, id.y), row, col, INSIDE));
{% if activation is defined %}
    value = activate(value);
{% endif %}
{% if scale is defined %}
    value *= SCALE;
{% elif "factor" in given %}
    value *= f32(factor_load(FACTOR_OFFSET));
{% elif "other" in given %}
    let second = vec4<f32>(other_read4(other_start(id.z, id.y), row, col, INSIDE));
    value = select(value + second, value * second, IS_GATE);
{% endif %}
    y_write4(y_start(id.z, id.y), row, col, value);
}
