//! bindings: logits, picks, outputs, biases, scales, shared_output, shared_gate, residual, y
//! include: storage
//! grid: Y_COLS / 64, Y_ROWS, BATCH
//
// The blend of experts that every other is compared with: an element at a time.

fn score(id: vec3<u32>, expert: u32) -> f32 {
    return f32(logits_load(logits_start(id.z, 0u) + id.y * LOGITS_LD + min(expert, LOGITS_COLS - 1u)));
}

fn picked(id: vec3<u32>, slot: u32) -> u32 {
    return u32(picks_load(picks_start(id.z, 0u) + id.y * PICKS_LD + slot));
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= Y_COLS {
        return;
    }
    var value = {{ "f32(residual_load(residual_start(id.z, 0u) + id.y * RESIDUAL_LD + id.x))" if "residual" in given else "0.0" }};
    for (var slot = 0u; slot < PICKS_COLS; slot++) {
        // A softmax's weight is 1 over this sum.
        var sum = 0.0;
        for (var other = 0u; other < {{ "LOGITS_COLS" if over_all else "PICKS_COLS" }}; other++) {
            sum += exp(score(id, {{ "other" if over_all else "picked(id, other)" }}) - score(id, picked(id, slot)));
        }
        var output = f32(outputs_load(outputs_start(id.z, slot) + id.y * OUTPUTS_LD + id.x));
{% if "biases" in given %}
        output += f32(biases_load(BIASES_OFFSET + picked(id, slot) * BIASES_LD + id.x));
{% endif %}
{% if "scales" in given %}
        output *= f32(scales_load(SCALES_OFFSET + picked(id, slot)));
{% endif %}
        value += output / sum;
    }
{% if "shared_gate" in given %}
    let gate = f32(shared_gate_load(shared_gate_start(id.z, 0u) + id.y * SHARED_GATE_LD));
    value += f32(shared_output_load(shared_output_start(id.z, 0u) + id.y * SHARED_OUTPUT_LD + id.x)) / (1.0 + exp(min(-gate, 80.0)));
{% endif %}
    y_store(y_start(id.z, 0u) + id.y * Y_LD + id.x, value);
}
