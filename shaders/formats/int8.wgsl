// A signed byte for each weight. A weight is that times the scale of its row or its group.

{% include "common/scaled_bytes.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    return (x_codes(x_word(i) ^ 0x80808080u, 255u) * (1.0 / X_UNIT) - 128.0) * x_scale(i);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    let unsigned = array(bytes.halves[0] ^ vec4(0x80808080u), bytes.halves[1] ^ vec4(0x80808080u));
    return x_run_of_bytes(unsigned, vec2(255u), bytes.scale, 128.0 * bytes.scale);
}
