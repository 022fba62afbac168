//! bindings: tokens, table, table_scales, places, segment, carry, y
//! include: storage
//! grid: Y_COLS / 64, Y_ROWS, BATCH
//
// The embedding that every other is compared with: an element at a time.

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= Y_COLS {
        return;
    }
    let token = u32(tokens_load(tokens_start(id.z, 0u) + id.y * TOKENS_LD));
    var value = 0.0;
    if token >= FIRST_TOKEN && token < FIRST_TOKEN + TABLE_ROWS {
        value = SCALE * f32(table_load(TABLE_OFFSET + (token - FIRST_TOKEN) * TABLE_LD + id.x));
    }
{% if "places" in given %}
    value += f32(places_load(PLACES_OFFSET + id.y * PLACES_LD + id.x));
{% endif %}
{% if "segment" in given %}
    value += f32(segment_load(SEGMENT_OFFSET + id.x));
{% endif %}
{% if has_carry %}
    value += carry_load(carry_start(id.z, 0u) + id.y * CARRY_LD + id.x);
{% endif %}
    y_store(y_start(id.z, 0u) + id.y * Y_LD + id.x, value);
}
