{#- The twin of `run_of_floats.wgsl` for the kernels that multiply whole numbers. -#}
// A run is two halves of 16 weights, with a signed byte of code for each. A weight is its code times its half's `scale`,
// less its half's `least`. A half's first code is its byte number `turn`, and the others follow it round.
struct X_Run {
    codes: array<vec4<u32>, 2>,
    scale: vec2<f32>,
    least: vec2<f32>,
    turn: u32,
}

fn x_turned(run: X_Run, by: u32) -> X_Run {
    return X_Run(run.codes, run.scale, run.least, select(0u, by, X_TURNS));
}

fn x_run_of_bytes(halves: array<vec4<u32>, 2>, masks: vec2<u32>, scale: vec2<f32>, least: vec2<f32>) -> X_Run {
    var codes: array<vec4<u32>, 2>;
    for (var half = 0u; half < 2u; half++) { // unroll
        let shift = select(0u, 2u, masks[half] % 4u == 0u) + select(0u, 2u, masks[half] % 16u == 0u);
        codes[half] = (halves[half] >> vec4(shift)) & vec4((masks[half] >> shift) * 0x01010101u);
    }
    // A code that fills its byte is made 128 less, so that it can be read as a signed one.
    if masks.x == 255u {
        return X_Run(array(codes[0] ^ vec4(0x80808080u), codes[1] ^ vec4(0x80808080u)), scale, least - 128.0 * scale, 0u);
    }
    return X_Run(codes, scale, least, 0u);
}

fn x_run_of_numbers(codes: array<vec4<f32>, 8>, step: f32, scale: vec2<f32>, least: vec2<f32>) -> X_Run {
    var bytes: array<vec4<u32>, 2>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        // Adding 1.5 · 2²³ leaves a whole number in the low bits of an f32.
        bytes[quad / 4u][quad % 4u] = pack4xU8(bitcast<vec4<u32>>(codes[quad] * (1.0 / step) + 0x1.8p23f));
    }
    return X_Run(bytes, scale * step, least, 0u);
}
