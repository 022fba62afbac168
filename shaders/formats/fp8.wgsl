// An e4m3 number for each weight. A weight is that times the scale of its row or its group.

{% include "common/scaled_bytes.wgsl" %}
{% include "common/small_floats.wgsl" %}

fn x_decode4(i: u32) -> vec4<f32> {
    return x_e4m3(x_word(i)) * (x_scale(i) * (1.0 / X_E4M3_UNIT));
}

fn x_decode_run(bytes: X_Bytes) -> X_Run {
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_e4m3(bytes.halves[quad / 4u][quad % 4u]);
    }
    // These codes are no whole numbers, so no kernel asks for them as bytes.
    return X_Run(codes, bytes.scale * (1.0 / X_E4M3_UNIT), vec2(0.0));
}
