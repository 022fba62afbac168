//! bindings: logits, picks, outputs*4, residual*4, y*4
//! include: storage
//! grid: ROW_QUADS / THREADS, Y_ROWS, BATCH
//
// Adds up a token's experts, each times its share of a softmax, four columns to an invocation.

const THREADS = {{ threads }}u;
const ROW_QUADS = (Y_COLS + 3u) / 4u;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let scores = logits_start(id.z, 0u) + id.y * LOGITS_LD;
    let experts = picks_start(id.z, 0u) + id.y * PICKS_LD;
    var sum = vec4<f32>();
    var total = 0.0;
    // The first pick has the highest score, so no power overflows.
    var top = 0.0;
    for (var slot = 0u; slot < PICKS_COLS; slot++) { // unroll if PICKS_COLS <= 16u
        let score = f32(logits_load(scores + min(u32(picks_load(experts + slot)), LOGITS_COLS - 1u)));
        top = select(top, score, slot == 0u);
        sum += exp(score - top) * vec4<f32>(outputs_read4(outputs_start(id.z, slot), id.y, 4u * id.x, ANY_PLACE));
        total += select(exp(score - top), 0.0, OVER_ALL);
    }
    for (var expert = 0u; expert < select(0u, LOGITS_COLS, OVER_ALL); expert++) {
        total += exp(f32(logits_load(scores + expert)) - top);
    }
    var value = sum / total;
{% if "residual" in given %}
    value += vec4<f32>(residual_read4(residual_start(id.z, 0u), id.y, 4u * id.x, ANY_PLACE));
{% endif %}
    y_write4(y_start(id.z, 0u), id.y, 4u * id.x, value);
}
