// A signed byte for each weight. A weight is that times the scale of its row or its group.

{% include "common/scaled_bytes.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    return (x_codes(x_word(i) ^ 0x80808080u, 255u) * (1.0 / X_UNIT) - 128.0) * x_scale(i);
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_codes(bytes.halves[quad / 4u][quad % 4u] ^ 0x80808080u, 255u);
    }
    return X_Run(codes, bytes.scale * (1.0 / X_UNIT), 128.0 * bytes.scale);
}
