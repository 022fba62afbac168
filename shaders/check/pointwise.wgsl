//! bindings: x, other, factor, y
//! include: storage
//! grid: X_COLS / 256, X_ROWS, MATRICES
//
// The activations that every other is compared with: an element at a time.

const MATRICES = BATCH * HEADS;

// value / (1 + e^−exponent), from the side on which the power cannot overflow.
fn gated(value: f32, exponent: f32) -> f32 {
    let small = exp(-abs(exponent));
    return value * select(small, 1.0, exponent >= 0.0) / (1.0 + small);
}

{% if activation is defined %}
{% include "common/activations.wgsl" %}

// SiLU and GELU's tanh form are written afresh here. For the others, the host's f64 is the second opinion.
fn activated(value: f32) -> f32 {
    switch ACTIVATION {
        case 1u: { return gated(value, value); }
        case 2u: { return gated(value, 2.0 * sqrt(2.0 / 3.14159265359) * value * (1.0 + 0.044715 * value * value)); }
        default: { return activate(vec4(value)).x; }
    }
}
{% endif %}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= X_COLS {
        return;
    }
    let batch = id.z / HEADS;
    let head = id.z % HEADS;
    var value = f32(x_load(x_start(batch, head) + id.y * X_LD + id.x));
{% if activation is defined %}
    value = activated(value);
{% endif %}
{% if scale is defined %}
    value *= SCALE;
{% elif "factor" in given %}
    value *= f32(factor_load(FACTOR_OFFSET));
{% elif "other" in given %}
    let second = f32(other_load(other_start(batch, head) + id.y * OTHER_LD + id.x));
    value = select(value + second, value * second, IS_GATE);
{% endif %}
    y_store(y_start(batch, head) + id.y * Y_LD + id.x, value);
}
