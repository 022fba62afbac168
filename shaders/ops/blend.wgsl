//! bindings: logits, picks, outputs*4, biases*4, scales, shared_output*4, shared_gate, residual*4, y*4
//! include: storage
//! grid: ROW_QUADS / THREADS, Y_ROWS, BATCH
//
// Adds up a token's experts, each times its share of a softmax, four columns to an invocation.

const THREADS = {{ threads }}u;
const ROW_QUADS = (Y_COLS + 3u) / 4u;

// Four columns of what the `expert` in a token's `slot` gave.
fn output_of(id: vec3<u32>, slot: u32, expert: u32) -> vec4<f32> {
    var output = vec4<f32>(outputs_read4(outputs_start(id.z, slot), id.y, 4u * id.x, ANY_PLACE));
{% if "biases" in given %}
    output += vec4<f32>(biases_read4(BIASES_OFFSET, expert, 4u * id.x, ANY_PLACE));
{% endif %}
{% if "scales" in given %}
    output *= f32(scales_load(SCALES_OFFSET + expert));
{% endif %}
    return output;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let scores = logits_start(id.z, 0u) + id.y * LOGITS_LD;
    let experts = picks_start(id.z, 0u) + id.y * PICKS_LD;
    var sum = vec4<f32>();
    var total = 0.0;
    // The first pick has the highest score, so no power overflows.
    var top = 0.0;
    for (var slot = 0u; slot < PICKS_COLS; slot++) { // unroll if PICKS_COLS <= 16u
        let expert = min(u32(picks_load(experts + slot)), LOGITS_COLS - 1u);
        let score = f32(logits_load(scores + expert));
        top = select(top, score, slot == 0u);
        sum += exp(score - top) * output_of(id, slot, expert);
        total += select(exp(score - top), 0.0, OVER_ALL);
    }
    for (var expert = 0u; expert < select(0u, LOGITS_COLS, OVER_ALL); expert++) {
        total += exp(f32(logits_load(scores + expert)) - top);
    }
    var value = sum / total;
{% if "shared_gate" in given %}
    let gate = f32(shared_gate_load(shared_gate_start(id.z, 0u) + id.y * SHARED_GATE_LD));
    value += vec4<f32>(shared_output_read4(shared_output_start(id.z, 0u), id.y, 4u * id.x, ANY_PLACE)) / (1.0 + exp(min(-gate, 80.0)));
{% endif %}
{% if "residual" in given %}
    value += vec4<f32>(residual_read4(residual_start(id.z, 0u), id.y, 4u * id.x, ANY_PLACE));
{% endif %}
    y_write4(y_start(id.z, 0u), id.y, 4u * id.x, value);
}
