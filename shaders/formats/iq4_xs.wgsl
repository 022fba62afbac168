// GGUF's iq4_xs. A block of 256 weights is an f16 factor, a 6-bit scale for each group of 32, and 16 bytes of nibbles
// for each group. The scales have their high pairs in 2 bytes, and then their nibbles in 4. A weight is its nibble's
// level · (scale − 32) · factor.

{% with words = 2 %}{% include "common/block_loads.wgsl" %}{% endwith %}
{% include "common/nibble_levels.wgsl" %}

// A group's scale times the factor. `head` starts the block.
fn x_scale(head: vec2<u32>, group: u32) -> f32 {
    let scale = ((head.y >> (4u * group)) & 15u) | ((head.x >> (12u + 2u * group)) & 48u);
    return (f32(scale) - 32.0) * x_half(head.x, 0u);
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let group = i / 32u % 8u;
    return x_levels4(block + 8u + 16u * group, i) * x_scale(x_stored(block / 8u), group);
}

struct X_Bytes { head: vec2<u32>, nibbles: vec4<u32>, group: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let head = i / 256u * 17u;
    let group = i / 32u % 8u;
    return X_Bytes(x_stored(head), vec4(x_stored(head + 1u + 2u * group), x_stored(head + 2u + 2u * group)), group);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    return x_run_of(bytes.nibbles, x_scale(bytes.head, bytes.group));
}
