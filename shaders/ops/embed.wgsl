//! bindings: tokens, table*4, table_scales, places*4, segment*4, carry*4, y*4{{ more_bindings }}
//! include: storage
//! grid: ROW_QUADS / THREADS, Y_ROWS, BATCH
//
// Looks up each token's row of the table, four columns to an invocation.

const THREADS = {{ threads }}u;
const ROW_QUADS = (Y_COLS + 3u) / 4u;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let col = 4u * id.x;
    let token = u32(tokens_load(tokens_start(id.z, 0u) + id.y * TOKENS_LD));
    // A token of another part of the table lies outside this one, and reads as zeros.
    var value = SCALE * vec4<f32>(table_read4(TABLE_OFFSET, token - FIRST_TOKEN, col, ANY_PLACE));
{% if "places" in given %}
    let place = id.y{{ " + u32(position_load(POSITION_OFFSET))" if "position" in given else "" }};
    value += vec4<f32>(places_read4(PLACES_OFFSET, place, col, ANY_PLACE));
{% endif %}
{% if "segment" in given %}
    value += vec4<f32>(segment_read4(SEGMENT_OFFSET, 0u, col, ANY_PLACE));
{% endif %}
{% if has_carry %}
    value += carry_read4(carry_start(id.z, 0u), id.y, col, ANY_PLACE);
{% endif %}
    y_write4(y_start(id.z, 0u), id.y, col, value);
}
